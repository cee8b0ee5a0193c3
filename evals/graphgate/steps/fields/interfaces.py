"""The three interfaces that generate text, and where each of them takes a field."""

import ast
from dataclasses import dataclass

from graphgate.engine import replies
from graphgate.engine.description import Description
from graphgate.engine.endpoints.endpoint import Endpoint
from graphgate.engine.endpoints.openai import CHAT, COMPLETIONS
from graphgate.engine.endpoints.tokens import GENERATE
from graphgate.engine.installed import Installed
from graphgate.engine.replies import Body

_SAMPLING_SOURCE = "srt/sampling/sampling_params.py"
_SAMPLING_CLASS = "SamplingParams"
_TOP_TOKENS = 2
# `top_k` keeps a reply the same each time, even if one of the fields is a temperature.
_GREEDY: Body = {"temperature": 0, "top_k": 1}


@dataclass(frozen=True)
class Interface:
    """One endpoint, with those of a variant's fields that it has."""

    endpoint: Endpoint
    at_the_top: Body
    in_sampling_params: Body

    @property
    def carried(self) -> list[str]:
        return sorted(self.at_the_top | self.in_sampling_params)

    def plain_body(self, prompt: object, tokens: int, stops: Body, with_logprobs: bool) -> Body:
        """Make a greedy request with none of the fields. For the chat, a prompt is a content."""
        sampling = _GREEDY | stops
        body: Body
        if self.endpoint is GENERATE:
            body = {"text": prompt, "sampling_params": sampling | {"max_new_tokens": tokens}}
            logprobs = {"return_logprob": True, "top_logprobs_num": _TOP_TOKENS}
        elif self.endpoint is COMPLETIONS:
            body = {"prompt": prompt, "max_tokens": tokens} | sampling
            logprobs = {"logprobs": _TOP_TOKENS}
        else:
            body = replies.greedy(prompt, tokens, cache="") | sampling
            logprobs = replies.with_logprobs({}, _TOP_TOKENS)
        if with_logprobs:
            return body | logprobs
        return body

    def with_the_fields(self, body: Body) -> Body:
        """Put each field in its place in a body."""
        carrying = body | self.at_the_top
        if self.in_sampling_params:
            carrying["sampling_params"] = body["sampling_params"] | self.in_sampling_params
        return carrying


def of_server(description: Description, engine: Installed | None, fields: Body) -> list[Interface]:
    """Return each interface that the server describes.

    One that has none of the fields is asked too, as the other build's may have them.
    """
    interfaces = []
    for endpoint in (CHAT, COMPLETIONS, GENERATE):
        described = description.fields.get(endpoint.path)
        if not described:
            continue
        of_sampling = set()
        if endpoint is GENERATE and engine:
            of_sampling = _sampling_params(engine) - set(described)
        at_the_top = {name: fields[name] for name in fields if name in described}
        in_sampling_params = {name: fields[name] for name in fields if name in of_sampling}
        interfaces.append(Interface(endpoint, at_the_top, in_sampling_params))
    return interfaces


def _sampling_params(engine: Installed) -> set[str]:
    """Read the keys of `sampling_params` from SGLang's source, as no server describes them."""
    source = engine.package / _SAMPLING_SOURCE
    if not source.exists():
        return set()
    names = set()
    for node in ast.parse(source.read_bytes()).body:
        if not (isinstance(node, ast.ClassDef) and node.name == _SAMPLING_CLASS):
            continue
        for member in node.body:
            if isinstance(member, ast.AnnAssign):
                names.add(ast.unparse(member.target))
    return names
