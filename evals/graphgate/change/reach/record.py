"""What one variant ran: the functions that it called, and the parts of them that it skipped."""

from dataclasses import dataclass, field
from typing import NamedTuple

MODULE = "<module>"  # stands for a file's statements outside its functions, as if they were one


class Candidate(NamedTuple):
    """A variant of a shipped suite, which may be chosen for a change."""

    suite: str
    variant: str

    def __str__(self) -> str:
        return f"{self.suite}/{self.variant}"


Candidates = frozenset[Candidate]


@dataclass(frozen=True)
class Skip:
    """A part of a function that did not run. Its lines are counted from the `def`."""

    first: int
    last: int
    key: str  # of its first statement, by which it is found when the lines have moved


Skips = tuple[Skip, ...]


@dataclass(frozen=True)
class FileReach:
    """What a variant ran of one file. It has no calls if the variant has no use for the file."""

    calls: dict[str, Skips] = field(default_factory=dict)  # by the function's name, as Class.method
    # The keys of all its functions. They tell one that is never called from one that is new.
    defined: frozenset[str] = frozenset()


UNUSED = FileReach()


@dataclass(frozen=True)
class VariantReach:
    """What a variant ran of one release."""

    sglang: str
    files: dict[str, FileReach]  # a name that ends in `/` is a folder, all of which is unused
