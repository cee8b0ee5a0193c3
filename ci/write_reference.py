"""Writes the pages of the manual that come from the code: `python ci/write_reference.py`."""

import json
import re
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel

from graphgate import cli
from graphgate.suite import schema

FOLDER = Path(__file__).parents[1] / "docs/reference"
NOTICE = "<!-- Written by ci/write_reference.py. Edit the code, and run that. -->"
# Each section of keys.md: its title, its keys, and those of them that another section has.
SECTIONS: list[tuple[str, type[BaseModel], type[BaseModel] | None]] = [
    ("A suite", schema.SuiteSpec, None),
    ("`server`", schema.ServerSpec, None),
    ("Each of `variants`", schema.VariantSpec, None),
    ("`expect`", schema.Expect, None),
    ("Each of `roles`", schema.RoleSpec, None),
    ("Each of `evals`, which also takes a preset's keys", schema.EvalSpec, schema.Sampling),
    ("A preset", schema.PresetSpec, None),
    ("Each of `known_gaps`", schema.KnownGap, None),
    ("`traffic`", schema.Traffic, None),
    ("`largest_image`", schema.LargestImage, None),
    ("`long_prompts`", schema.LongPrompts, None),
]


def row(*cells: str) -> str:
    plain = (" ".join(cell.replace("|", "\\|").split()) for cell in cells)
    return f"| {' | '.join(plain)} |"


def keys() -> list[str]:
    lines = [
        "# Keys of a suite",
        "",
        "[Suites and presets](suites.md) explains how they work together.",
    ]
    lines += ["A suite or a preset also takes `extends`, which names another to start from."]
    for title, model, but in SECTIONS:
        lines += ["", f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        for name, field in sorted(model.model_fields.items()):
            if but and name in but.model_fields:
                continue
            default = "required" if field.is_required() else ""
            if field.default and isinstance(field.default, str | float | int | list):
                default = f"`{json.dumps(field.default)}`".replace('"', "")
            lines.append(row(f"`{name}`", default, field.description or ""))
    return lines


def command(name: str, own: Any) -> list[str]:
    if hasattr(own, "commands"):
        return [
            line for key in own.commands for line in command(f"{name} {key}", own.commands[key])
        ]
    arguments, rows = [], []
    for one in own.params:
        if one.param_type_name == "argument":
            word = str(one.metavar or one.name).upper()
            arguments.append(word if one.required else f"[{word}]")
            written = word
        else:
            written = f"{', '.join(one.opts)} {one.metavar or ''}".strip()
        default = f" By default, {one.default}." if one.default else ""
        rows += [row(f"`{written}`", (one.help or "") + default)] if one.help else []
    about = re.sub(r"\n +", "\n", own.help).partition("\n\n")[0]
    table = ["", "| Option | Meaning |", "|---|---|", *rows] if rows else []
    return ["", f"## `{' '.join([name, *arguments])}`", "", about, *table]


def pages() -> dict[Path, str]:
    cli.help.tidy(top := typer.main.get_command(cli.app))
    commands = [
        "# Commands",
        "",
        "[Running](running.md) says how a run works.",
        *command("graphgate", top),
    ]
    written = {FOLDER / "keys.md": keys(), FOLDER / "commands.md": commands}
    return {path: "\n".join([NOTICE, "", *lines, ""]) for path, lines in written.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
