"""Streams and events. Outside a graph, all work is done at once, in the order of the Python.

In a graph, streams run in step, one kernel a tick. SGLang counts on that: a side stream's first
kernel may read a tensor that the main stream's last one overwrites, though it is issued later.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any, Self

import torch

from graphgate_cpu.gpu.placement import Selected


class Clocks:
    """How many ticks each stream and event of one capture has come."""

    def __init__(self) -> None:
        self._ticks: dict[Stream | Event, int] = {}

    def of(self, owner: "Stream | Event") -> int:
        """Return a clock. One that is new to this capture comes after all that it has so far."""
        return self._ticks.setdefault(owner, max(self._ticks.values(), default=0))

    def tick(self) -> int:
        """Count a kernel on the current stream, and return when it runs."""
        stream = current_stream()
        self._ticks[stream] = self.of(stream) + 1
        return self._ticks[stream]

    def record(self, event: "Event", stream: "Stream") -> None:
        self._ticks[event] = self.of(stream)

    def wait(self, stream: "Stream", other: "Stream | Event") -> None:
        self._ticks[stream] = max(self._ticks.get(stream, 0), self.of(other))


class _State(threading.local):
    def __init__(self) -> None:
        self.selected: list[Stream] = [DEFAULT]  # the last is the current one
        self.clocks: Clocks | None = None  # during a capture


class _Handle:
    """What streams and events share. No work is ever outstanding."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self.cuda_stream = id(self)
        self.cuda_event = id(self)
        self.stream_id = id(self)

    @property
    def device(self) -> torch.device:
        return Selected.gpu

    def synchronize(self) -> None:
        """Do nothing, as there is nothing to wait for."""

    def query(self) -> bool:
        return True


class Event(_Handle):
    def record(self, stream: "Stream | None" = None) -> None:
        if _STATE.clocks:
            _STATE.clocks.record(self, stream or current_stream())

    def wait(self, stream: "Stream | None" = None) -> None:
        (stream or current_stream()).wait_event(self)

    def elapsed_time(self, _end: "Event") -> float:
        return 1.0


class Stream(_Handle):
    priority = 0

    def wait_event(self, event: "Event | Stream") -> None:
        if _STATE.clocks:
            _STATE.clocks.wait(self, event)

    def wait_stream(self, stream: "Stream") -> None:
        self.wait_event(stream)

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def __enter__(self) -> Self:
        _STATE.selected.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _STATE.selected.pop()


class StreamContext:
    """Selects a stream while it is entered. With None, it keeps the current one."""

    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream

    def __enter__(self) -> None:
        _STATE.selected.append(self.stream or current_stream())

    def __exit__(self, *_: object) -> None:
        _STATE.selected.pop()


DEFAULT = Stream()
_STATE = _State()


def current_stream(device: Any = None) -> Stream:
    return _STATE.selected[-1]


def set_stream(stream: Stream) -> None:
    _STATE.selected[-1] = stream


@contextlib.contextmanager
def timed_by(clocks: Clocks) -> Iterator[None]:
    """Keep these clocks while a capture is under way."""
    _STATE.clocks = clocks
    try:
        yield
    finally:
        _STATE.clocks = None
