"""What a bisection asks each build, and when a build's fail is the one that is looked for."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from graphgate.plan import Plan
from graphgate.steps import planned
from graphgate.steps.step import Step
from graphgate.store.result import VariantResult, Verdict
from graphgate.tools.bisect.records import CommitTrial

WRONG_ANSWERS = "wrong answers"  # the symptom of any fail but a crash


@dataclass(frozen=True)
class Stage:
    """A group of steps of about the same cost."""

    name: str
    has_step: Callable[[Step], bool]
    needs_server: bool = True

    def steps(self, plan: Plan, variant: str) -> list[str]:
        """Name what the plan asks of a variant's server at this stage."""
        return planned(plan, self.has_step)[variant]

    def has_work(self, plan: Plan, variant: str) -> bool:
        if self.needs_server:
            return bool(self.steps(plan, variant))
        return plan.runs_installed_sglang and bool(plan.variants[variant].regressions)


# The cheapest comes first. A variant's regressions run whether or not any step is listed.
STAGES = (
    Stage("regressions", lambda step: False, needs_server=False),
    Stage("probes and likelihoods", lambda step: step.is_quick),
    Stage("evals", lambda step: step.compares and not step.is_quick),
)


@dataclass(frozen=True)
class Criterion:
    """What tells a good build from a bad one."""

    variant: str
    stage: Stage
    check: str  # one check of the stage, or the stage's own name for all of them
    symptom: str | None = None  # of the fault that is looked for; None until one has been seen


def quickest_failed(result: VariantResult) -> str | None:
    """Name the probe with the fewest requests that differs from the good end.

    If none does, name the first check of any kind that failed.
    """
    requests = {}
    for name, probe in result.probes.items():
        if any(each.verdict == "fail" and each.side == "build" for each in probe.findings):
            requests[name] = probe.asked
    if requests:
        return min(requests, key=lambda name: requests[name])
    for _, name, check in result.parts():
        if check.verdict == "fail":
            return name
    return None


def fill_in(trial: CommitTrial, result: VariantResult, criterion: Criterion) -> None:
    """Give a trial its verdict and its reason, from its variant's result."""
    trial.verdict = result.verdict
    trial.reason = result.reason
    failed = quickest_failed(result)
    if criterion.stage.needs_server:
        trial.failed = failed
        if result.verdict == "fail":
            trial.symptom = _symptom(result, failed, criterion)
            trial.verdict = _verdict_on_a_fail(trial.symptom, result, criterion)
    elif not failed:
        # Regressions alone are no pass of the variant's, but they are all that was asked here.
        checks = [check for _, _, check in result.parts()]
        has_passed = checks and all(check.verdict == "pass" for check in checks)
        trial.verdict = "pass" if has_passed else "error"
        trial.reason = " ".join(check.reason for check in checks)


def _symptom(result: VariantResult, failed: str | None, criterion: Criterion) -> str:
    """Say how a variant failed. If it both answered wrongly and crashed, prefer what is sought."""
    if failed and criterion.symptom in (None, WRONG_ANSWERS):
        return WRONG_ANSWERS
    return _crash_of(result) or WRONG_ANSWERS


def _verdict_on_a_fail(symptom: str, result: VariantResult, criterion: Criterion) -> Verdict:
    """Count a fail only if it is the fault that is looked for."""
    if criterion.symptom in (None, symptom):
        return "fail"
    if _crash_of(result):
        return "error"  # another crash hides what is looked for
    return "pass"


def _crash_of(result: VariantResult) -> str:
    """Return a crash's words, without the paths and numbers that change from commit to commit."""
    words = (result.crash or "").partition(": ")[2]
    return re.sub(r"\S*/\S*|\d+", "", words)
