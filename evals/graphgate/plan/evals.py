"""From a suite's evals and its preset to how each eval is asked and gated."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphgate.engine import replies
from graphgate.errors import InputError, Problem, suggest
from graphgate.model import presets
from graphgate.questions import drawn, load, ocr, rows, upstream
from graphgate.questions.upstream import Benchmark
from graphgate.suite.load import Suite, eval_name
from graphgate.suite.schema import EvalSpec, Sampling

_DEFAULT_CAPS = {"gsm8k": 4096, "ocrbench": 4096, drawn.NAME: 16}
_DEFAULT_CAP = 32768
_LIKELIHOOD_CAP = 5  # "The correct answer is B"
_TOP_TOKENS = 20  # the most that OpenAI's interface, and so a gateway, allows


@dataclass(frozen=True)
class EvalPlan:
    spec: EvalSpec
    benchmark: str
    sampling: dict[str, Any]  # the request's fields, the output cap among them
    data: Path | None
    margin: float | None  # None where the comparison is turned off
    set_name: str  # what its questions go by: a file's are not the benchmark's own

    @property
    def questions(self) -> tuple[object, ...]:
        """All that decides which questions it asks."""
        spec = self.spec
        chosen = spec.examples, spec.revision, spec.protocol, spec.scoring, spec.blank_images
        return self.benchmark, self.data, spec.subjects, *chosen

    @property
    def may_need_room_to_think(self) -> bool:
        """Its cap is ours, and is meant for a model that answers at once."""
        is_ours = self.sampling["max_tokens"] == _DEFAULT_CAPS[drawn.NAME]
        return self.benchmark == drawn.NAME and is_ours and not self.spec.max_tokens


def plan_evals(suite: Suite, names: list[str], problems: list[Problem]) -> dict[str, EvalPlan]:
    specs, preset = {name: suite.spec.evals[name] for name in names}, presets.Preset()
    if suite.spec.preset or any(s.preset and s.scoring == "answer" for s in specs.values()):
        try:
            preset = presets.preset_of(suite)
        except InputError as error:
            problems += error.problems
    plans = {}
    for name, spec in specs.items():
        source = eval_name(spec.benchmark or name)
        if not (benchmark := load.benchmark(source)):
            place, fix = suite.place("evals", name, "benchmark"), suggest(source, load.names())
            if not spec.benchmark:
                fix += " For a name of your own, add `benchmark: ...`"
            problems.append(Problem(f"there is no eval `{source}`", place, fix))
            continue
        problems += _problems(suite, name, source, benchmark)
        # A second use of a benchmark reads the same copy of it.
        owner = source if source in suite.spec.evals and not (spec.data or spec.revision) else name
        copy = suite.spec.evals[owner]
        margin = suite.spec.margin if spec.margin is None else spec.margin
        plans[name] = EvalPlan(
            spec.model_copy(update={"revision": copy.revision}),
            source,
            _sampling(spec, source, benchmark, preset.sampling),
            suite.path_of(copy.data, "evals", owner, "data") if copy.data else None,
            None if margin == "off" else margin,
            owner if copy.data else source,
        )
    return plans


def _problems(suite: Suite, name: str, source: str, benchmark: Benchmark) -> list[Problem]:
    spec, found = suite.spec.evals[name], []
    applies = {
        "data": source != drawn.NAME,
        "revision": source in rows.HUB and not spec.data,
        "blank_images": source == drawn.NAME,
        "subjects": source != drawn.NAME,
    }
    if spec.protocol == "sgl-eval" and benchmark.kind == ocr.KIND:
        applies["protocol"] = False
    if spec.scoring == "likelihood":
        fixed = Sampling.model_fields.keys() - {"max_tokens", "chat_template_kwargs"}
        applies |= dict.fromkeys(sorted(fixed), False)
        if benchmark.kind in ("math", ocr.KIND):
            message = f"{source} has no options whose likelihood could be scored"
            found.append(Problem(message, suite.place("evals", name, "scoring"), "remove it"))
    for key, has_effect in applies.items():
        if getattr(spec, key) and not has_effect:
            place = suite.place("evals", name, key)
            found.append(Problem(f"`{key}` would have no effect here", place, "remove it"))
    return found


def _sampling(
    spec: EvalSpec, source: str, benchmark: Benchmark, preset: Sampling
) -> dict[str, Any]:
    if spec.scoring == "likelihood":
        fields = replies.GREEDY | {"max_tokens": spec.max_tokens or _LIKELIHOOD_CAP}
        fields["chat_template_kwargs"] = replies.NO_THINKING | (spec.chat_template_kwargs or {})
        return replies.with_logprobs(fields, _TOP_TOKENS)
    cap = _DEFAULT_CAPS.get(source, _DEFAULT_CAP)
    base = Sampling(max_tokens=cap, thinking=benchmark.thinking or None)
    return _request_fields([base, *([preset] if spec.preset else []), spec], spec.protocol)


def _request_fields(layers: list[Sampling], protocol: str) -> dict[str, Any]:
    """Later layers win. As in sgl-eval, `thinking` is short for a chat template argument."""
    fields, template = upstream.default_sampling(), dict[str, Any]()
    for layer in layers:
        values = presets.given(layer)
        if "thinking" in values:
            template["thinking"] = thinks = values.pop("thinking")
            # Qwen's and GLM's templates read this one, which sgl-eval does not send.
            if "enable_thinking" in template or (protocol == "complete" and not thinks):
                template["enable_thinking"] = thinks
            if not thinks:
                fields.pop("reasoning_effort", None)  # SGLang would turn thinking back on for it
        extra = dict(values.pop("extra_body", {}))
        for given in (extra, values):
            template |= given.pop("chat_template_kwargs", {})
            fields |= given
    return fields | ({"chat_template_kwargs": template} if template else {})
