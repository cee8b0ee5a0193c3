"""The entry point that the modules behind our workflows share."""

import sys
from collections.abc import Callable, Mapping
from typing import NoReturn

from graphgate.errors import GraphgateError
from graphgate.reports import terminal


def run(steps: Mapping[str, Callable[[], int | None]], usage: str | None) -> NoReturn:
    """Run the step that the command line names, and exit with its code or its error."""
    name = " ".join(sys.argv[1:])
    if name not in steps:
        sys.exit(usage)
    try:
        sys.exit(steps[name]() or 0)
    except GraphgateError as failure:
        sys.exit(terminal.printable(f"error: {failure}"))
