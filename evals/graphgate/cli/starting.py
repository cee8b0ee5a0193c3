"""`graphgate init`."""

import os
from typing import Annotated

from typer import Option

from graphgate.errors import InputError, Problem


def init(
    ci: Annotated[bool, Option("--ci", help="Set up /rerun-test in this repository.")] = False,
) -> None:
    """Write a first set of files. A file that exists is never overwritten."""
    from graphgate import starters
    from graphgate.reports import terminal
    from graphgate.starters import ci as for_ci

    if not ci:
        raise InputError(Problem("say what to set up", fix="give --ci"))
    written = starters.write_new(for_ci.files())
    for path, is_new in written.items():
        terminal.line(f"{'wrote' if is_new else 'kept, as it exists:'} {os.path.relpath(path)}")
    _, runners, install, test = (os.path.relpath(path) for path in written)
    if (source := for_ci.requirement()).startswith("/") or "file:" in source:
        advice = "Change that to a place that the runners can reach."
        terminal.line(f"\n{install} gets graphgate from {source}. {advice}", "warn")
    terminal.line(f"\nNext: check the runner labels in {runners}, and merge these files.")
    terminal.line(f"Then comment on a pull request: /rerun-test {os.path.basename(test)}")  # noqa: PTH119
