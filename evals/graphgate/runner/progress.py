"""Live progress on a terminal, and plain lines anywhere else."""

import contextlib
import time
from collections.abc import Iterator

from rich import progress as bars
from rich.console import Console, RenderableType
from rich.spinner import Spinner
from rich.text import Text

from graphgate.common.heartbeat import HEARTBEAT
from graphgate.reports import terminal

_SPINNER = Spinner("line")
_STARTED = time.monotonic()


class _Bars(bars.Progress):
    """Progress bars with a spinner under them, as there is no bar while a server starts."""

    def get_renderables(self) -> Iterator[RenderableType]:
        yield from super().get_renderables()
        doing = f"{time.monotonic() - _STARTED:.0f} s {HEARTBEAT.doing}"
        _SPINNER.update(text=Text(terminal.printable(doing)))
        yield _SPINNER


class Progress:
    """Tells the user what a run is doing, on stderr."""

    def __init__(self, prefix: str = "", beside: "Progress | None" = None) -> None:
        """With `beside`, its bars are shown among those of that one."""
        self.prefix = prefix  # for each line, where several runs speak
        self._tasks: dict[str, bars.TaskID] = {}
        self._console: Console = beside._console if beside else terminal.console(stderr=True)
        self._bars: _Bars = beside._bars if beside else self._new_bars()

    def _new_bars(self) -> _Bars:
        return _Bars(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TextColumn("{task.fields[remark]}"),
            bars.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=HEARTBEAT.is_off or not self._console.is_terminal,
        )

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        """Show the bars for as long as the block runs, if this is a terminal."""
        HEARTBEAT.is_shown = not self._bars.disable
        try:
            with self._bars if HEARTBEAT.is_shown else contextlib.nullcontext():
                yield
        finally:
            HEARTBEAT.is_shown = False

    def say(self, text: str) -> None:
        """Print a line, and let the spinner show its beginning."""
        HEARTBEAT.doing = (self.prefix + text).partition(";")[0][:100]
        if not HEARTBEAT.is_off:
            self._console.print(terminal.printable(self.prefix + text), soft_wrap=True)

    def score(self, label: str, correct: int | None, answered: int, planned: int) -> None:
        """Show how far an eval has come. Off a terminal, only its end gets a line."""
        accuracy = ""
        progress = f"{label}: {answered}/{planned} answered"
        if answered and correct is not None:
            accuracy = f"{correct / answered:.1%} right so far"
            progress += f", {accuracy}"
        HEARTBEAT.doing = self.prefix + progress  # which a log gets whenever it has been silent
        if self._console.is_terminal:
            self._bar(label, answered, planned, accuracy)
        elif answered == planned:
            self.say(progress)

    def begin(self, variant: str, kind: str, name: str, done: int, planned: int) -> None:
        """Show that one of a step's parts begins, such as a probe. With no name, all are done."""
        if self._console.is_terminal:
            HEARTBEAT.doing = f"{self.prefix}{variant}: {kind} {name}" if name else ""
            self._bar(f"{variant} {kind}s", done, planned, name)
        elif name:
            self.say(f"{variant}: {kind} {name}")

    def _bar(self, label: str, done: int, planned: int, remark: str) -> None:
        if label not in self._tasks:
            self._tasks[label] = self._bars.add_task(self.prefix + label, total=planned, remark="")
        self._bars.update(self._tasks[label], completed=done, remark=remark)
