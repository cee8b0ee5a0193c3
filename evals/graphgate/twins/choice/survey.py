"""What the records of reach and SGLang's registry say of each changed file. It is read once."""

from dataclasses import dataclass

from graphgate.change import compare
from graphgate.change.difference import Difference
from graphgate.change.lines import Change
from graphgate.change.reach.forecast import Forecast
from graphgate.change.statements import Statement
from graphgate.twins import architectures
from graphgate.twins.choice.codebase import Codebase
from graphgate.twins.twin import Twin


@dataclass(frozen=True)
class FileSurvey:
    """One changed file."""

    name: str
    statements: dict[int, Statement]  # on its changed lines
    written: dict[Statement, Forecast]  # those same statements
    removed: dict[Statement, Forecast]  # the old file's, which were edited or taken out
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


def of_change(
    change: Change, difference: Difference, ours: Codebase, theirs: Codebase
) -> list[FileSurvey]:
    """Survey each file that has changed lines."""
    surveys = []
    for edited in compare.edited_files(difference):
        name = edited.name
        if name not in change.files:
            continue
        file = change.files[name]
        new = ours.file(name)
        old = theirs.file(name)
        written = new.source.statements_on(sorted(file.lines.keys() - set(file.deletions)))
        removed = old.source.statements_on([statement.line for statement in edited.removed])
        survey = FileSurvey(
            name=name,
            statements=written,
            written={statement: new.forecasts[statement] for statement in written.values()},
            removed={statement: old.forecasts[statement] for statement in removed.values()},
            served=_twins(architectures.served_by(difference.new_package / name)),
            related=_twins(architectures.touched_by(difference.new_package, name)),
        )
        surveys.append(survey)
    return surveys


def _twins(model_types: list[str]) -> list[Twin]:
    return [Twin.of_type(model_type) for model_type in model_types]
