"""What is wrong in each suite's latest run, and since when."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from pydantic import BaseModel

from graphgate.tools.history.runs import Point

_ONE_NIGHT = timedelta(hours=12)  # a suite's variants may be run apart, and at different times


class Trouble(BaseModel):
    suite: str
    variant: str
    runs: list[Point]  # all since the last that passed, the latest last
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
    latest = {}
    for suite, variant, point in points:
        runs[Path(suite).stem, variant].append(point)
        latest[Path(suite).stem] = point
    found = []
    for (suite, variant), own in runs.items():
        is_current = latest[suite].date - own[-1].date < _ONE_NIGHT
        is_superseded = not variant and own[-1] is not latest[suite]
        if own[-1].verdict != "pass" and is_current and not is_superseded:
            found.append(_trouble(suite, variant, own))
    return sorted(found, key=lambda trouble: not trouble.fails)


def _trouble(suite: str, variant: str, runs: list[Point]) -> Trouble:
    passed = [index for index, run in enumerate(runs) if run.verdict == "pass"]
    good, since = (runs[passed[-1]], runs[passed[-1] + 1 :]) if passed else (None, runs)
    trouble = Trouble(suite=suite, variant=variant, runs=since, last_good=good, bisect=None)
    if good and trouble.fails:
        trouble.bisect = trouble.fails[0].bisect_from(good, variant)
    return trouble
