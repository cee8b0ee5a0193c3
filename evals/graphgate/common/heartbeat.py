"""A sign of life on stderr when a command has been silent, and then ever more seldom."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

_SILENCE_SECONDS, _LONGEST_SECONDS = 10, 300


class Heartbeat:
    def __init__(self) -> None:
        self.doing = "reading the input"
        self.is_off = False  # as with --quiet, which silences all progress
        self.is_shown = False  # on a terminal, a live display says it
        self.heard()

    def heard(self) -> None:
        self._last, self._patience = time.monotonic(), _SILENCE_SECONDS

    @contextlib.contextmanager
    def beating(self, say: Callable[[str], None]) -> Iterator[None]:
        ended, started = threading.Event(), time.monotonic()

        def beat() -> None:
            while not ended.wait(_SILENCE_SECONDS / 10):
                patience, now = self._patience, time.monotonic()
                if not (self.is_off or self.is_shown) and now - self._last >= patience:
                    say(f"... {now - started:.0f} s, {self.doing}")
                    self._last, self._patience = now, min(3 * patience, _LONGEST_SECONDS)

        self.heard()
        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()


HEARTBEAT = Heartbeat()
