"""A sign of life on stderr when a command has been silent, and then ever more seldom."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

_SILENCE_SECONDS = 10  # before the first sign
_LONGEST_SECONDS = 300  # between two signs


class Heartbeat:
    """Keeps what the command is doing, and when it last printed anything."""

    def __init__(self) -> None:
        self.doing = "reading the input"
        self.is_off = False  # as with --quiet, which silences all progress
        self.is_shown = False  # on a terminal, a live display says it
        self.heard()

    def heard(self) -> None:
        """Start the wait anew, as the command has just printed something."""
        self._last = time.monotonic()
        self._patience = _SILENCE_SECONDS

    @contextlib.contextmanager
    def beating(self, say: Callable[[str], None]) -> Iterator[None]:
        """Have a thread `say` what the command is doing, whenever the block is long silent."""
        ended = threading.Event()
        started = time.monotonic()

        def beat() -> None:
            while not ended.wait(_SILENCE_SECONDS / 10):
                patience = self._patience
                now = time.monotonic()
                if not (self.is_off or self.is_shown) and now - self._last >= patience:
                    say(f"... {now - started:.0f} s, {self.doing}")
                    self._last = now
                    self._patience = min(3 * patience, _LONGEST_SECONDS)

        self.heard()
        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()


HEARTBEAT = Heartbeat()
