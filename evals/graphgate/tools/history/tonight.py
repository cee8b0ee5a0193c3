"""What is failing now, and since when."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta

from pydantic import BaseModel

from graphgate.tools.history.runs import Point, suite_name

_FORGOTTEN = timedelta(days=7)  # a variant or a check that has not run since has been removed


class Trouble(BaseModel):
    suite: str
    variant: str
    runs: list[Point]  # those that did not pass, since the last good one
    last_good: Point | None
    bisect: str | None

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


def troubles(points: Iterable[tuple[str, str, Point]]) -> list[Trouble]:
    """Of each run's suite, variant and point, in the order of their dates. Fails come first."""
    runs: dict[tuple[str, str], list[Point]] = defaultdict(list)
    latest, latest_started = {}, {}
    for suite, variant, point in points:
        runs[suite_name(suite), variant].append(point)
        latest[suite_name(suite)] = point
        if variant:
            latest_started[suite_name(suite)] = point
    found = []
    for (suite, variant), own in runs.items():
        trouble = _trouble(suite, variant, own)
        is_current = own[-1] is latest[suite]
        if variant:
            is_current = latest_started[suite].date - own[-1].date < _FORGOTTEN
        if trouble.runs and is_current:
            found.append(trouble)
    return sorted(found, key=lambda trouble: not trouble.fails)


def _trouble(suite: str, variant: str, runs: list[Point]) -> Trouble:
    """A fail stands until the checks that failed have passed. A run may have left them out."""
    good, since, failing = None, list[Point](), set[str]()
    for run in runs:
        failing -= {gate for gate, verdict in run.gates.items() if verdict in ("pass", "warn")}
        failing |= {gate for gate, verdict in run.gates.items() if verdict == "fail"}
        if run.verdict != "pass":
            since.append(run)
        elif not (failing and since) or run.date - since[-1].date >= _FORGOTTEN:
            good, since, failing = run, [], set()
    trouble = Trouble(suite=suite, variant=variant, runs=since, last_good=good, bisect=None)
    if good and trouble.fails:
        trouble.bisect = trouble.fails[0].bisect_from(good, variant)
    return trouble
