"""The figures of a variant that are followed over time: scores, drift, memory and time."""

import statistics
from typing import Literal

from pydantic import BaseModel

from graphgate.engine.memory_log import GIB, PARTS
from graphgate.store.result import EvalResult, VariantResult, gravest

SINCE = ", since the first run"  # ends the name of a figure of which only the change means anything
FigureKind = Literal["score", "likelihood", "drift", "memory", "time"]


class Figure(BaseModel):
    """One measurement of one variant in one run."""

    kind: FigureKind
    value: float  # in points, nats, GiB or seconds
    interval: tuple[float, float] | None = None
    verdict: str = "skip"  # that of the check which it comes from, if it has one


def figures_of(variant: VariantResult) -> dict[str, Figure]:
    """Return the figures that a variant's result has, by name."""
    figures: dict[str, Figure] = {}
    for name, scored in variant.evals.items():
        figures |= _of_eval(name, scored)
    drifts = _drifts(variant)
    if drifts:
        worst = gravest(variant.probes.values())
        median = statistics.median(drifts)
        figures["median drift"] = Figure(kind="drift", value=median, verdict=worst)
    memory_bytes = _memory_of_fullest_rank(variant)
    if memory_bytes:
        figures["memory"] = Figure(kind="memory", value=memory_bytes / GIB)
    seconds = variant.seconds or sum(scored.seconds for scored in variant.evals.values())
    if seconds and variant.verdict != "error":
        figures["time"] = Figure(kind="time", value=seconds)
    return figures


def _of_eval(name: str, scored: EvalResult) -> dict[str, Figure]:
    """Return an eval's one figure under its name, or nothing if it was not finished."""
    if scored.score is not None and scored.interval:
        return {name: _in_points("score", scored.score, scored.interval, scored.verdict)}
    comparison = scored.comparison
    if scored.scoring == "likelihood" and comparison and not comparison.partial:
        change = comparison.difference
        figure = _in_points("likelihood", change, comparison.interval, scored.verdict)
        return {f"{name}, against {comparison.against}": figure}
    if scored.mean_likelihood is not None:
        points = 100 * scored.mean_likelihood
        return {f"{name}{SINCE}": Figure(kind="likelihood", value=points, verdict=scored.verdict)}
    return {}


def _in_points(
    kind: FigureKind, share: float, interval: tuple[float, float], verdict: str
) -> Figure:
    """Make a figure in percentage points from a share of 1."""
    low, high = interval
    return Figure(kind=kind, value=100 * share, interval=(100 * low, 100 * high), verdict=verdict)


def _drifts(variant: VariantResult) -> list[float]:
    """Return each probe request's drift from the baseline."""
    drifts = []
    for probe in variant.probes.values():
        if not probe.drift_is_from_itself:
            drifts += probe.drift
    return drifts


def _memory_of_fullest_rank(variant: VariantResult) -> float:
    """Return the bytes that the server's log accounts for, or 0 if it has none."""
    if not variant.memory:
        return 0
    most = 0
    for rank in variant.memory.ranks:
        most = max(most, sum(getattr(rank, part) or 0 for part in PARTS))
    return most
