"""Where each rank's memory went, as far as SGLang's log says."""

import bisect
import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from graphgate.engine import logs
from graphgate.engine.settings import MEMORY_FRACTION, PREFILL_GRAPH_SIZE

GIB = 2**30  # what SGLang calls GB
# What a launch's memory is split into, and each part's name for people.
PARTS = {
    "weights": "weights",
    "draft_weights": "draft weights",
    "kv_pool": "KV pool",
    "recurrent_state": "recurrent state",
    "prefill_graph": "prefill graphs",
    "decode_graph": "decode graphs",
    "draft_graph": "draft graphs",
}
_SIZE = r"(-?\d+(?:\.\d+)?) ?GB"
_UNEVEN = 0.9  # a rank's token capacity, as a share of the largest


class RankMemory(BaseModel):
    """In bytes. None is a figure that the log lacks."""

    rank: str
    free_before_load: int | None = None
    weights: int | None = None
    draft_weights: int | None = None
    kv_pool: int | None = None
    recurrent_state: int | None = None
    prefill_graph: int | None = None
    decode_graph: int | None = None  # the target model's; under speculation, its verify graphs
    draft_graph: int | None = None
    remainder: int | None = None  # a device reading, less every figure above
    free: int | None = None  # the last that the log reports
    token_capacity: int | None = None
    prefill_shapes: list[int] | None = None


class MemoryReport(BaseModel):
    ranks: list[RankMemory]
    warnings: list[str] = []
    failure: str | None = None  # the first real error in the log
    advice: str | None = None


def of_file(log: Path, device_bytes: list[int]) -> MemoryReport | None:
    """Read a log file as `read` does. Return None if there is no such file."""
    if not log.is_file():
        return None
    return read(log.read_text(errors="replace").split("\n"), device_bytes)


def read(lines: Iterable[str], device_bytes: list[int] | None = None) -> MemoryReport:
    """Report each rank's memory from a log, with the log's first error and advice on it.

    `device_bytes` is what the launch took on each GPU, in the order of the ranks.
    """
    lines = list(lines)
    ranks = _ranks(lines)
    if device_bytes and len(device_bytes) == len(ranks):
        for rank, used in zip(ranks, device_bytes, strict=True):
            rank.remainder = used - sum(getattr(rank, part) or 0 for part in PARTS)
    failure = logs.first_cause(lines)
    return MemoryReport(
        ranks=ranks,
        warnings=_uneven(ranks),
        failure=failure,
        advice=_advice(failure, lines),
    )


def _ranks(lines: list[str]) -> list[RankMemory]:
    """Collect the figures of each rank that logged any, in the order of the ranks' numbers."""
    ranks: dict[str, RankMemory] = {}
    started: set[str] = set()
    for record in logs.records(lines):
        name = record.rank or ""
        if name in started and record.text.startswith("Load weight begin"):
            started.remove(name)
            del ranks[name]  # a later launch in the same log
        rank = ranks.get(name) or RankMemory(rank=name)
        _note(rank, record.text)
        if rank.model_fields_set != {"rank"}:
            ranks[name] = rank
        if record.text.startswith("max_total_num_tokens="):
            started.add(name)
    return sorted(ranks.values(), key=lambda rank: _numbers_in(rank.rank))


def _numbers_in(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text)]


def _sizes(label: str, text: str) -> int | None:
    """Sum, in bytes, the sizes that follow the pattern `label`. Return None if there are none."""
    gibibytes = re.findall(label + _SIZE, text)
    if not gibibytes:
        return None
    return round(sum(map(float, gibibytes)) * GIB)


def _add(rank: RankMemory, part: str, size: int | None) -> None:
    if size is not None:
        setattr(rank, part, (getattr(rank, part) or 0) + size)


def _note(rank: RankMemory, text: str) -> None:
    """Add what one line of the log says to a rank's figures."""
    free = _sizes(r"(?:avail mem|available_[gc]pu_mem)=", text)
    if free is not None:
        rank.free = free
    capacity = re.match(r"max_total_num_tokens=(\d+)", text)
    capture = re.match(r"Capture (.*?) ?(?:CUDA|cuda) graph (begin|end)", text)
    if text.startswith("Load weight begin") and rank.weights is None:
        rank.free_before_load = free
    elif text.startswith("Load weight end"):
        part = "weights" if rank.weights is None else "draft_weights"
        _add(rank, part, _sizes("usage=", text))
    elif re.search("KV Cache is allocated|KV cache allocated", text):  # not its "VA upper bound"
        _add(rank, "kv_pool", _sizes("size: ", text))
        tokens = re.search(r"#tokens: (\d+)", text)
        if rank.token_capacity is None and tokens:
            rank.token_capacity = int(tokens[1])
    elif text.startswith("Mamba Cache is allocated"):
        _add(rank, "recurrent_state", _sizes("size: ", text))
    elif capacity:
        rank.token_capacity = int(capacity[1])
    elif capture:
        part = _graph_part(capture[1])
        if capture[2] == "end":
            _add(rank, part, _sizes("usage=", text))
        shapes = re.search(r"num_tokens=\[([\d, ]+)\]", text)
        if part == "prefill_graph" and shapes:
            rank.prefill_shapes = sorted(_numbers_in(shapes[1]))


def _graph_part(name: str) -> str:
    """Return the part of the memory that a graph belongs to, from its name in the log."""
    if "draft" in name:
        return "draft_graph"
    if "prefill" in name or "piecewise" in name:  # the second is what older releases call it
        return "prefill_graph"
    return "decode_graph"


def _uneven(ranks: list[RankMemory]) -> list[str]:
    """Warn of each rank that has much less room than the best one."""
    capacities: dict[str, float] = {}
    free_gib: dict[str, float] = {}
    for rank in ranks:
        if rank.token_capacity:
            capacities[rank.rank] = float(rank.token_capacity)
        if rank.free_before_load:
            free_gib[rank.rank] = rank.free_before_load / GIB
    warnings = _far_below_best(capacities, "{:,.0f} tokens")
    warnings += _far_below_best(free_gib, "{:.2f} GiB free before loading")
    return warnings


def _far_below_best(by_rank: dict[str, float], template: str) -> list[str]:
    """Write a warning for each rank whose figure is far below the largest."""
    if not by_rank:
        return []
    best = max(by_rank, key=lambda name: by_rank[name])
    warnings = []
    for name, value in by_rank.items():
        if value < _UNEVEN * by_rank[best]:
            share = value / by_rank[best]
            warnings.append(
                f"uneven ranks: {name} has {template.format(value)}, {share:.0%} of what "
                f"{best} has; another process may be using its GPU"
            )
    return warnings


def _advice(failure: str | None, lines: list[str]) -> str | None:
    """Say what to do about a failure, if it is one of memory."""
    if not failure:
        return None
    if logs.is_pool_exhausted(failure):
        return "the KV pool is exhausted, which is no CUDA error: run fewer requests at once"
    shortage = logs.shortage(failure)
    if shortage == "room for the KV pool":
        return f"the weights leave no room for the KV pool: raise {MEMORY_FRACTION}"
    if re.search(r"[Ee]xit code:? -9\b", failure):
        return "exit code -9 is a kill from outside, mostly when the host's own memory runs out"
    if shortage != "device memory":
        return None
    before = "\n".join(lines).partition(failure)[0]
    unfinished = before.rpartition("graph end")[2]
    if re.search(r"Capturing prefill|(prefill|piecewise) CUDA graph begin", unfinished):
        fix = f"lower {MEMORY_FRACTION} or {PREFILL_GRAPH_SIZE}"
        return f"out of memory while capturing the prefill graph: {fix}"
    return f"out of memory outside the KV pool: lower {MEMORY_FRACTION}"


def shapes_used(lines: Iterable[str], captured: list[int]) -> list[int]:
    """List the captured buckets that the prefill batches in these lines were padded to."""
    places = set()
    for line in lines:
        batch = re.search(r"Prefill batch.*#new-token: (\d+).*cuda graph: True", line)
        if batch:
            places.add(bisect.bisect_left(captured, int(batch[1])))
    return [shape for place, shape in enumerate(captured) if place in places]
