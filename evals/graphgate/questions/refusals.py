"""Rows that can't be asked as they were meant, and one problem for each cause."""

from collections import defaultdict

from graphgate.errors import Place, Problem


class RowError(ValueError):
    """A row can't be asked as it was meant.

    `cause` has `{}` for each value, so that the rows with one cause can be counted.
    """

    def __init__(self, cause: str, *values: object, fix: str | None = None) -> None:
        super().__init__(cause.format(*(str(value)[:200] for value in values)))
        self.cause = cause
        self.values = values
        self.fix = fix

    def of(self, column: str) -> "RowError":
        """Return this error as one about a column: "is missing" becomes "`image_1` is missing"."""
        return RowError("`{}` " + self.cause, column, *self.values, fix=self.fix)


class Refusals:
    """Counts the refused rows by cause, and keeps the first row's message, place and fix."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[str, Place, str | None]] = {}
        self._counts = defaultdict[str, int](int)

    def add(self, error: RowError, place: Place) -> None:
        subject = "this question's" if error.cause.startswith("`") else "this question"
        self._first.setdefault(error.cause, (f"{subject} {error}", place, error.fix))
        self._counts[error.cause] += 1

    def problems(self) -> list[Problem]:
        """Return one problem for each cause, placed at the first row that has it."""
        problems = []
        for cause, (message, place, fix) in self._first.items():
            if self._counts[cause] > 1:
                message += f" ({self._counts[cause]} rows have this problem; this is the first)"
            problems.append(Problem(message, place, fix))
        return problems
