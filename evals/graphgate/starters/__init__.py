"""The files that `graphgate init` writes."""

from pathlib import Path

import jinja2

from graphgate.errors import InputError, Place, Problem

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(name: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(f"{name}.jinja").render(values)


def write_new(contents: dict[Path, str]) -> dict[Path, bool]:
    """Says of each file whether it was written. One that is there is kept as it is."""
    written = {}
    for path, text in contents.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            if not (path.exists() or path.is_symlink()):
                raise InputError(
                    Problem(f"can't be written: {error.strerror}", Place(path))
                ) from error
            written[path] = False
        else:
            written[path] = True
            if text.startswith("#!"):
                path.chmod(0o755)
    return written
