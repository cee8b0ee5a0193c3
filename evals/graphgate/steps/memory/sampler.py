"""Samples a server's memory while it works: through NVML, or its processes' RSS on a CPU."""

import contextlib
import threading
from collections.abc import Iterator

import psutil

from graphgate.launch import gpus
from graphgate.launch.server import Server
from graphgate.store.result import Headroom

_INTERVAL_SECONDS = 0.01


@contextlib.contextmanager
def sampling(record: Headroom, server: Server) -> Iterator[None]:
    """Keeps the peak and the least free memory in the record, if they can be read from here."""
    devices = server.devices
    if not (server.tree and (devices or server.info.on_cpu)):
        yield
        return
    processes, stop = server.processes(), threading.Event()

    def sample() -> None:
        if devices:
            ours = [gpu for gpu in gpus.visible(server.env) if gpu.index in devices]
            if not (fullest := min(ours, key=lambda gpu: gpu.free, default=None)):
                return
            total, used, free = fullest.total, fullest.total - fullest.free, fullest.free
        else:
            system = psutil.virtual_memory()
            total, used, free = system.total, sum(map(_rss, processes)), system.available
        if record.source is None:
            record.source, record.total_bytes = "NVML" if devices else "RSS", total
            record.start_bytes = used
        record.peak_bytes = max(used, record.peak_bytes or 0)
        least = record.least_free_bytes
        record.least_free_bytes = free if least is None else min(free, least)

    def loop() -> None:
        while not stop.wait(_INTERVAL_SECONDS):
            sample()

    sample()
    (thread := threading.Thread(target=loop, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        sample()


def _rss(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0
