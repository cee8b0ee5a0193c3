"""Finds the highest memory fraction at which the largest images leave the margin free."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from graphgate.engine.settings import MEMORY_FRACTION, Settings
from graphgate.errors import GraphgateError
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.runner.run import Run
from graphgate.store.records import VariantState
from graphgate.store.result import Headroom, VariantResult
from graphgate.suite.load import Variant, read_suite
from graphgate.tools.trials import Budget

MOST_LAUNCHES = 6
_USUAL_START, _HIGHEST, _LOWEST = 0.85, 0.95, 0.1
_BLIND_STEP = 0.15  # a server that died shows no peak, so step well down to get one that does
_GRAIN = 0.005


@dataclass(frozen=True)
class Reading:
    fraction: float
    passed: bool
    too_low: bool  # the weights left no room for a KV pool
    reason: str
    kv_tokens: int | None = None
    throughput: float | None = None
    headroom: Headroom | None = None

    @property
    def free(self) -> int | None:
        """At the peak. A server that died never reached its peak."""
        survived = self.headroom and all(load.outcome == "ok" for load in self.headroom.loads)
        return self.headroom.least_free_bytes if self.headroom and survived else None


def calibrate(request: Request) -> tuple[str, list[Reading]]:
    """The variant's name and every launch. The first is at the suite's own fraction."""
    suite = read_suite(request.suite)[0]
    (name,) = request.variants or [suite.baseline]
    overrides = [] if suite.spec.largest_image else ["largest_image=true"]
    request = replace(request, variants=[name], overrides=overrides)
    plan = preflight(request, with_questions=False).of(name)
    for reason in plan.unsupported.values():
        raise GraphgateError(reason)
    variant, spec = plan.variants[name], plan.suite.spec.largest_image
    assert spec
    trials: list[Reading] = []
    budget = Budget(MOST_LAUNCHES)
    fraction: float | None = Settings(variant.args).number(MEMORY_FRACTION) or _USUAL_START
    while fraction and not budget.is_spent:
        tried = Variant(name, variant.args | {MEMORY_FRACTION: f"{fraction:g}"}, variant.env)
        out = Path(request.out or "", f"launch-{len(trials) + 1}")
        run = Run(plan.only(tried, out=out), {name: ["throughput", "largest_image"]})
        trials.append(_reading(budget.execute(run), run.variant_folder(name).state, fraction))
        fraction = next_fraction(trials, spec.margin_mib * 2**20)
    return name, trials


def _reading(result: VariantResult, state: VariantState, fraction: float) -> Reading:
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


def next_fraction(trials: list[Reading], margin: int) -> float | None:
    """Where a line through the measured peak leaves just the margin. None when that is known."""
    floor = max((t.fraction for t in trials if t.passed or t.too_low), default=_LOWEST - _GRAIN)
    too_high = [t.fraction for t in trials if not (t.passed or t.too_low)]
    ceiling = min(too_high, default=_HIGHEST + _GRAIN)
    if measured := [trial for trial in trials if trial.free is not None]:
        last = measured[-1]
        guess = last.fraction + ((last.free or 0) - margin) / _bytes_per_fraction(trials)
    else:
        guess = ceiling - _BLIND_STEP
    has_passed = any(trial.passed for trial in trials)
    if guess >= ceiling and ceiling > _HIGHEST:
        guess = _HIGHEST
    elif guess >= ceiling or (guess <= floor and not has_passed):
        guess = (floor + ceiling) / 2  # the line has been proved wrong there
    guess = round(math.floor(guess / _GRAIN + 1e-6) * _GRAIN, 3)
    return guess if floor < guess < ceiling else None


def _bytes_per_fraction(trials: list[Reading]) -> float:
    """From the memory in use after loading, at the outermost fractions. With one, the whole GPU."""
    known = [(t.fraction, t.headroom) for t in trials if t.headroom and t.headroom.start_bytes]
    (low, first), (high, last) = min(known, key=lambda k: k[0]), max(known, key=lambda k: k[0])
    rise = (last.start_bytes or 0) - (first.start_bytes or 0)
    return rise / (high - low) if rise > 0 else first.total_bytes or 1
