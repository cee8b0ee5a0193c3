"""What an endpoint is: how to ask it what a chat request asks, and how to read its reply."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from graphgate.common import secrets
from graphgate.engine import stream
from graphgate.engine.endpoints import leaves
from graphgate.engine.endpoints.exchange import Exchange, Reading
from graphgate.engine.replies import Body

# Every chat request that is put to an endpoint has these fields.
_BASICS = frozenset(
    {"model", "messages", "max_tokens", "temperature", "cache_salt"}
    | {"logprobs", "top_logprobs", "return_token_ids"}
)
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)
_LONGEST_PROBLEM = 300  # characters


@dataclass(frozen=True)
class Question:
    """A chat request that has been answered, and is now to be put another way."""

    chat: Body
    answer: Reading
    release: str  # of the server

    @property
    def has_images(self) -> bool:
        return '"image_url"' in json.dumps(self.chat["messages"])

    def fields(self, *names: str, **renamed: str) -> Body:
        """Copy those of these fields that it has. A keyword gives one of them a new name."""
        copied = {}
        for new_name, name in [*zip(names, names, strict=True), *renamed.items()]:
            if name in self.chat:
                copied[new_name] = self.chat[name]
        return copied


@dataclass(frozen=True)
class Endpoint:
    """One way to ask a server. It changes nothing there."""

    path: str
    ask: Callable[[Question], Body | None]  # it gives None if there is no way to ask that here
    read: Callable[[Any], Reading]
    follows: tuple[str, ...] = ()  # the further fields of a chat request that it can put
    use: str = ""  # what it is asked for, if its path has several records
    is_like_chat: bool = True  # if not, its reply can be compared only with the other build's
    reads_the_prompt: bool = False  # it wants log-probabilities of the prompt's own tokens
    lacks_added_bos: bool = False  # it renders messages without the BOS that a tokenizer adds
    may_refuse: bool = False  # a healthy server has it for only some models
    read_stream: Callable[[list[Any]], Reading] | None = None
    to_stream: Mapping[str, Any] = field(default_factory=lambda: {"stream": True})
    pieces: tuple[str, ...] = ()  # the keys of events whose values depend on how a stream is cut

    @property
    def name(self) -> str:
        if self.use:
            return f"{self.path}, {self.use}"
        return self.path

    def body_for(self, question: Question) -> Body | None:
        """Return a body that means the same as the chat request, or None if there is none."""
        if not _BASICS.union(self.follows).issuperset(question.chat):
            return None
        return self.ask(question)

    def exchange(self, body: Body, status: int, raw: bytes) -> Exchange:
        """Read what came back for a request with this body."""
        exchange = Exchange(path=self.path, status=status)
        if status == 200:
            try:
                return self._answered(body, raw)
            except _UNREADABLE as error:
                raw = f"{error!r}, on reading ".encode() + raw[-_LONGEST_PROBLEM:]
        words = secrets.hide(raw.decode(errors="replace"))
        exchange.problem = " ".join(words.split())[:_LONGEST_PROBLEM]
        return exchange

    def _answered(self, body: Body, raw: bytes) -> Exchange:
        if body.get("stream") and self.read_stream:
            events = stream.events(raw)
            reading = self.read_stream(events)
            values = leaves.of_stream(events, self.pieces)
        else:
            reply = json.loads(raw)
            reading = self.read(reply)
            values = leaves.of_reply(reply)
        if body.get("tool_choice") and reading.ending == "length":
            # Half a call is text to a whole reply, and a call to a stream.
            reading = reading.model_copy(update={"text": None, "calls": None})
        return Exchange(path=self.path, status=200, reading=reading, leaves=values)


def call(name: str, arguments: Any) -> str:
    """Write a tool's call in one form, whether its arguments are JSON or JSON's text."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except ValueError:  # the reply was cut off in them
            return f"{name}({arguments.strip()})"
    return f"{name}({json.dumps(arguments, sort_keys=True)})"
