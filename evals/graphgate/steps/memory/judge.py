"""The verdicts of the two memory checks."""

import itertools
import statistics
from typing import Any

from graphgate.engine.memory_log import MemoryReport
from graphgate.steps.memory.loads import Sweep
from graphgate.store.result import Finding, Headroom, Verdict, finding

_MIB = 2**20
_CLIFF = 0.6  # of the speed that the shorter prompts lead one to expect


def largest_image(record: Headroom, margin_mib: int) -> Finding:
    facts: dict[str, Any] = {"size": record.size, "tokens": record.tokens}
    for load in record.loads:
        if load.outcome in ("out of memory", "died"):
            return finding("fail", "image_kills", **facts, **load.model_dump())
        if load.outcome != "ok":
            return finding("error", "image_unanswered", **facts, **load.model_dump())
    if record.least_free_bytes is None or record.peak_bytes is None:
        return finding("warn", "margin_unknown", **facts)
    free = record.least_free_bytes // _MIB
    facts |= {"free": free, "peak": record.peak_bytes // _MIB, "source": record.source}
    if free < margin_mib:
        return finding("fail", "margin_thin", **facts, margin=margin_mib)
    return finding("pass", "margin_held", **facts)


def long_prompts(
    sweep: Sweep, theirs: Sweep | None, memory: MemoryReport | None, *, same_layout: bool = True
) -> Finding:
    """A cliff is a length at which speed collapses, beyond any loss that shorter prompts show.

    `theirs` is the baseline's. Under another parallel layout, speeds may part for sound reasons.
    """
    speeds, usual = _medians(sweep), _medians(theirs or Sweep())
    facts = {"speeds": list(speeds.items()), "graph": _graph(sweep, memory)}
    if sweep.stopped_at:
        verdict: Verdict = "fail" if sweep.stopped_at in usual else "error"
        return finding(verdict, "sweep_stopped", length=sweep.stopped_at, **facts)
    if len(speeds) < 2:
        return finding("error", "sweep_too_short", **facts)
    best_ratio = 0.0
    for length in sorted(speeds.keys() & usual.keys()):
        ratio = speeds[length] / usual[length]
        if ratio < _CLIFF * min(1, best_ratio):
            verdict = "fail" if same_layout else "warn"
            return finding(verdict, "cliff", length=length, usual=usual[length], **facts)
        best_ratio = max(best_ratio, ratio)
    for shorter, length in itertools.pairwise(speeds):
        # Attention alone can cost as much as the lengths' ratio, so only more than that counts.
        if length not in usual and speeds[length] < _CLIFF * speeds[shorter] * shorter / length:
            return finding("warn", "cliff", length=length, usual=None, **facts)
    if sweep.too_long:
        return finding("warn", "sweep_cut_short", length=sweep.too_long[0], **facts)
    return finding("pass", "no_cliff", **facts)


def _medians(sweep: Sweep) -> dict[int, float]:
    return {length: statistics.median(values) for length, values in sorted(sweep.speeds.items())}


def _graph(sweep: Sweep, memory: MemoryReport | None) -> dict[str, int | None] | None:
    for rank in memory.ranks if memory else []:
        if rank.prefill_shapes:
            shapes, used = len(rank.prefill_shapes), len(sweep.shapes_used)
            return {"bytes": rank.prefill_graph, "shapes": shapes, "used": used}
    return None
