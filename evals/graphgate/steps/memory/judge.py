"""The verdicts of the two memory checks."""

import itertools
import statistics
from dataclasses import dataclass
from typing import Any, Self

from graphgate.engine import memory_log
from graphgate.engine.memory_log import MemoryReport
from graphgate.engine.settings import Settings
from graphgate.steps.memory.loads import MemoryState, Sweep
from graphgate.store.reference import Reference
from graphgate.store.result import Finding, Headroom, Verdict, finding
from graphgate.store.variant_folder import VariantFolder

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


@dataclass(frozen=True)
class Speeds:
    """A variant's sweep of prompt lengths, and what it takes to read one."""

    sweep: Sweep
    layout: tuple[int, ...] = ()
    memory: MemoryReport | None = None

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str) -> Self | None:
        sweep, layout = variant.read(MemoryState).sweep, Settings(variant.variant.args).layout
        return cls(sweep, layout, memory_log.of_file(variant.log, [])) if sweep else None

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> None:
        """It may be from any machine, so it keeps no speeds."""


def long_prompts(ours: Speeds, theirs: Speeds | None = None, against: str | None = None) -> Finding:
    """A cliff is a length at which speed collapses, beyond any loss that shorter prompts show.

    Under another parallel layout, speeds may differ for sound reasons.
    """
    sweep, same_layout = ours.sweep, theirs and theirs.layout == ours.layout
    speeds, usual = _medians(sweep), _medians(theirs.sweep) if theirs else {}
    facts: dict[str, Any] = {"speeds": list(speeds.items()), "graph": _graph(sweep, ours.memory)}
    facts |= {"against": against} if against else {}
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
