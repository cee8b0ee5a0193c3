"""A stream that does its work as late as a GPU may: only when something waits for it.

On a CPU all work is done at once, so code that forgets to wait for a copy would still be right.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

import torch


class LateStream(torch.cpu.Stream):
    """Keeps its work in order, with the events that were recorded between."""

    def __init__(self) -> None:
        self.queue: deque[Callable[[], None]] = deque()
        self._done = 0

    @property
    def submitted(self) -> int:
        return self._done + len(self.queue)

    def run_up_to(self, count: int) -> None:
        while self._done < count:
            self._done += 1
            self.queue.popleft()()

    def synchronize(self) -> None:
        self.run_up_to(self.submitted)


def launch(work: Callable[[], None]) -> None:
    """Put work on the current stream. Any but a late one does it at once."""
    stream = torch.cpu.current_stream()
    if isinstance(stream, LateStream):
        stream.queue.append(work)
    else:
        work()


def record(self: Any, stream: Any = None) -> None:
    """Note in an event how much work lies before it."""
    stream = stream or torch.cpu.current_stream()
    self.place = None
    if isinstance(stream, LateStream):
        self.place = stream, stream.submitted


def reach(self: Any) -> bool:
    """Do the work that lies before an event, and say that it is done."""
    place = getattr(self, "place", None)
    if place:
        stream, count = place
        stream.run_up_to(count)
    return True


def wait(self: Any, stream: Any = None) -> None:
    reach(self)


def wait_event(self: Any, event: Any) -> None:
    reach(event)


def wait_stream(self: Any, stream: Any) -> None:
    if isinstance(stream, LateStream):
        stream.synchronize()
