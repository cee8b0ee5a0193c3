"""Works out what is failing now, and since when."""

from collections import defaultdict
from datetime import datetime, timedelta

from pydantic import BaseModel

from graphgate.tools.history.points import Point, VariantRun

_FORGOTTEN = timedelta(days=7)  # a variant or a check that has not run since has been removed


class Trouble(BaseModel):
    """A variant that is failing or has no verdict. With no variant, the suite did not start."""

    suite: str
    variant: str
    runs: list[Point]  # those that did not pass, since the last good one
    last_good: Point | None = None
    bisect: str | None = None

    @property
    def fails(self) -> list[Point]:
        return [run for run in self.runs if run.verdict == "fail"]

    @property
    def crashes(self) -> dict[str, list[Point]]:
        """The runs with no verdict, by their cause."""
        by_cause = defaultdict(list)
        for run in self.runs:
            if run.verdict == "error":
                by_cause[run.reason].append(run)
        return by_cause


def troubles(runs: list[VariantRun]) -> list[Trouble]:
    """Return today's troubles, fails first, from all runs in the order of their dates."""
    by_variant: dict[tuple[str, str], list[Point]] = defaultdict(list)
    latest_point: dict[str, Point] = {}  # by suite
    latest_start: dict[str, datetime] = {}  # the same, among the runs that got as far as a variant
    for run in runs:
        by_variant[run.suite_name, run.variant].append(run.point)
        latest_point[run.suite_name] = run.point
        if run.variant:
            latest_start[run.suite_name] = run.point.date
    current = []
    for (suite, variant), points in by_variant.items():
        if variant:
            is_current = latest_start[suite] - points[-1].date < _FORGOTTEN
        else:
            is_current = points[-1] is latest_point[suite]
        trouble = _trouble(suite, variant, points)
        if is_current and trouble.runs:
            current.append(trouble)
    return sorted(current, key=lambda trouble: not trouble.fails)


def _trouble(suite: str, variant: str, points: list[Point]) -> Trouble:
    """Collect a variant's runs since its last good one. There are none if it passes now.

    A fail stands until the checks that failed have passed, as a later run may have left them out.
    """
    trouble = Trouble(suite=suite, variant=variant, runs=[])
    failing_gates = set()
    for point in points:
        for gate, verdict in point.gates.items():
            if verdict == "fail":
                failing_gates.add(gate)
            elif verdict in ("pass", "warn"):
                failing_gates.discard(gate)
        if point.verdict != "pass":
            trouble.runs.append(point)
            continue
        is_soon_after = trouble.runs and point.date - trouble.runs[-1].date < _FORGOTTEN
        if not (failing_gates and is_soon_after):
            trouble.last_good = point
            trouble.runs = []
            failing_gates.clear()
    if trouble.last_good and trouble.fails:
        trouble.bisect = trouble.fails[0].bisect_from(trouble.last_good, variant)
    return trouble
