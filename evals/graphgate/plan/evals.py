"""From a suite's evals and its preset to how each eval is asked and gated."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphgate.common import secrets
from graphgate.engine import replies
from graphgate.errors import InputError, Problem, suggest
from graphgate.model import presets
from graphgate.questions import drawn, load, ocr, rows, upstream, user_grader
from graphgate.questions.load import QuestionSet
from graphgate.questions.upstream import Benchmark
from graphgate.store.records import EvalRecord
from graphgate.suite import document as documents
from graphgate.suite.load import Suite, eval_name
from graphgate.suite.schema import EvalSpec, Sampling

_DEFAULT_CAPS = {"gsm8k": 4096, "ocrbench": 4096, drawn.NAME: 16}
_DEFAULT_CAP, _OWN_CAP = 32768, 4096
_WITH_THE_COPY = ("data", "revision", "columns", "prompt")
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
    set_by_user: frozenset[str] = frozenset()  # those of the fields that are no default of ours

    @property
    def questions(self) -> tuple[object, ...]:
        """All that decides which questions it asks."""
        spec = self.spec
        chosen = spec.examples, spec.revision, spec.protocol, spec.scoring, spec.blank_images
        own = spec.grader, spec.columns, spec.prompt
        return self.benchmark, self.data, spec.subjects, *chosen, *own

    @property
    def may_need_room_to_think(self) -> bool:
        """Its cap is ours, and is meant for a model that answers at once."""
        is_ours = self.sampling["max_tokens"] == _DEFAULT_CAPS[drawn.NAME]
        return self.benchmark == drawn.NAME and is_ours and not self.spec.max_tokens

    def record(self, chosen: QuestionSet, known_answers: bool) -> EvalRecord:
        """Describe the eval with these questions, as run.json stores it."""
        limits = {}
        for kind in ("truncated", "empty", "unparsed"):
            limit = getattr(self.spec, f"max_{kind}")
            if limit is not None:
                limits[kind] = limit
        return EvalRecord(
            ids=[question.id for question in chosen.questions],
            content_hash=chosen.content_hash,
            protocol=chosen.protocol,
            sampling=secrets.hide_in(self.sampling),
            threshold=self.spec.threshold,
            margin=self.margin,
            scoring=self.spec.scoring,
            known_answers=known_answers,
            limits=limits,
            concurrency=self.spec.concurrency,
            lost_images=sum(question.lost_images for question in chosen.questions),
        )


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
        # A second use of a benchmark reads the same copy of it.
        owner = source if source in suite.spec.evals and not (spec.data or spec.revision) else name
        copy = suite.spec.evals[owner]
        shared = {key: getattr(spec, key) or getattr(copy, key) for key in _WITH_THE_COPY}
        shared["grader"] = _grader(suite, name if spec.grader else owner, problems)
        spec = spec.model_copy(update=shared | {"benchmark": copy.benchmark})
        if not (benchmark := load.benchmark_of(source, spec)):
            problems.append(_unknown(suite, name, source))
            continue
        problems += _problems(suite, name, source, benchmark)
        margin = suite.spec.margin if spec.margin is None else spec.margin
        sampling = _sampling(spec, source, benchmark, preset.sampling)
        is_preset = spec.preset and spec.scoring == "answer"
        own = _request_fields([preset.sampling, spec] if is_preset else [spec], spec.protocol)
        plans[name] = EvalPlan(
            spec,
            source,
            _without_nulls(sampling, suite.document.data["evals"].get(name) or {}),
            suite.path_of(copy.data, "evals", owner, "data") if copy.data else None,
            None if margin == "off" else margin,
            owner if copy.data else source,
            frozenset(own),
        )
    return plans


def _grader(suite: Suite, name: str, problems: list[Problem]) -> str | None:
    """The name of one of ours, or the user's function with its file's whole path."""
    if not (written := suite.spec.evals[name].grader):
        return None
    place, ours = suite.place("evals", name, "grader"), written.lower().replace("_", "-")
    if named := user_grader.parts(written):
        if not (file := suite.path_of(named[0], "evals", name, "grader")).is_file():
            problems.append(
                Problem(f"there is no file {file}", place, "give its path from the suite")
            )
        return f"{file}:{named[1]}"
    if ours not in load.GRADERS:
        fix = suggest(ours, [*load.GRADERS, "FILE.py:FUNCTION"])
        problems.append(Problem(f"there is no grader `{written}`", place, fix))
    return ours


def _unknown(suite: Suite, name: str, source: str) -> Problem:
    spec, place = suite.spec.evals[name], suite.place("evals", name, "benchmark")
    if spec.data and not spec.benchmark:
        fix = f"add `grader:` with {', '.join(load.GRADERS)} or FILE.py:FUNCTION"
        return Problem(f"`{name}` does not say how its replies are graded", place, fix)
    fix = suggest(source, load.names())
    if not spec.benchmark:
        fix = (
            fix.rstrip("?")
            + ". For a name of your own, add `benchmark: ...`, or `data` and `grader`"
        )
    return Problem(f"there is no eval `{source}`", place, fix)


def _problems(suite: Suite, name: str, source: str, benchmark: Benchmark) -> list[Problem]:
    spec, found = suite.spec.evals[name], []
    applies = {
        **dict.fromkeys(("data", "subjects", "columns", "grader", "prompt"), source != drawn.NAME),
        "revision": source in rows.HUB and not spec.data,
        "blank_images": source == drawn.NAME,
    }
    if spec.protocol == "sgl-eval" and (benchmark.kind == ocr.KIND or spec.grader or spec.prompt):
        applies["protocol"] = False
    if spec.scoring == "likelihood":
        fixed = Sampling.model_fields.keys() - {"max_tokens", "chat_template_kwargs"}
        applies |= dict.fromkeys(sorted(fixed), False)
        if benchmark.kind not in ("multichoice", drawn.NAME):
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
    is_own = spec.grader and spec.data and not spec.benchmark
    cap = _OWN_CAP if is_own else _DEFAULT_CAPS.get(source, _DEFAULT_CAP)
    base = Sampling(max_tokens=cap, thinking=benchmark.thinking or None)
    layers = [base, *([preset] if spec.preset else []), spec]
    return upstream.default_sampling() | _request_fields(layers, spec.protocol)


def _without_nulls(fields: dict[str, Any], written: dict[str, Any]) -> dict[str, Any]:
    """`null`, in the eval or in any `extra_body`, takes a field out. The cap has to stay."""
    gone = {key for key, value in written.items() if value is None and key != "max_tokens"}
    template = documents.without_nulls(fields.get("chat_template_kwargs"))
    if "thinking" in gone:
        template = {key: template[key] for key in template if key not in replies.NO_THINKING}
    fields = documents.without_nulls(fields | {"chat_template_kwargs": template or None})
    return {key: value for key, value in fields.items() if key not in gone}


def _request_fields(layers: list[Sampling], protocol: str) -> dict[str, Any]:
    """Later layers win. As in sgl-eval, `thinking` is short for a chat template argument."""
    fields, template = dict[str, Any](), dict[str, Any]()
    for layer in layers:
        values = presets.given(layer)
        if "thinking" in values:
            template["thinking"] = thinks = values.pop("thinking")
            # Qwen's, GLM's and Gemma's templates read this one, which sgl-eval does not send.
            if "enable_thinking" in template or protocol == "complete":
                template["enable_thinking"] = thinks
            if not thinks:
                fields.pop("reasoning_effort", None)  # SGLang would turn thinking back on for it
        extra = dict(values.pop("extra_body", {}))
        for given in (extra, values):
            template |= given.pop("chat_template_kwargs", {})
            fields |= given
    return fields | ({"chat_template_kwargs": template} if template else {})
