"""`graphgate preset`."""

from pathlib import Path
from typing import Annotated

import typer

from graphgate.common import files, project
from graphgate.errors import InputError, Place, Problem
from graphgate.model import files as model_files

app = typer.Typer(help="The sampling that a model's makers recommend.", no_args_is_help=True)


@app.command("list")
def list_presets() -> None:
    """List every preset, and where it comes from."""
    from graphgate.model import presets
    from graphgate.reports import terminal

    terminal.table(["preset", "from"], sorted(presets.available().items()))


@app.command()
def show(model: str) -> None:
    """Show a preset's values, and where each comes from."""
    from graphgate.model import presets
    from graphgate.questions import upstream
    from graphgate.reports import terminal

    preset = presets.load_preset(model)
    given = presets.given(preset.sampling)
    rows = []
    for key, value in (upstream.default_sampling() | given).items():
        origin = preset.origins[key] if key in given else "sgl-eval's default"
        rows.append([key, value, origin])
    terminal.table(["key", "value", "from"], rows)


@app.command()
def add(
    model: Annotated[str, typer.Argument(help="A Hub id or a folder.")],
    to: Annotated[Path | None, typer.Option(help="By default, a file in configs/presets/.")] = None,
) -> None:
    """Write a preset: a copy of its family's, or one from its generation_config.json."""
    from graphgate.model import presets
    from graphgate.reports import terminal

    source = model_files.locate(model, Path())
    config = model_files.needed_json(source, "config.json")
    sampling = model_files.needed_json(source, "generation_config.json")
    if config is None and sampling is None:
        raise InputError(Problem(f"{model} is no model: it has no config.json"))
    path = to or project.own_root() / "configs/presets" / f"{presets.file_name(model)}.yaml"
    if path.exists():
        raise InputError(Problem("already exists", Place(path), "edit it, or delete it first"))
    text = presets.starter(model, sampling)
    files.write_atomic(path, text)
    terminal.line(f"wrote {path}\n\n{text}")
