"""The programs of a launch that run together, in step, and the values that they have computed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from graphgate_cpu.interpreter.errors import UnsupportedError
from graphgate_cpu.interpreter.memory import Memory
from graphgate_cpu.interpreter.numbers import Array

SECONDS = 60.0  # of CPU time for one launch, which then counts as stuck
AXES = ("x", "y", "z")  # the names of the values that hold each program's place in the grid


@dataclass(frozen=True)
class Run:
    """What all programs of one launch share."""

    grid: tuple[int, ...]
    memory: Memory = field(default_factory=Memory)
    started: float = field(default_factory=time.thread_time)

    def check_time(self) -> None:
        if time.thread_time() - self.started > SECONDS:
            raise UnsupportedError(f"One launch has run for {SECONDS:.0f} s, and may never end")


class Programs(dict[str, Array]):
    """Holds each value by its name in the IR. One that it lacks comes from the wider group."""

    def __init__(
        self, run: Run, count: int, wider: "Programs | None" = None, members: Array | None = None
    ) -> None:
        self.run = run
        self.count = count
        self._wider = wider
        self._members = members

    def __missing__(self, name: str) -> Array:
        if self._wider is None:
            raise KeyError(name)
        value = self._wider[name]
        if self._members is not None:
            value = of_members(value, self._members)
        self[name] = value
        return value

    def only(self, members: Array) -> "Programs":
        """Return those with these numbers, as a group of their own."""
        return Programs(self.run, len(members), self, members)

    def inner(self) -> "Programs":
        """Return the same programs, with room for the names of a function that they call."""
        return Programs(self.run, self.count, self)


Step = Callable[[Programs], None]
Body = Callable[[Programs, Sequence[Array]], list[Array]]  # a region, from arguments to results


def of_members(value: Array, members: Array) -> Array:
    return value if len(value) == 1 else value[members]


def merged(count: int, parts: list[tuple[Array, list[Array]]]) -> list[Array]:
    """Put together the results of groups that went different ways, given with their members."""
    if len(parts) == 1:
        return parts[0][1]
    results = []
    for pieces in zip(*(values for _, values in parts), strict=True):
        shape = np.broadcast_shapes(*(piece.shape[1:] for piece in pieces))
        whole = np.empty((count, *shape), pieces[0].dtype)
        for (members, _), piece in zip(parts, pieces, strict=True):
            whole[members] = piece
        results.append(whole)
    return results


def branch(
    programs: Programs,
    condition: Array,
    if_true: Callable[[Programs], list[Array]],
    if_false: Callable[[Programs], list[Array]],
) -> list[Array]:
    """Let each program take its own side of a branch, and return their results."""
    taking = np.count_nonzero(condition)
    if taking == len(condition):
        return if_true(programs)
    if not taking:
        return if_false(programs)
    parts = []
    for side, chosen in ((if_true, condition), (if_false, ~condition)):
        members = np.flatnonzero(chosen)
        parts.append((members, side(programs.only(members))))
    return merged(programs.count, parts)


class Loop:
    """Keeps track of the programs that are still in a loop, and of what the others left with."""

    def __init__(self, programs: Programs) -> None:
        self.programs = programs
        self._all = programs
        self._members = np.arange(programs.count)
        self._left: list[tuple[Array, list[Array]]] = []

    def go_on(self, condition: Array, carried: list[Array]) -> list[Array] | None:
        """Drop the programs whose condition is false. Return what the rest carry, if any stay."""
        self.programs.run.check_time()
        staying = np.count_nonzero(condition)
        if staying == len(condition):
            return carried
        if not staying:
            self._left.append((self._members, carried))
            return None
        leaving = ~condition
        self._left.append((self._members[leaving], [of_members(x, leaving) for x in carried]))
        self._members = self._members[condition]
        self.programs = self._all.only(self._members)
        return [of_members(value, condition) for value in carried]

    def results(self) -> list[Array]:
        return merged(self._all.count, self._left)
