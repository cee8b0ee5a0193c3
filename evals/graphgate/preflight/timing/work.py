"""What a variant will be asked, as far as that is known with no download and no server."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from graphgate.errors import InputError
from graphgate.plan import Plan
from graphgate.plan.evals import EvalPlan
from graphgate.plan.outline import Outline
from graphgate.questions import drawn, rows
from graphgate.steps import all_steps
from graphgate.steps.step import Load
from graphgate.suite.load import Variant

_WHOLE_BENCHMARKS = {"gsm8k": 1319, "mmmu_pro": 1730, "ocrbench": 1000}  # their questions
_LARGEST_FILE_TO_COUNT = 20 * 2**20  # bytes


@dataclass(frozen=True)
class EvalWork:
    """One eval of a variant."""

    questions: int | None  # None where only its data can tell
    cap: int  # on a reply's tokens
    thinks: bool
    in_flight: int


@dataclass(frozen=True)
class Work:
    """All that one variant is asked."""

    evals: dict[str, EvalWork]
    checks: dict[str, Load]  # those of the other steps, by name
    uncounted: list[str]  # the evals and checks whose requests are not known

    @property
    def requests(self) -> int:
        """How many requests are known."""
        questions = sum(asked.questions or 0 for asked in self.evals.values())
        return questions + sum(load.requests for load in self.checks.values())

    def with_questions(self, counts: Mapping[str, int]) -> "Work":
        """Return the same work with so many questions in each eval."""
        evals = {}
        for name, asked in self.evals.items():
            evals[name] = replace(asked, questions=counts[name])
        uncounted = [name for name in self.uncounted if name not in evals]
        return Work(evals, self.checks, uncounted)


def of(part: Outline, variant: Variant) -> Work:
    """Return a variant's work. `part` is the outline as that variant sees it."""
    evals = {}
    uncounted = []
    for name, planned in part.evals.items():
        questions = _count_questions(part, name)
        if questions is None:
            uncounted.append(name)
        cap = planned.sampling["max_tokens"]
        evals[name] = EvalWork(questions, cap, _thinks(planned), planned.spec.concurrency)
    checks = {}
    for step in all_steps():
        names = [name for name in step.planned(part, variant) if name not in evals]
        if step.supporting or not names:
            continue
        load = step.load(part, variant)
        if load:
            checks[step.name] = load
        else:
            uncounted += names
    return Work(evals, checks, uncounted)


def _thinks(planned: EvalPlan) -> bool:
    """Say whether the eval's requests ask the model to think."""
    template = planned.sampling.get("chat_template_kwargs", {})
    if template.get("thinking") or template.get("enable_thinking"):
        return True
    return planned.sampling.get("reasoning_effort") not in (None, "none")


def _count_questions(part: Outline, name: str) -> int | None:
    """Count an eval's questions, or return None if that would take a download or a long read."""
    if isinstance(part, Plan) and name in part.questions:
        return len(part.questions[name].questions)
    planned = part.evals[name]
    if planned.spec.examples:
        return planned.spec.examples
    if planned.benchmark == drawn.NAME:
        is_choice = planned.spec.scoring == "likelihood"
        return drawn.DEFAULT_CHOICES if is_choice else drawn.DEFAULT_EXAMPLES
    if planned.spec.subjects:
        return None
    if not planned.data:
        return _WHOLE_BENCHMARKS.get(planned.benchmark)
    if not planned.data.is_file() or planned.data.stat().st_size > _LARGEST_FILE_TO_COUNT:
        return None
    try:
        return sum(1 for _ in rows.from_file(planned.data))
    except InputError:  # `check` says what is wrong with the file
        return None
