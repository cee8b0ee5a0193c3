"""The verdicts of the two memory checks."""

import itertools
import statistics

from graphgate.engine.memory_log import GIB, MemoryReport
from graphgate.engine.settings import MEMORY_FRACTION, PREFILL_BACKEND, PREFILL_GRAPH_SIZE
from graphgate.judge.results import Check, Verdict
from graphgate.store.records import Headroom, Sweep

MIB = 2**20
_CLIFF = 0.6  # of the speed that the shorter prompts lead one to expect


def judge_largest_image(record: Headroom, margin_mib: int) -> Check:
    tokens = f", {record.tokens:,} tokens" if record.tokens else ""
    image = f"{record.size[0]} x {record.size[1]}{tokens}"
    for load in record.loads:
        if load.outcome in ("out of memory", "died"):
            fix = f"lower {MEMORY_FRACTION}, or run `graphgate calibrate`"
            reason = f"{load.outcome} on {load.phase} ({image}): {load.detail}; {fix}"
            return Check(verdict="fail", reason=reason)
        if load.outcome != "ok":
            return Check(
                verdict="error", reason=f"{load.outcome} on {load.phase} ({image}): {load.detail}"
            )
    if record.least_free_bytes is None or record.peak_bytes is None:
        reason = f"survived {image}; its memory can't be read from here, so the margin is open"
        return Check(verdict="warn", reason=reason)
    free = record.least_free_bytes // MIB
    figures = f"peak {record.peak_bytes // MIB:,} MiB by {record.source}, {free:,} MiB free"
    if free < margin_mib:
        reason = f"survived {image}, but with {figures}; the margin is {margin_mib:,} MiB"
        return Check(verdict="fail", reason=reason)
    return Check(verdict="pass", reason=f"survived {image}; {figures}")


def judge_long_prompts(
    sweep: Sweep, theirs: Sweep | None, memory: MemoryReport | None, same_layout: bool = True
) -> Check:
    """A cliff is a length at which speed collapses, beyond any loss that shorter prompts show.

    `theirs` is the baseline's. Under another parallel layout, speeds may part for sound reasons.
    """
    speeds, usual = (_medians(side) for side in (sweep, theirs or Sweep()))
    listing = ", ".join(f"{speed:,.0f} at {length:,}" for length, speed in speeds.items())
    figures = f"tokens/s: {listing or 'none'}{_graph(sweep, memory)}"

    def finding(verdict: Verdict, what: str) -> Check:
        return Check(verdict=verdict, reason=f"{what}; {figures}{_fix(memory)}")

    if sweep.stopped_at:
        verdict: Verdict = "fail" if sweep.stopped_at in usual else "error"
        return finding(verdict, f"the server stalled or died at {sweep.stopped_at:,} tokens")
    ratios = {length: speed / usual[length] for length, speed in speeds.items() if length in usual}
    for length, ratio in ratios.items():
        if ratio < _CLIFF * min(1, max((r for n, r in ratios.items() if n < length), default=0)):
            against = f"{speeds[length]:,.0f} tokens/s against the baseline's {usual[length]:,.0f}"
            return finding(
                "fail" if same_layout else "warn", f"a cliff at {length:,} tokens: {against}"
            )
    for shorter, length in itertools.pairwise(speeds):
        # Attention alone can cost as much as the lengths' ratio, so only more than that counts.
        if length not in ratios and speeds[length] < _CLIFF * speeds[shorter] * shorter / length:
            return finding("warn", f"speed collapses at {length:,} tokens, with no baseline")
    if sweep.too_long:
        return Check(verdict="warn", reason=f"{sweep.too_long[0]:,} tokens do not fit; {figures}")
    return Check(verdict="pass", reason=figures)


def _medians(sweep: Sweep) -> dict[int, float]:
    return {length: statistics.median(values) for length, values in sorted(sweep.speeds.items())}


def _captured(memory: MemoryReport | None) -> tuple[list[int], int | None]:
    ranks = [rank for rank in memory.ranks if rank.prefill_shapes] if memory else []
    return (ranks[0].prefill_shapes or [], ranks[0].prefill_graph) if ranks else ([], None)


def _graph(sweep: Sweep, memory: MemoryReport | None) -> str:
    shapes, size = _captured(memory)
    if not shapes:
        return ""
    holds = f"holds {size / GIB:.2f} GiB in" if size is not None else "has"
    used = len(sweep.shapes_used)
    return f"; the prefill graph {holds} {len(shapes)} shapes, of which these prompts used {used}"


def _fix(memory: MemoryReport | None) -> str:
    if not _captured(memory)[0]:
        return f"; try a lower {MEMORY_FRACTION}"
    return f"; try `{PREFILL_BACKEND}: disabled`, or a lower {PREFILL_GRAPH_SIZE}"
