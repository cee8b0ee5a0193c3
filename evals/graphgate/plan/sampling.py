"""Works out the fields of an eval's requests, from our defaults, the preset and the eval's keys."""

from typing import Any

from graphgate.engine import replies
from graphgate.model import presets
from graphgate.questions import drawn, upstream
from graphgate.questions.upstream import Benchmark
from graphgate.suite import document
from graphgate.suite.schema import EvalSpec, Sampling

# Caps on a reply's tokens, for an eval that sets none.
DEFAULT_CAPS = {"gsm8k": 4096, "ocrbench": 4096, drawn.NAME: 16}
_CAP_OF_OTHER_BENCHMARKS = 32768
_CAP_OF_THE_USERS_QUESTIONS = 4096
_LIKELIHOOD_CAP = 5  # "The correct answer is B"
_TOP_TOKENS = 20  # the most that OpenAI's interface, and so a gateway, allows
_TEMPLATE = "chat_template_kwargs"


def uses_preset(spec: EvalSpec) -> bool:
    """Say whether the eval is sampled as the preset says. Likelihoods are always greedy."""
    return bool(spec.preset) and spec.scoring == "answer"


def fields_of(
    spec: EvalSpec, source: str, benchmark: Benchmark, preset: Sampling
) -> dict[str, Any]:
    """Return the fields of each request of an eval on the benchmark called `source`."""
    if spec.scoring == "likelihood":
        fields = replies.GREEDY | {"max_tokens": spec.max_tokens or _LIKELIHOOD_CAP}
        fields[_TEMPLATE] = replies.NO_THINKING | (spec.chat_template_kwargs or {})
        return replies.with_logprobs(fields, _TOP_TOKENS)
    if spec.grader and spec.data and not spec.benchmark:
        cap = _CAP_OF_THE_USERS_QUESTIONS
    else:
        cap = DEFAULT_CAPS.get(source, _CAP_OF_OTHER_BENCHMARKS)
    defaults = Sampling(max_tokens=cap, thinking=benchmark.thinking or None)
    layers = [defaults, *_users_layers(spec, preset)]
    return upstream.default_sampling() | _merged(layers, spec.protocol)


def set_by_user(spec: EvalSpec, preset: Sampling) -> frozenset[str]:
    """Name the fields that the preset or the eval sets, and that are so no default of ours."""
    return frozenset(_merged(_users_layers(spec, preset), spec.protocol))


def without_nulls(fields: dict[str, Any], written: dict[str, Any]) -> dict[str, Any]:
    """Take out each field that is `null` in the eval as written, or in any `extra_body`.

    The cap has to stay.
    """
    gone = {key for key, value in written.items() if value is None and key != "max_tokens"}
    template = document.without_nulls(fields.get(_TEMPLATE))
    if "thinking" in gone:
        for key in replies.NO_THINKING:
            template.pop(key, None)
    fields = document.without_nulls(fields | {_TEMPLATE: template or None})
    return {key: value for key, value in fields.items() if key not in gone}


def _users_layers(spec: EvalSpec, preset: Sampling) -> list[Sampling]:
    return [preset, spec] if uses_preset(spec) else [spec]


def _merged(layers: list[Sampling], protocol: str) -> dict[str, Any]:
    """Merge layers of sampling into a request's fields. Later layers win.

    As in sgl-eval, `thinking` is short for an argument of the chat template.
    """
    fields: dict[str, Any] = {}
    template: dict[str, Any] = {}
    for layer in layers:
        values = presets.given(layer)
        if "thinking" in values:
            thinks = values.pop("thinking")
            template["thinking"] = thinks
            # Qwen's, GLM's and Gemma's templates read this one, which sgl-eval does not send.
            if "enable_thinking" in template or protocol == "complete":
                template["enable_thinking"] = thinks
            if not thinks:
                fields.pop("reasoning_effort", None)  # SGLang would turn thinking back on for it
        extra = dict(values.pop("extra_body", {}))
        for given in (extra, values):
            template |= given.pop(_TEMPLATE, {})
            fields |= given
    if template:
        fields[_TEMPLATE] = template
    return fields
