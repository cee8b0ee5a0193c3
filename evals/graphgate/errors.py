"""The one exception tree, and the problems that bad input is reported as."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# What ran short, by the server's own account. The two need opposite cures.
Shortage = Literal["device memory", "room for the KV pool"]


@dataclass(frozen=True)
class Place:
    """Where something was written."""

    file: Path
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else str(self.file)


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with the input, and what to do about it."""

    message: str
    place: Place | None = None
    fix: str | None = None

    def __str__(self) -> str:
        text = self.message
        if self.place:
            text = f"{self.place}: {text}"
        if self.fix:
            text += f"\n  fix: {self.fix}"
        return text


@dataclass(frozen=True, kw_only=True)
class CrashOnImport(Problem):
    """A build of SGLang raises as it is imported, at this line of a file in its package."""

    file: str
    line: int
    cause: str


@dataclass(frozen=True)
class Misfit:
    """A part of SGLang that the CPU server stands in for, and does not find as it knows it."""

    name: str  # of a function or a variable, or `Class.method`
    file: str  # where it should be, in SGLang's package
    # It is not there; it is, with other parameters or code; or the CPU server can't run it.
    how: Literal["moved", "changed", "needs_a_gpu"]
    detail: str = ""  # what has changed, as a clause


class GraphgateError(Exception):
    """The base of every error that graphgate raises on purpose."""

    is_crash = False  # SGLang's own code is at fault, and not the machine, the input or graphgate


class InputError(GraphgateError):
    """Bad input. Nothing was launched."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))


class BadValueError(ValueError):
    """One value that can't be read, and how to write it."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


class ServerError(GraphgateError):
    """The server did not start, died, or stopped making progress."""

    def __init__(self, message: str, shortage: Shortage | None = None) -> None:
        super().__init__(message)
        self.shortage = shortage
        self.process: str | None = None  # the one that failed, unless that has server.log
        self.misfit: Misfit | None = None  # if that is why a CPU server could not go on


class StalledError(ServerError):
    """The server is alive, but generates nothing."""


class RequestError(GraphgateError):
    """One request got no usable reply."""

    def __init__(
        self, message: str, status: int | None = None, shortage: Shortage | None = None
    ) -> None:
        super().__init__(message)
        self.shortage = shortage
        self.status = status
        self.retries = 0

    @property
    def refusal(self) -> int | None:
        """Return the status, if it says that asking again would not help."""
        if self.status is None or self.status in (408, 429):
            return None
        return self.status if 400 <= self.status < 500 else None


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a fix for a misspelt name: the very near ones, or else all, if they are few."""
    names = sorted(known)
    close = difflib.get_close_matches(word, names, n=3, cutoff=0.81)
    if not close:
        close = [name for name in names if _is_a_slip(word.lower(), name.lower())][:3]
    if close:
        return f"did you mean {' or '.join(close)}?"
    if 0 < len(names) <= 40:
        return f"use one of: {', '.join(names)}"
    return "check the spelling"


def _is_a_slip(word: str, name: str) -> bool:
    """Say whether a word is the name with letters in other places, or without its end."""
    return sorted(word) == sorted(name) or (len(word) > 2 and name.startswith(word))
