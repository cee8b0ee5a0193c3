"""The tests that a command has picked so far, and why."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from graphgate.preflight.registered_files import CaseClass


@dataclass
class Pick:
    """What is to run of one class, or of one whole file."""

    why: str  # the first reason that it was picked for
    methods: list[str]  # none means all
    sources: list[str] = field(default_factory=list)  # the changed files of SGLang that it tests


class Picks(dict[CaseClass, Pick]):
    def add(self, cases: Iterable[CaseClass], why: str, methods: Iterable[str] = ()) -> None:
        """Pick these methods of these classes. No methods means all, and all stays all."""
        wanted = list(methods)
        for case in cases:
            pick = self.setdefault(case, Pick(why, wanted))
            if wanted and pick.methods:
                pick.methods = list(dict.fromkeys(pick.methods + wanted))
            else:
                pick.methods = []
