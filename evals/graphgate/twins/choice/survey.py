"""What the records of reach and SGLang's registry say of each changed file. It is read once."""

from dataclasses import dataclass

from graphgate.change import compare
from graphgate.change.difference import Difference
from graphgate.change.lines import Change
from graphgate.change.reach.forecast import Forecast, forecasts
from graphgate.change.reach.index import ReachIndex
from graphgate.change.reach.record import Candidates
from graphgate.change.source import Source, source_if_sound
from graphgate.change.statements import Statement
from graphgate.twins import architectures
from graphgate.twins.twin import Twin


@dataclass(frozen=True)
class FileSurvey:
    """One changed file."""

    name: str
    statements: dict[int, Statement]  # on its changed lines
    written: dict[Statement, Forecast]  # those same statements
    removed: dict[Statement, Forecast]  # the old file's, which were edited or taken out
    conditions: dict[Statement, Candidates]  # all of the old file's, with who runs each one's block
    served: list[Twin]  # of the models that this file hands to SGLang's registry
    related: list[Twin]  # those, or else the twins of the models that use it

    @property
    def touched(self) -> dict[Statement, Forecast]:
        """The statements that the change wrote, and then those that it took out."""
        return self.written | self.removed

    def statements_on(self, lines: list[int]) -> list[Statement]:
        """Return the statement on each of these changed lines."""
        statements = []
        for line in lines:
            if line in self.statements:  # a file that was emptied has none
                statements.append(self.statements[line])
        return statements


def of_change(change: Change, difference: Difference, reach: ReachIndex) -> list[FileSurvey]:
    """Survey each file that has changed lines."""
    surveys = []
    for name, file in change.files.items():
        surveys.append(_of_file(name, list(file.lines), difference, reach))
    return surveys


def _of_file(name: str, lines: list[int], difference: Difference, reach: ReachIndex) -> FileSurvey:
    file = difference.files[name]
    new = Source(file.after or b"")
    old = source_if_sound(file.before)
    written = new.statements_on(lines)
    removed = old.statements_on(compare.removed_lines(file))
    old_forecasts = forecasts(reach, name, old)
    return FileSurvey(
        name=name,
        statements=written,
        written=_only(forecasts(reach, name, new, set(lines)), written),
        removed=_only(old_forecasts, removed),
        conditions=_conditions(old_forecasts),
        served=_twins(architectures.served_by(difference.new_package / name)),
        related=_twins(architectures.touched_by(difference.new_package, name)),
    )


def _conditions(by_statement: dict[Statement, Forecast]) -> dict[Statement, Candidates]:
    """Return each `if` and `elif`, with the variants that run its block."""
    conditions = {}
    for statement in by_statement:
        if statement.words[0] in ("if", "elif") and statement.body:
            conditions[statement] = by_statement[statement.body[0]].likely
    return conditions


def _only(
    by_statement: dict[Statement, Forecast], by_line: dict[int, Statement]
) -> dict[Statement, Forecast]:
    """Keep the forecasts of the statements on some lines."""
    return {statement: by_statement[statement] for statement in by_line.values()}


def _twins(model_types: list[str]) -> list[Twin]:
    return [Twin.of_type(model_type) for model_type in model_types]
