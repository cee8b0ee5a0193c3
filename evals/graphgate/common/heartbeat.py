"""A sign of life on stderr, whenever a command has been silent for a few seconds."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

_SILENCE_SECONDS = 5


class Heartbeat:
    def __init__(self) -> None:
        self.doing = "reading the input"
        self.is_off = False  # as with --quiet, which silences all progress
        self._last = time.monotonic()

    def heard(self) -> None:
        self._last = time.monotonic()

    @contextlib.contextmanager
    def beating(self, say: Callable[[str], None]) -> Iterator[None]:
        ended, started = threading.Event(), time.monotonic()

        def beat() -> None:
            while not ended.wait(_SILENCE_SECONDS / 10):
                if not self.is_off and time.monotonic() - self._last >= _SILENCE_SECONDS:
                    say(f"... {time.monotonic() - started:.0f} s, {self.doing}")

        self.heard()
        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()


HEARTBEAT = Heartbeat()
