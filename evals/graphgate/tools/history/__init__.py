"""Scores, drift and verdicts over time. docs/reference/history.md has the method."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from graphgate.errors import InputError, Problem
from graphgate.stats import step_changes
from graphgate.store.result import Result
from graphgate.tools.history import runs, tonight
from graphgate.tools.history.runs import Kind, Point
from graphgate.tools.history.tonight import Trouble

_FALSE_ALARM, _FOR_ALL_FIGURES = 0.01, 0.05  # the chance of a step in a flat figure, and in any
# Smaller steps are not worth a look. Time varies too much with the machine to be searched.
_LEAST: dict[Kind, float] = {"score": 0.5, "likelihood": 0.5, "drift": 0.05, "memory": 0.25}


class Shift(BaseModel):
    figure: str
    kind: Kind
    before: float
    after: float
    index: int  # of the first run on the new level
    date: str
    good: str | None  # the commits on either side of it
    bad: str | None
    bisect: str | None  # if the date is uncertain, its range is wider


class FalseAlarms(BaseModel):
    runs: int = 0  # on builds that ran more than once, and passed at least once
    fails: int = 0


class Series(BaseModel):
    suite: str
    variant: str
    model: str
    differs_in: list[str] = []  # from the variant's first series
    runs: list[Point] = []
    steps: list[Shift] = []
    false_alarms: dict[str, FalseAlarms] = {}

    @property
    def passes(self) -> bool:
        return self.runs[-1].verdict == "pass"

    def figures(self) -> dict[str, Kind]:
        return {name: own.kind for run in self.runs for name, own in run.figures.items()}


class History(BaseModel):
    troubles: list[Trouble]
    series: list[Series]
    left_out: list[str]  # the runs that can't be read, each with the cause


_Entry = tuple[Point, Series, dict[str, str]]  # one variant in one run, and its settings


def history(paths: Sequence[Path]) -> History:
    entries, left_out = _read(runs.stored_results(paths))
    if not entries:
        message = f"no run could be read in {', '.join(map(str, paths))}"
        fix = "give run folders, or result.json files"
        raise InputError(*map(Problem, left_out), Problem(message, fix=fix))
    found = _in_series(entries)
    searched = sum(kind in _LEAST for series in found for kind in series.figures().values())
    for series in found:
        _from_the_first_run(series)
        series.steps = list(_steps(series, min(_FALSE_ALARM, _FOR_ALL_FIGURES / max(1, searched))))
        series.false_alarms = _false_alarms(series.runs)
    troubles = tonight.troubles((about.suite, about.variant, point) for point, about, _ in entries)
    return History(troubles=troubles, series=found, left_out=left_out)


def _read(files: list[Path]) -> tuple[list[_Entry], list[str]]:
    """In the order of their dates."""
    entries, left_out = list[_Entry](), []
    for path in files:
        try:
            entries += _entries(path, runs.read(path))
        except InputError as error:
            left_out.append(str(error.problems[0]).partition("\n")[0])
    return sorted(entries, key=lambda entry: entry[0].date), left_out


def _entries(path: Path, result: Result) -> list[_Entry]:
    entries = []
    for name, variant in result.variants.items():
        about = Series(suite=result.suite, variant=name, model=variant.model or result.model)
        entries.append((runs.point(path, result, variant), about, runs.settings(result, variant)))
    whole = Series(suite=result.suite, variant="", model=result.model)
    return entries or [(runs.point(path, result, None), whole, {})]


def _in_series(entries: list[_Entry]) -> list[Series]:
    """A run joins the series whose settings it shares. It may have more evals, or fewer."""
    known: dict[tuple[str, str], list[tuple[Series, dict[str, str]]]] = defaultdict(list)
    found = []
    for point, about, settings in entries:
        own = known[runs.suite_name(about.suite), about.variant]
        for series, theirs in own:
            if not _differences(theirs, settings):
                series.runs.append(point)
                theirs |= settings
                break
        else:
            about.runs, about.differs_in = [point], _differences(own[0][1], settings) if own else []
            own.append((about, settings))
            found.append(about)
    return found


def _differences(first: dict[str, str], second: dict[str, str]) -> list[str]:
    return [key for key in first if key in second and first[key] != second[key]]


def _from_the_first_run(series: Series) -> None:
    """A mean likelihood is no score. Only its change is shown."""
    for name in (name for name in series.figures() if name.endswith(runs.SINCE)):
        figures = [run.figures[name] for run in series.runs if name in run.figures]
        start = figures[0].value
        for figure in figures:
            figure.value -= start


def _steps(series: Series, false_alarm: float) -> Iterator[Shift]:
    for name, kind in series.figures().items():
        places = [index for index, run in enumerate(series.runs) if name in run.figures]
        points = [series.runs[index] for index in places]
        values = np.array([point.figures[name].value for point in points])
        for step in step_changes.find(values, _LEAST[kind], false_alarm) if kind in _LEAST else ():
            # `bisect` looks for wrong answers, so it can find neither a gain nor a step in memory.
            is_worse = (step.after > step.before) == (kind == "drift") and kind != "memory"
            command = points[step.latest].bisect_from(points[step.earliest - 1], series.variant)
            yield Shift(
                figure=name,
                kind=kind,
                before=step.before,
                after=step.after,
                index=places[step.at],
                date=f"{points[step.at].date:%Y-%m-%d}",
                good=points[step.at - 1].commit,
                bad=points[step.at].commit,
                bisect=command if is_worse else None,
            )


def _false_alarms(points: list[Point]) -> dict[str, FalseAlarms]:
    """A fail is a false alarm if the same gate also passed on the same code."""
    verdicts: dict[tuple[str, str], list[str]] = defaultdict(list)
    for point in points:
        for gate, verdict in point.gates.items():
            if point.build and verdict in ("pass", "warn", "fail"):
                verdicts[gate, point.build].append(verdict)
    found: dict[str, FalseAlarms] = defaultdict(FalseAlarms)
    for (gate, _), given in verdicts.items():
        if len(given) > 1 and set(given) != {"fail"}:
            found[gate].runs += len(given)
            found[gate].fails += given.count("fail")
    return dict(found)
