"""The files that `graphgate init` writes."""

import json
import os
from pathlib import Path

import jinja2

from graphgate.errors import InputError, Place, Problem
from graphgate.reports import terminal

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["quoted"] = json.dumps


def render(name: str, /, **values: object) -> str:
    """Fill in the template `templates/NAME.jinja` with these values."""
    return _TEMPLATES.get_template(f"{name}.jinja").render(values)


def write_new(contents: dict[Path, str]) -> None:
    """Write each file that does not exist yet, and print whether it was written or kept.

    Raises InputError if one can't be written.
    """
    for path, text in contents.items():
        if os.path.lexists(path):
            terminal.line(f"kept, as it exists: {os.path.relpath(path)}")
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise InputError(Problem(f"can't be written: {error.strerror}", Place(path))) from error
        is_script = text.startswith("#!")
        if is_script:
            path.chmod(0o755)
        terminal.line(f"wrote {os.path.relpath(path)}")
