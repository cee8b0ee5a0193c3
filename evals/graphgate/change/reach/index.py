"""Answers which variants run a function, a file or a folder of SGLang.

Each variant of the shipped suites (a `Candidate`) has a record of what it ran on one release, "the
recorded release". A variant uses a file if its record has a call in it. A part of a function is a
run of lines that some caller skipped.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from graphgate.change.reach import keys
from graphgate.change.reach.record import (
    MODULE,
    Candidate,
    Candidates,
    FileReach,
    Skips,
    VariantReach,
)

Groups = frozenset[Candidates]  # each is the set of all the variants that run some piece of code


def is_of_one_model(file: str) -> bool:
    """Say whether a file is in a folder where each is for its own model, however alike they are."""
    return file.startswith(("srt/models/", "srt/multimodal/processors/", "srt/configs/"))


class FunctionPlace(NamedTuple):
    """Where the recorded release has a function."""

    file: str
    name: str


@dataclass(frozen=True)
class FunctionReach:
    """The variants that call one function, each with the parts that it skips."""

    skips: dict[Candidate, Skips]

    @cached_property
    def callers(self) -> Candidates:
        return frozenset(self.skips)

    def skipping(self, key: str) -> Candidates:
        """Return the variants that skip the part which starts at the statement with this key."""
        return frozenset(self._skipping_by_key.get(key, ()))

    @cached_property
    def _skipping_by_key(self) -> dict[str, set[Candidate]]:
        by_key = defaultdict(set)
        for candidate, skips in self.skips.items():
            for skip in skips:
                by_key[skip.key].add(candidate)
        return by_key

    @cached_property
    def groups(self) -> Groups:
        """For each part that some callers skip and others run, the set of those that run it."""
        starts = set()
        for skips in self.skips.values():
            for skip in skips:
                starts.add(skip.first)
        groups = set()
        for line in starts:
            running = self._running(line)
            if running:
                groups.add(running)
        return frozenset(groups)

    def _running(self, line: int) -> Candidates:
        """Return the callers that run this line of the function."""
        running = set()
        for candidate, skips in self.skips.items():
            if not any(skip.first <= line <= skip.last for skip in skips):
                running.add(candidate)
        return frozenset(running)


class ReachIndex:
    """All variants' records, by file."""

    def __init__(self, records: dict[Candidate, VariantReach]) -> None:
        self.candidates = frozenset(records)
        self._used: dict[str, dict[Candidate, FileReach]] = {}
        # The files and folders that at least one variant does not use. Others may use them.
        self._unused: set[str] = set()
        for candidate, record in records.items():
            for name, file in record.files.items():
                if file.calls:
                    self._used.setdefault(name, {})[candidate] = file
                else:
                    self._unused.add(name)

    def users(self, file: str) -> Candidates:
        """Return the variants that use a file."""
        return frozenset(self._used.get(file, ()))

    def files_run_by(self, candidate: Candidate) -> set[str]:
        """Return the files in which a variant calls a function. With no record, there are none."""
        return set(self._files_run.get(candidate, ()))

    @cached_property
    def _files_run(self) -> dict[Candidate, list[str]]:
        by_candidate = defaultdict(list)
        for name, users in self._used.items():
            for candidate, file in users.items():
                if file.calls.keys() != {MODULE}:
                    by_candidate[candidate].append(name)
        return by_candidate

    def knows(self, file: str) -> bool:
        """Say whether the records tell of a file, as used or as unused."""
        return file in self._used or self.is_unused(file)

    def is_unused(self, file: str) -> bool:
        """Say whether the records show that no variant uses a file, or a whole folder above it.

        A file of which they know nothing does not count as unused.
        """
        if file in self._used:
            return False
        if file in self._unused:
            return True
        for parent in PurePosixPath(file).parents:
            folder = f"{parent}/"
            if folder in self._unused and not any(name.startswith(folder) for name in self._used):
                return True
        return False

    def find(self, file: str, name: str) -> FunctionReach | None:
        """Find a function's record, even if the recorded release has it in another file or class.

        None means that it is new to the records.
        """
        key = keys.function_key(name)
        is_defined_here = any(key in reach.defined for reach in self._used.get(file, {}).values())
        if is_defined_here or self.is_unused(file):
            return self._function([FunctionPlace(file, name)])
        if name == MODULE:
            return None
        moved = self._places_of(name)
        if moved:
            return self._function(moved)
        namesakes = self._called_by_last_name.get(_last_name(name), [])
        if len(namesakes) == 1:  # a name such as `forward` says nothing without its class
            return self._function(namesakes)
        return None

    def callers_of(self, name: str) -> Candidates:
        """Return the variants that call a module-level function of this name, in any file."""
        return self._function(self._places_of(name)).callers

    def groups_in_file(self, file: str) -> Groups:
        """For each function of a file, and each part of one, return the variants that run it."""
        groups: set[Candidates] = set()
        for name in self._called_in(file):
            function = self._function([FunctionPlace(file, name)])
            groups.add(function.callers)
            groups.update(function.groups)
        return frozenset(groups)

    def groups_beside(self, file: str) -> Groups:
        """For each file in the same folder, return the variants that use it."""
        folder = file.rpartition("/")[0]
        groups = set()
        for other in self._used:
            if other.rpartition("/")[0] == folder:
                groups.add(self.users(other))
        return frozenset(groups)

    def _function(self, places: list[FunctionPlace]) -> FunctionReach:
        """Merge the records of a function that may be at any of these places.

        If a variant calls it at several, the first one counts.
        """
        skips: dict[Candidate, Skips] = {}
        for place in places:
            for candidate, reach in self._used.get(place.file, {}).items():
                if place.name in reach.calls:
                    skips.setdefault(candidate, reach.calls[place.name])
        return FunctionReach(skips)

    def _places_of(self, name: str) -> list[FunctionPlace]:
        """Return each place where a variant calls a function of just this class and name."""
        namesakes = self._called_by_last_name.get(_last_name(name), [])
        return [place for place in namesakes if place.name == name]

    def _called_in(self, file: str) -> set[str]:
        names: set[str] = set()
        for reach in self._used.get(file, {}).values():
            names.update(reach.calls)
        return names

    @cached_property
    def _called_by_last_name(self) -> dict[str, list[FunctionPlace]]:
        """Every function that a variant calls, by its name without its class."""
        places = defaultdict(list)
        for file in sorted(self._used):
            for name in sorted(self._called_in(file)):
                places[_last_name(name)].append(FunctionPlace(file, name))
        return places


def _last_name(name: str) -> str:
    return name.rpartition(".")[2]
