"""Works out how each of a suite's evals is asked and gated."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphgate.common import secrets
from graphgate.errors import InputError, Problem, suggest
from graphgate.model import presets
from graphgate.plan import sampling
from graphgate.questions import drawn, load, ocr, rows, user_grader
from graphgate.questions.load import QuestionSet
from graphgate.questions.upstream import Benchmark
from graphgate.store.records import EvalRecord
from graphgate.suite.load import Suite, eval_name
from graphgate.suite.schema import EvalSpec, Sampling

_SHARED_WITH_THE_DATA = ("data", "revision", "columns", "prompt")


@dataclass(frozen=True)
class EvalPlan:
    """One eval, with its defaults and its preset filled in."""

    spec: EvalSpec
    benchmark: str
    sampling: dict[str, Any]  # the request's fields, the output cap among them
    data: Path | None
    margin: float | None  # None where the comparison is turned off
    set_name: str  # what its questions go by: a file's are not the benchmark's own
    set_by_user: frozenset[str] = frozenset()  # those of the fields that are no default of ours
    preset: str | None = None  # the name of the one that it is sampled by

    @property
    def questions(self) -> tuple[object, ...]:
        """All that decides which questions it asks."""
        spec = self.spec
        return (
            self.benchmark,
            self.data,
            spec.subjects,
            spec.examples,
            spec.revision,
            spec.protocol,
            spec.scoring,
            spec.blank_images,
            spec.grader,
            spec.columns,
            spec.prompt,
        )

    @property
    def may_need_room_to_think(self) -> bool:
        """Whether its cap is our small one, which is meant for a model that answers at once."""
        is_ours = self.sampling["max_tokens"] == sampling.DEFAULT_CAPS[drawn.NAME]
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
    """Plan these evals of the suite. One that names no benchmark is left out, with a problem."""
    preset = _preset_for(suite, names, problems)
    plans = {}
    for name in names:
        planned = _plan_eval(suite, name, preset, problems)
        if planned:
            plans[name] = planned
    return plans


def _preset_for(suite: Suite, names: list[str], problems: list[Problem]) -> Sampling:
    """Load the suite's preset, if it names one or one of these evals would use it."""
    if suite.spec.preset or any(sampling.uses_preset(suite.spec.evals[name]) for name in names):
        try:
            return presets.preset_of(suite).sampling
        except InputError as error:
            problems += error.problems
    return presets.Preset().sampling


def _plan_eval(
    suite: Suite, name: str, preset: Sampling, problems: list[Problem]
) -> EvalPlan | None:
    written = suite.spec.evals[name]
    source = eval_name(written.benchmark or name)
    owner = _owner_of_the_data(suite, name, source)
    of_owner = suite.spec.evals[owner]
    inherited = {"benchmark": of_owner.benchmark}
    for key in _SHARED_WITH_THE_DATA:
        inherited[key] = getattr(written, key) or getattr(of_owner, key)
    inherited["grader"] = _grader(suite, name if written.grader else owner, problems)
    spec = written.model_copy(update=inherited)
    benchmark = load.benchmark_of(source, spec)
    if not benchmark:
        problems.append(_unknown(suite, name, source))
        return None
    problems += _keys_without_effect(suite, name, source, benchmark)

    fields = sampling.fields_of(spec, source, benchmark, preset)
    fields = sampling.without_nulls(fields, suite.document.data["evals"].get(name) or {})
    margin = suite.spec.margin if spec.margin is None else spec.margin
    data = None
    if of_owner.data:
        data = suite.path_of(of_owner.data, "evals", owner, "data")
    return EvalPlan(
        spec=spec,
        benchmark=source,
        sampling=fields,
        data=data,
        margin=None if margin == "off" else margin,
        set_name=owner if data else source,
        set_by_user=sampling.set_by_user(spec, preset),
        preset=_preset_name(suite)
        if sampling.uses_preset(spec) and presets.given(preset)
        else None,
    )


def _preset_name(suite: Suite) -> str:
    """Name the preset of a suite that has one."""
    written = suite.spec.preset
    if isinstance(written, dict):
        return "(written in the suite)"
    if written and written.lower().endswith((".yaml", ".yml")):
        return written
    wanted = written or suite.spec.model
    return presets.known_for(wanted, suite.place("preset" if written else "model").file) or wanted


def _owner_of_the_data(suite: Suite, name: str, source: str) -> str:
    """Name the eval whose data this one reads: a second use of a benchmark reads the first's."""
    written = suite.spec.evals[name]
    if source in suite.spec.evals and not (written.data or written.revision):
        return source
    return name


def _grader(suite: Suite, name: str, problems: list[Problem]) -> str | None:
    """Resolve an eval's `grader`: to one of our names, or to FILE:FUNCTION with the whole path."""
    written = suite.spec.evals[name].grader
    if not written:
        return None
    place = suite.place("evals", name, "grader")
    file_and_function = user_grader.parts(written)
    if file_and_function:
        relative, function = file_and_function
        file = suite.path_of(relative, "evals", name, "grader")
        if not file.is_file():
            fix = "give its path from the suite"
            problems.append(Problem(f"there is no file {file}", place, fix))
        return f"{file}:{function}"
    grader = written.lower().replace("_", "-")
    if grader not in load.GRADERS:
        fix = suggest(grader, [*load.GRADERS, "FILE.py:FUNCTION"])
        problems.append(Problem(f"there is no grader `{written}`", place, fix))
    return grader


def _unknown(suite: Suite, name: str, source: str) -> Problem:
    """Explain why an eval names no benchmark that we know."""
    spec = suite.spec.evals[name]
    place = suite.place("evals", name, "benchmark")
    if spec.data and not spec.benchmark:
        fix = f"add `grader:` with {', '.join(load.GRADERS)} or FILE.py:FUNCTION"
        return Problem(f"`{name}` does not say how its replies are graded", place, fix)
    fix = suggest(source, load.names())
    if not spec.benchmark:
        advice = "For a name of your own, add `benchmark: ...`, or `data` and `grader`"
        fix = f"{fix.rstrip('?')}. {advice}"
    return Problem(f"there is no eval `{source}`", place, fix)


def _keys_without_effect(
    suite: Suite, name: str, source: str, benchmark: Benchmark
) -> list[Problem]:
    """Refuse each key that is written for an eval to which it does not apply."""
    spec = suite.spec.evals[name]
    problems = []
    ignored = []
    if source == drawn.NAME:
        ignored += ["data", "subjects", "columns", "grader", "prompt"]
    if source not in rows.HUB or spec.data:
        ignored.append("revision")
    if source != drawn.NAME:
        ignored.append("blank_images")
    if spec.protocol == "sgl-eval" and (benchmark.kind == ocr.KIND or spec.grader or spec.prompt):
        ignored.append("protocol")
    if spec.scoring == "likelihood":
        ignored += sorted(Sampling.model_fields.keys() - {"max_tokens", "chat_template_kwargs"})
        if benchmark.kind not in ("multichoice", drawn.NAME):
            message = f"{source} has no options whose likelihood could be scored"
            problems.append(Problem(message, suite.place("evals", name, "scoring"), "remove it"))
    for key in ignored:
        if getattr(spec, key):
            place = suite.place("evals", name, key)
            problems.append(Problem(f"`{key}` would have no effect here", place, "remove it"))
    return problems
