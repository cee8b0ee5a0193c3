"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

SuiteName = Annotated[
    str, Argument(metavar="SUITE", help="A YAML file, or a shipped suite's name.")
]
Out = Annotated[Path | None, Option(help="The run folder. By default, a new one under runs/.")]
Variants = Annotated[list[str] | None, Option("--variant", help="Only this variant. Repeatable.")]
Evals = Annotated[list[str] | None, Option("--eval", help="Only this eval. Repeatable.")]
BaseUrl = Annotated[str | None, Option(help="Use this running server, and launch none.")]
Resume = Annotated[bool, Option("--resume", help="Ask only what the run folder lacks.")]
Reference = Annotated[Path | None, Option(help="A file from `graphgate record`.")]
Engine = Annotated[
    str | None,
    Option(metavar="REF", help="The SGLang to test: a git ref, a folder, or sglang==0.5.22."),
]
Against = Annotated[
    str | None, Option(metavar="REF", help="The SGLang to hold it against, or a run folder.")
]
Repo = Annotated[Path | None, Option(help="The SGLang checkout. By default, the one you are in.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
