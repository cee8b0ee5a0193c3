"""What preflight has to say."""

from dataclasses import dataclass, field

from graphgate.errors import InputError, Problem


@dataclass
class Remarks:
    """Collects what the checks find, so that the user hears all of it at once."""

    problems: list[Problem] = field(default_factory=list)  # any one of these stops the run
    notes: list[str] = field(default_factory=list)  # worth knowing, but no reason to stop
    unchecked: list[str] = field(default_factory=list)  # what could not be looked at

    def raise_problems(self) -> None:
        """Raise InputError if there is any problem."""
        if self.problems:
            raise InputError(*self.problems)
