"""Live progress on a terminal, and plain lines anywhere else."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars

from graphgate.reports import terminal

_LINE_EVERY_SECONDS = 15


class Progress:
    def __init__(self) -> None:
        self._console = terminal.console(stderr=True)
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TextColumn("{task.fields[accuracy]}"),
            bars.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self.prefix = ""  # for each line, where several runs speak
        self._tasks: dict[str, bars.TaskID] = {}
        self._printed: dict[str, float] = {}

    @contextmanager
    def shown(self) -> Iterator[None]:
        if not self._console.is_terminal:
            yield
            return
        with self._bars:
            yield

    def say(self, text: str) -> None:
        self._console.print(terminal.printable(self.prefix + text), soft_wrap=True)

    def score(self, label: str, correct: int | None, answered: int, planned: int) -> None:
        accuracy = (
            f"{correct / answered:.1%} right so far" if answered and correct is not None else ""
        )
        if self._console.is_terminal:
            if label not in self._tasks:
                self._tasks[label] = self._bars.add_task(label, total=planned, accuracy="")
            self._bars.update(self._tasks[label], completed=answered, accuracy=accuracy)
        elif answered == planned or time.monotonic() >= self._printed.get(label, 0):
            self._printed[label] = time.monotonic() + _LINE_EVERY_SECONDS
            self.say(
                f"{label}: {answered}/{planned} answered" + (f", {accuracy}" if accuracy else "")
            )
