"""A series: the runs of one variant that can be compared, as they share its settings."""

from collections import defaultdict

from pydantic import BaseModel

from graphgate.tools.history.figures import FigureKind
from graphgate.tools.history.points import Point, VariantRun


class Shift(BaseModel):
    """A step change: a figure moved to another level, and stayed there."""

    figure: str
    kind: FigureKind
    before: float
    after: float
    index: int  # of the first run on the new level
    date: str
    good: str | None  # the commits on either side of it
    bad: str | None
    bisect: str | None = None  # if the date is uncertain, its range is wider


class FalseAlarms(BaseModel):
    """How often a gate failed, on builds that ran more than once and passed at least once."""

    runs: int = 0
    fails: int = 0


class Series(BaseModel):
    """One variant's runs with the same settings, in the order of their dates."""

    suite: str
    variant: str
    model: str
    differs_in: list[str] = []  # from the variant's first series
    runs: list[Point] = []
    steps: list[Shift] = []
    false_alarms: dict[str, FalseAlarms] = {}  # by gate

    @property
    def passes(self) -> bool:
        return self.runs[-1].verdict == "pass"

    def figures(self) -> dict[str, FigureKind]:
        """Return the name and the kind of each figure that any of its runs has."""
        kinds = {}
        for run in self.runs:
            for name, figure in run.figures.items():
                kinds[name] = figure.kind
        return kinds


def group_into_series(runs: list[VariantRun]) -> list[Series]:
    """Put each run in the first series whose settings it shares. It may have other evals."""
    all_series = []
    # By suite and variant: each series so far, with the settings of all its runs together.
    known: dict[tuple[str, str], list[tuple[Series, dict[str, str]]]] = defaultdict(list)
    for run in runs:
        candidates = known[run.suite_name, run.variant]
        if _join(run, candidates):
            continue
        series = Series(suite=run.suite, variant=run.variant, model=run.model, runs=[run.point])
        if candidates:
            _, first_settings = candidates[0]
            series.differs_in = _differences(first_settings, run.settings)
        candidates.append((series, dict(run.settings)))
        all_series.append(series)
    return all_series


def _join(run: VariantRun, candidates: list[tuple[Series, dict[str, str]]]) -> bool:
    """Add a run to the first of these series that it fits. Return whether there was one."""
    for series, settings in candidates:
        if not _differences(settings, run.settings):
            series.runs.append(run.point)
            settings.update(run.settings)
            return True
    return False


def _differences(first: dict[str, str], second: dict[str, str]) -> list[str]:
    """Name the settings that both have, with other values."""
    return [key for key in first if key in second and first[key] != second[key]]
