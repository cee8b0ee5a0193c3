"""The verdicts of the two memory checks."""

import statistics

from graphgate.engine.memory_log import GIB, MemoryReport
from graphgate.engine.settings import MEMORY_FRACTION, PREFILL_BACKEND, PREFILL_GRAPH_SIZE
from graphgate.judge.results import Check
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
        reason = f"survived {image}; the memory of a server that is not ours can't be read"
        return Check(verdict="warn", reason=reason)
    free = record.least_free_bytes // MIB
    figures = f"peak {record.peak_bytes // MIB:,} MiB by {record.source}, {free:,} MiB free"
    if free < margin_mib:
        reason = f"survived {image}, but with {figures}; the margin is {margin_mib:,} MiB"
        return Check(verdict="fail", reason=reason)
    return Check(verdict="pass", reason=f"survived {image}; {figures}")


def judge_long_prompts(
    sweep: Sweep, baseline: tuple[str, Sweep] | None, memory: MemoryReport | None
) -> Check:
    """A cliff is a length at which speed collapses, beyond any loss that shorter prompts show."""
    speeds = {length: statistics.median(values) for length, values in sorted(sweep.speeds.items())}
    listing = ", ".join(f"{speed:,.0f} at {length:,}" for length, speed in speeds.items())
    figures = f"tokens/s: {listing}{_graph(sweep, memory)}"
    theirs = {n: statistics.median(v) for n, v in baseline[1].speeds.items()} if baseline else {}
    shared = [length for length in speeds if length in theirs]
    for index, length in enumerate(shared[1:], 1):
        usual = min(1, max(speeds[shorter] / theirs[shorter] for shorter in shared[:index]))
        if baseline and speeds[length] / theirs[length] < _CLIFF * usual:
            against = (
                f"{speeds[length]:,.0f} tokens/s against {baseline[0]}'s {theirs[length]:,.0f}"
            )
            reason = f"a cliff at {length:,} tokens: {against}; {figures}{_fix(sweep, memory)}"
            return Check(verdict="fail", reason=reason)
    lengths = list(speeds)
    for shorter, length in zip(lengths, lengths[1:], strict=False):  # noqa: RUF007
        # Attention alone can cost as much as the lengths' ratio, so only more than that counts.
        if not shared and speeds[length] < _CLIFF * speeds[shorter] * shorter / length:
            reason = f"speed collapses at {length:,} tokens, with no baseline to compare; {figures}"
            return Check(verdict="warn", reason=reason + _fix(sweep, memory))
    return Check(verdict="pass", reason=figures)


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


def _fix(sweep: Sweep, memory: MemoryReport | None) -> str:
    if not _captured(memory)[0]:
        return f"; try a lower {MEMORY_FRACTION}"
    return f"; try `{PREFILL_BACKEND}: disabled`, or a lower {PREFILL_GRAPH_SIZE}"
