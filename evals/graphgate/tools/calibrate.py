"""Finds the highest memory fraction at which the largest images leave the margin free."""

import math
from dataclasses import dataclass, replace

from graphgate.engine.settings import MEMORY_FRACTION, Settings
from graphgate.errors import GraphgateError
from graphgate.plan import Plan
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.runner.run import Run
from graphgate.store.result import Headroom
from graphgate.suite.load import Variant, read_suite
from graphgate.tools.trials import Budget

MOST_LAUNCHES = 6
_USUAL_START = 0.85
_HIGHEST = 0.95
_LOWEST = 0.1
_BLIND_STEP = 0.15  # a server that died shows no peak, so step well down to get one that does
_GRAIN = 0.005  # every fraction that is chosen is a multiple of this


@dataclass(frozen=True)
class Reading:
    """What one launch showed, at one memory fraction."""

    fraction: float
    passed: bool
    too_low: bool  # the weights left no room for a KV pool
    reason: str
    kv_tokens: int | None = None
    throughput: float | None = None
    headroom: Headroom | None = None

    @property
    def free(self) -> int | None:
        """The bytes that were free at the peak. A server that died never reached its peak."""
        if self.headroom and all(load.outcome == "ok" for load in self.headroom.loads):
            return self.headroom.least_free_bytes
        return None


def calibrate(request: Request) -> tuple[str, list[Reading]]:
    """Return the variant's name, and each launch's reading. The first is at its own fraction."""
    suite, _ = read_suite(request.suite)
    (name,) = request.variants or [suite.baseline]
    overrides = [] if suite.spec.largest_image else ["largest_image=true"]
    request = replace(request, variants=[name], overrides=overrides)
    plan = preflight(request, with_questions=False).of(name)
    if name in plan.unsupported:
        raise GraphgateError(plan.unsupported[name])
    variant = plan.variants[name]
    assert plan.suite.spec.largest_image
    margin = plan.suite.spec.largest_image.margin_mib * 2**20

    readings: list[Reading] = []
    budget = Budget(MOST_LAUNCHES)
    fraction: float | None = Settings(variant.args).number(MEMORY_FRACTION) or _USUAL_START
    while fraction and not budget.is_spent:
        tried = Variant(name, variant.args | {MEMORY_FRACTION: f"{fraction:g}"}, variant.env)
        out = request.folder / f"launch-{len(readings) + 1}"
        trial = plan.derive(request=replace(plan.request, out=out), variants=[tried])
        readings.append(_take_reading(trial, fraction, budget))
        fraction = next_fraction(readings, margin)
    return name, readings


def _take_reading(plan: Plan, fraction: float, budget: Budget) -> Reading:
    """Launch the plan's one variant. Raises GraphgateError if that says nothing about memory."""
    (name,) = plan.variants
    run = Run(plan, {name: ["throughput", "largest_image"]})
    result = budget.execute(run)
    state = run.variant_folder(name).state
    if result.verdict == "error" and not state.shortage:
        raise GraphgateError(f"at {fraction:g}, for a cause other than memory: {result.reason}")
    if result.verdict == "pass" and not (result.headroom and result.headroom.source == "NVML"):
        raise GraphgateError("no GPU's memory could be read, and the fraction is a share of that")
    return Reading(
        fraction,
        passed=result.verdict == "pass",
        too_low=state.shortage == "room for the KV pool",
        reason=result.checks["largest_image"].reason,
        kv_tokens=state.kv_tokens,
        throughput=result.throughput,
        headroom=result.headroom,
    )


def next_fraction(readings: list[Reading], margin: int) -> float | None:
    """Choose the fraction to try next, or None when no other could be better.

    It is where a line through the last measured peak leaves just `margin` bytes free.
    """
    floor, ceiling = _bounds(readings)
    guess = ceiling - _BLIND_STEP
    for reading in reversed(readings):
        if reading.free is not None:
            guess = reading.fraction + (reading.free - margin) / _bytes_per_fraction(readings)
            break
    has_passed = any(reading.passed for reading in readings)
    if guess >= ceiling and ceiling > _HIGHEST:
        guess = _HIGHEST
    elif guess >= ceiling or (guess <= floor and not has_passed):
        guess = (floor + ceiling) / 2  # the line has been proved wrong there
    guess = round(math.floor(guess / _GRAIN + 1e-6) * _GRAIN, 3)
    return guess if floor < guess < ceiling else None


def _bounds(readings: list[Reading]) -> tuple[float, float]:
    """Return the two fractions strictly between which a better one may still lie."""
    low_enough = []
    too_high = []
    for reading in readings:
        if reading.passed or reading.too_low:
            low_enough.append(reading.fraction)
        else:
            too_high.append(reading.fraction)
    return max(low_enough, default=_LOWEST - _GRAIN), min(too_high, default=_HIGHEST + _GRAIN)


def _bytes_per_fraction(readings: list[Reading]) -> float:
    """Return how fast the memory that is in use after loading grows with the fraction.

    It is measured between the outermost fractions. With only one, it is taken to be the whole GPU.
    """
    in_use = {}
    whole_gpu = 1
    for reading in readings:
        if reading.headroom and reading.headroom.start_bytes:
            in_use[reading.fraction] = reading.headroom.start_bytes
            whole_gpu = reading.headroom.total_bytes or whole_gpu
    lowest = min(in_use)
    highest = max(in_use)
    rise = in_use[highest] - in_use[lowest]
    if rise <= 0:
        return whole_gpu
    return rise / (highest - lowest)
