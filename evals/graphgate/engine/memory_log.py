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
    if not log.is_file():
        return None
    return read(log.read_text(errors="replace").split("\n"), device_bytes)


def read(lines: Iterable[str], device_bytes: list[int] | None = None) -> MemoryReport:
    """`device_bytes` is what the launch took on each GPU, in the order of the ranks."""
    lines = list(lines)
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
    ordered = sorted(ranks.values(), key=lambda r: [int(n) for n in re.findall(r"\d+", r.rank)])
    if device_bytes and len(device_bytes) == len(ordered):
        for rank, used in zip(ordered, device_bytes, strict=True):
            rank.remainder = used - sum(getattr(rank, part) or 0 for part in PARTS)
    failure = logs.first_cause(lines)
    warnings, advice = _uneven(ordered), _advice(failure, lines)
    return MemoryReport(ranks=ordered, warnings=warnings, failure=failure, advice=advice)


def _sizes(label: str, text: str) -> int | None:
    found = re.findall(label + _SIZE, text)
    return round(sum(map(float, found)) * GIB) if found else None


def _add(rank: RankMemory, part: str, size: int | None) -> None:
    if size is not None:
        setattr(rank, part, (getattr(rank, part) or 0) + size)


def _note(rank: RankMemory, text: str) -> None:
    free = _sizes(r"(?:avail mem|available_[gc]pu_mem)=", text)
    if free is not None:
        rank.free = free
    if text.startswith("Load weight begin") and rank.weights is None:
        rank.free_before_load = free
    elif text.startswith("Load weight end"):
        _add(rank, "weights" if rank.weights is None else "draft_weights", _sizes("usage=", text))
    elif re.search("KV Cache is allocated|KV cache allocated", text):  # not its "VA upper bound"
        _add(rank, "kv_pool", _sizes("size: ", text))
        if rank.token_capacity is None and (tokens := re.search(r"#tokens: (\d+)", text)):
            rank.token_capacity = int(tokens[1])
    elif text.startswith("Mamba Cache is allocated"):
        _add(rank, "recurrent_state", _sizes("size: ", text))
    elif capacity := re.match(r"max_total_num_tokens=(\d+)", text):
        rank.token_capacity = int(capacity[1])
    elif capture := re.match(r"Capture (.*?) ?(?:CUDA|cuda) graph (begin|end)", text):
        name = capture[1].replace("piecewise", "prefill")  # what older releases call it
        kind = next((word for word in ("draft", "prefill") if word in name), "decode")
        if capture[2] == "end":
            _add(rank, f"{kind}_graph", _sizes("usage=", text))
        if kind == "prefill" and (shapes := re.search(r"num_tokens=\[([\d, ]+)\]", text)):
            rank.prefill_shapes = sorted(map(int, re.findall(r"\d+", shapes[1])))


def _uneven(ranks: list[RankMemory]) -> list[str]:
    found = []
    for part, unit, figure in (
        ("token_capacity", 1, "{:,.0f} tokens"),
        ("free_before_load", GIB, "{:.2f} GiB free before loading"),
    ):
        known = {rank.rank: value / unit for rank in ranks if (value := getattr(rank, part))}
        most = max(known, key=known.__getitem__, default="")
        found += [
            f"uneven ranks: {name} has {figure.format(value)}, {value / known[most]:.0%} of what "
            f"{most} has; another process may be using its GPU"
            for name, value in known.items()
            if value < _UNEVEN * known[most]
        ]
    return found


def _advice(failure: str | None, lines: list[str]) -> str | None:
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
    """The buckets that the prefill batches in these lines were padded to."""
    batch = re.compile(r"Prefill batch.*#new-token: (\d+).*cuda graph: True")
    sizes = {int(found[1]) for line in lines if (found := batch.search(line))}
    places = {bisect.bisect_left(captured, size) for size in sizes}
    return [shape for place, shape in enumerate(captured) if place in places]
