"""Samples a server's memory while it works: through NVML, or its processes' RSS on a CPU."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import psutil

from graphgate.launch import gpus
from graphgate.launch.server import Server
from graphgate.store.result import Headroom

_INTERVAL_SECONDS = 0.01


@dataclass(frozen=True)
class MemorySample:
    """The memory at one moment, in bytes."""

    source: Literal["NVML", "RSS"]
    total: int
    used: int
    free: int


@contextlib.contextmanager
def sampling(record: Headroom, server: Server, *, on_cpu: bool) -> Iterator[None]:
    """Keep the peak and the least free memory in the record, if they can be read from here."""
    devices = server.devices
    if not (server.tree and (devices or on_cpu)):
        yield
        return
    processes = server.processes()
    stop = threading.Event()

    def take_sample() -> None:
        if not devices:
            _add(record, _of_processes(processes))
            return
        ours = [gpu for gpu in gpus.visible(server.env) if gpu.index in devices]
        if ours:
            fullest = min(ours, key=lambda gpu: gpu.free)
            used = fullest.total - fullest.free
            _add(record, MemorySample("NVML", fullest.total, used, fullest.free))

    def keep_sampling() -> None:
        while not stop.wait(_INTERVAL_SECONDS):
            take_sample()

    take_sample()
    thread = threading.Thread(target=keep_sampling, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        take_sample()


def _of_processes(processes: list[psutil.Process]) -> MemorySample:
    """Sample what these processes hold, and what the machine has left."""
    used = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):  # it may have ended
            used += process.memory_info().rss
    machine = psutil.virtual_memory()
    return MemorySample("RSS", machine.total, used, machine.available)


def _add(record: Headroom, sample: MemorySample) -> None:
    """Take a sample into the record's extremes. The first one is also its start."""
    if record.source is None:
        record.source = sample.source
        record.total_bytes = sample.total
        record.start_bytes = sample.used
    record.peak_bytes = max(sample.used, record.peak_bytes or 0)
    if record.least_free_bytes is None or sample.free < record.least_free_bytes:
        record.least_free_bytes = sample.free
