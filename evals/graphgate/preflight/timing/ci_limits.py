"""Warns where a registered file is expected to outlast the time that CI gives it."""

from dataclasses import replace

from graphgate.common import ci, project
from graphgate.plan.making import make_outline
from graphgate.plan.outline import Outline
from graphgate.preflight import registered_files, runners
from graphgate.preflight.registered_files import CaseClass, RegisteredFile
from graphgate.preflight.timing.earlier_runs import EarlierRuns
from graphgate.preflight.timing.estimates import Estimates
from graphgate.preflight.timing.limits import enough_minutes, in_words


def of_files(outline: Outline) -> list[str]:
    """Hold each registered file that runs one of the outline's variants against its limits.

    Raises InputError if the table of runners can't be read.
    """
    if outline.rehearsal:
        return []  # the files run the real model
    root = project.roots(outline.suite.path)[0]
    timer = _FileTimer(outline)
    warnings = []
    for test in registered_files.under(root / "registered", only_ours=True):
        cases = []
        for case in test.classes.values():
            is_ours = case.suite_file and case.suite_file.samefile(outline.suite.path)
            if is_ours and case.variant in outline.suite.variants:
                cases.append(case)
        if any(case.variant in outline.variants for case in cases):
            warnings += timer.as_a_whole(test, cases)
            runner = runners.read_runners(root).get(test.runner)
            if runner:
                warnings += timer.on_its_runner(test, cases, runner)
    return warnings


class _FileTimer:
    """Times the classes of registered files, which run one after another."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._suite = outline.suite
        self._earlier = EarlierRuns(outline)
        self._by_evals: dict[tuple[str, ...], Estimates] = {}

    def as_a_whole(self, test: RegisteredFile, cases: list[CaseClass]) -> list[str]:
        """Hold the file against the one step in which SGLang's CI runs it."""
        limit = min(self._suite.spec.deadline or ci.STEP_DEADLINE_SECONDS, ci.STEP_DEADLINE_SECONDS)
        if self._seconds(cases) <= limit:
            return []
        harm = (
            f"{test.path.name} may stop with no verdict in SGLang's CI, where it has "
            f"{in_words(limit)}: expect about {in_words(self._seconds(cases))}."
        )
        fitting = list(cases)
        while fitting and self._seconds(fitting) > limit:
            fitting.pop()
        fix = "Lower the evals' `examples`, as its first class alone does not fit."
        if fitting:
            others = ", ".join(case.name for case in cases[len(fitting) :])
            fix = f"Move {others} to another file."
        return [" ".join([harm, fix, *self._bases(cases[-1])])]

    def on_its_runner(
        self, test: RegisteredFile, cases: list[CaseClass], runner: runners.RunnerSpec
    ) -> list[str]:
        """Hold the slowest class against the runner's limit, as each class is a job of its own."""
        limit = 60 * (runner.limit_minutes - runners.SETUP_MINUTES)
        slowest = max(cases, key=lambda case: self._seconds([case]))
        seconds = self._seconds([slowest])
        if seconds <= limit:
            return []
        harm = (
            f"{test.path.name}::{slowest.name} may stop with no verdict on `{test.runner}`, where "
            f"a job has {in_words(limit)} after its set-up: expect about {in_words(seconds)}."
        )
        enough = enough_minutes(seconds) + runners.SETUP_MINUTES
        fix = f"Give that runner `limit_minutes: {enough}` in ci/runners.yaml."
        return [" ".join([harm, fix, *self._bases(slowest)])]

    def _seconds(self, cases: list[CaseClass]) -> float:
        """Add up these classes, and the baseline that they launch if none of them is that."""
        seconds = 0.0
        for case in cases:
            assert case.variant
            seconds += self._estimates(case).of(case.variant).seconds or 0
        has_baseline = any(case.variant == self._suite.baseline for case in cases)
        if not (has_baseline or self._suite.spec.reference):
            seconds += self._estimates(cases[0]).of(self._suite.baseline).seconds or 0
        return seconds

    def _bases(self, case: CaseClass) -> list[str]:
        assert case.variant
        return self._estimates(case).bases([case.variant])

    def _estimates(self, case: CaseClass) -> Estimates:
        """Return the estimates for a run of only the evals that this class asks."""
        evals: tuple[str, ...] = ()  # which stands for all
        if "AccuracyMixin" not in case.bases:
            evals = tuple(method.removeprefix("test_") for method in case.methods) or ("none",)
        if evals not in self._by_evals:
            request = replace(self._outline.request, evals=evals)
            narrowed = make_outline(request, self._suite, [], self._outline.builds)
            narrowed = replace(narrowed, lookups=self._outline.lookups)
            self._by_evals[evals] = Estimates(narrowed, self._earlier)
        return self._by_evals[evals]
