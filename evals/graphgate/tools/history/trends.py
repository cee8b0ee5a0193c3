"""What a series shows that no single run does: step changes, and each gate's false alarms."""

from collections import defaultdict

import numpy as np

from graphgate.stats import step_changes
from graphgate.stats.step_changes import StepChange
from graphgate.tools.history.figures import SINCE, FigureKind
from graphgate.tools.history.points import Point
from graphgate.tools.history.series import FalseAlarms, Series, Shift

_FALSE_STEP_IN_A_FIGURE = 0.01  # the chance that a flat figure shows a step
_FALSE_STEP_IN_ANY = 0.05  # and that any figure of a flat history does
# Smaller steps are not worth a look. Time varies too much with the machine to be searched.
_LEAST_STEP: dict[FigureKind, float] = {
    "score": 0.5,
    "likelihood": 0.5,
    "drift": 0.05,
    "memory": 0.25,
}


def add_to(all_series: list[Series]) -> None:
    """Fill in each series' step changes and false alarms."""
    figure_count = sum(len(_searched_figures(series)) for series in all_series)
    false_step = min(_FALSE_STEP_IN_A_FIGURE, _FALSE_STEP_IN_ANY / max(1, figure_count))
    for series in all_series:
        _measure_from_the_first_run(series)
        for name in _searched_figures(series):
            series.steps += _shifts(series, name, false_step)
        series.false_alarms = _false_alarms(series.runs)


def _searched_figures(series: Series) -> list[str]:
    return [name for name, kind in series.figures().items() if kind in _LEAST_STEP]


def _measure_from_the_first_run(series: Series) -> None:
    """Turn each mean likelihood into its change since the first run, as it is no score."""
    first_values: dict[str, float] = {}
    for run in series.runs:
        for name, figure in run.figures.items():
            if name.endswith(SINCE):
                figure.value -= first_values.setdefault(name, figure.value)


def _shifts(series: Series, name: str, false_step: float) -> list[Shift]:
    """Find the step changes in one figure, among the runs that have it."""
    kind = series.figures()[name]
    indices = [index for index, run in enumerate(series.runs) if name in run.figures]
    points = [series.runs[index] for index in indices]
    values = np.array([point.figures[name].value for point in points])
    shifts = []
    for step in step_changes.find(values, _LEAST_STEP[kind], false_step):
        shift = Shift(
            figure=name,
            kind=kind,
            before=step.before,
            after=step.after,
            index=indices[step.at],
            date=f"{points[step.at].date:%Y-%m-%d}",
            good=points[step.at - 1].commit,
            bad=points[step.at].commit,
        )
        if _means_worse_answers(step, kind):
            surely_good = points[step.earliest - 1]
            shift.bisect = points[step.latest].bisect_from(surely_good, series.variant)
        shifts.append(shift)
    return shifts


def _means_worse_answers(step: StepChange, kind: FigureKind) -> bool:
    """Say whether `bisect`, which looks for wrong answers, could find this step."""
    if kind == "memory":
        return False
    if kind == "drift":
        return step.after > step.before
    return step.after <= step.before


def _false_alarms(points: list[Point]) -> dict[str, FalseAlarms]:
    """Count each gate's false alarms: its fails on code on which it also passed."""
    by_gate_and_build: dict[tuple[str, str], list[str]] = defaultdict(list)
    for point in points:
        for gate, verdict in point.gates.items():
            if point.build and verdict in ("pass", "warn", "fail"):
                by_gate_and_build[gate, point.build].append(verdict)
    alarms: dict[str, FalseAlarms] = defaultdict(FalseAlarms)
    for (gate, _), verdicts in by_gate_and_build.items():
        if len(verdicts) > 1 and set(verdicts) != {"fail"}:
            alarms[gate].runs += len(verdicts)
            alarms[gate].fails += verdicts.count("fail")
    return dict(alarms)
