"""The table of runners, and whether a registered test asks for one that is in it."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from graphgate.common import project
from graphgate.errors import InputError, Place, Problem, suggest
from graphgate.preflight.registered_files import RegisteredFile
from graphgate.suite import document
from graphgate.suite.schema import Section
from graphgate.suite.validation import validate
from graphgate.suite.values import Count, Name

_TABLE = "ci/runners.yaml"
SETUP_MINUTES = 8  # of a job's limit: for checkout and install before, and the upload after


class RunnerSpec(Section):
    """A kind of CI machine, which a registered test asks for by its key in the table."""

    label: Name
    limit_minutes: Annotated[Count, Field(gt=SETUP_MINUTES)]
    gpus: bool = False


class RunnerTable(Section):
    """The whole of ci/runners.yaml."""

    runners: dict[str, RunnerSpec]


def read_runners(root: Path) -> dict[str, RunnerSpec]:
    """Read the project's table, or else the shipped one. Raises InputError."""
    path = root / _TABLE
    if not path.is_file():
        path = project.SHIPPED / _TABLE
    table, problems = validate(RunnerTable, document.read(path))
    if problems:
        raise InputError(*problems)
    return table.runners


def unknown_runner(test: RegisteredFile, runners: dict[str, RunnerSpec]) -> Problem:
    message = f"asks for the runner `{test.runner}`, which is not in the table, ci/runners.yaml"
    return Problem(message, Place(test.path), suggest(test.runner, runners))
