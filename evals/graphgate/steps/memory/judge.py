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
    """Judge whether the server survived the largest images, with enough memory to spare."""
    image = {"size": record.size, "tokens": record.tokens}
    for load in record.loads:
        facts = image | {
            "phase": load.phase,
            "outcome": load.outcome,
            "detail": load.detail,
            "prompt_tokens": load.prompt_tokens,
        }
        if load.outcome in ("out of memory", "died"):
            symptom = (record.size, record.tokens, load)
            return Finding(verdict="fail", kind="image_kills", symptom=symptom, facts=facts)
        if load.outcome != "ok":
            return finding("error", "image_unanswered", **facts)
    if record.least_free_bytes is None or record.peak_bytes is None:
        return finding("warn", "margin_unknown", **image)

    free = record.least_free_bytes // _MIB
    peak = record.peak_bytes // _MIB
    readings = image | {"free": free, "peak": peak, "source": record.source}
    if free >= margin_mib:
        return finding("pass", "margin_held", **readings)
    return Finding(
        verdict="fail",
        kind="margin_thin",
        symptom=(record.size, record.tokens, record.source, free, peak, margin_mib),
        facts=readings | {"margin": margin_mib},
    )


@dataclass(frozen=True)
class Speeds:
    """A variant's sweep of prompt lengths, and what it takes to read one."""

    sweep: Sweep
    layout: tuple[int, ...] = ()  # its parallel sizes
    memory: MemoryReport | None = None

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str) -> Self | None:
        sweep = variant.read(MemoryState).sweep
        if not sweep:
            return None
        layout = Settings(variant.variant.args).layout
        return cls(sweep, layout, memory_log.of_file(variant.log, []))

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> None:
        """Return nothing. A reference may be from any machine, so it keeps no speeds."""

    def medians(self) -> dict[int, float]:
        """Return the median speed at each length, the shortest first."""
        by_length = sorted(self.sweep.speeds.items())
        return {length: statistics.median(speeds) for length, speeds in by_length}

    def prefill_graph(self) -> dict[str, int | None] | None:
        """Describe the prefill graph, if there is one: its memory, its shapes, and those used."""
        if not self.memory:
            return None
        for rank in self.memory.ranks:
            if rank.prefill_shapes:
                return {
                    "bytes": rank.prefill_graph,
                    "shapes": len(rank.prefill_shapes),
                    "used": len(self.sweep.shapes_used),
                }
        return None


def long_prompts(ours: Speeds, theirs: Speeds | None = None, against: str | None = None) -> Finding:
    """Judge a sweep by itself, or beside that of the side whose label is `against`.

    A cliff is a length at which speed collapses, beyond any loss that shorter prompts show.
    """
    sweep = ours.sweep
    speeds = ours.medians()
    usual = theirs.medians() if theirs else {}
    facts: dict[str, Any] = {"speeds": list(speeds.items()), "graph": ours.prefill_graph()}
    if against:
        facts["against"] = against

    if sweep.stopped_at:
        verdict: Verdict = "fail" if sweep.stopped_at in usual else "error"
        stopped = finding(verdict, "sweep_stopped", length=sweep.stopped_at, **facts)
        stopped.symptom = (sweep.stopped_at, speeds, ours.prefill_graph())
        return stopped
    if len(speeds) < 2:
        return finding("error", "sweep_too_short", **facts)
    length = _cliff_beside(speeds, usual)
    if theirs and length:
        # Under another parallel layout, speeds may differ for sound reasons.
        verdict = "fail" if theirs.layout == ours.layout else "warn"
        cliff = finding(verdict, "cliff", length=length, usual=usual[length], **facts)
        cliff.symptom = (length, speeds, ours.prefill_graph())
        cliff.sizes = (usual[length],)
        return cliff
    length = _cliff_alone(speeds, usual)
    if length:
        return finding("warn", "cliff", length=length, usual=None, **facts)
    if sweep.too_long:
        return finding("warn", "sweep_cut_short", length=sweep.too_long[0], **facts)
    return finding("pass", "no_cliff", **facts)


def _cliff_beside(speeds: dict[int, float], usual: dict[int, float]) -> int | None:
    """Return the first length at which we fall much further behind the other side than before."""
    best_ratio = 0.0
    for length in sorted(speeds.keys() & usual.keys()):
        ratio = speeds[length] / usual[length]
        if ratio < _CLIFF * min(1, best_ratio):
            return length
        best_ratio = max(best_ratio, ratio)
    return None


def _cliff_alone(speeds: dict[int, float], usual: dict[int, float]) -> int | None:
    """Return the first length that no other side has, and that is far slower than the one before.

    Attention alone can cost as much as the lengths' ratio, so only more than that counts.
    """
    for shorter, length in itertools.pairwise(speeds):
        if length not in usual and speeds[length] < _CLIFF * speeds[shorter] * shorter / length:
            return length
    return None
