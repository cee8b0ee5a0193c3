"""The arguments and the exit codes that several commands share."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from graphgate.errors import InputError, Problem

if TYPE_CHECKING:
    from graphgate.plan.request import Request

# The exit codes beside 0, a pass, and 1, a fail.
BAD_INPUT = 2
NO_VERDICT = 3

SuiteName = Annotated[str, Argument(metavar="SUITE", help="A YAML file, or a suite's name.")]
Out = Annotated[Path | None, Option(help="The run folder. By default, a new one under runs/.")]
Variants = Annotated[list[str] | None, Option("--variant", help="Only this variant. Repeatable.")]
Evals = Annotated[list[str] | None, Option("--eval", help="Only this eval, or `none`. Repeatable.")]
BaseUrl = Annotated[str | None, Option(help="Use this running server, and launch none.")]
Resume = Annotated[bool, Option("--resume", help="Ask only what the run folder lacks.")]
Reference = Annotated[Path | None, Option(help="A file from `graphgate record`.")]
Engine = Annotated[
    str | None,
    Option(metavar="REF", help="The SGLang to test: a git ref, a folder, or sglang==0.5.22."),
]
Against = Annotated[str | None, Option(metavar="REF", help="The SGLang, or run, to compare with.")]
Repo = Annotated[Path | None, Option(help="The SGLang checkout. By default, the one you are in.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Such as evals.gsm8k.threshold=0.9. Repeatable."),
]
Twin = Annotated[
    bool, Option("--twin", help="Rehearse the suite on a CPU, with a tiny copy of its model.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]

# The option of `run` for each key of a suite that has one.
_OPTION_FOR_KEY = {
    "examples": "--examples N",
    "evals": "--eval NAME",
    "benchmark": "--eval NAME",
    "model": "--model NAME",
    "args": "--set server.args.FLAG=VALUE",
}


def request_of(context: Context, mark: str = "run.json") -> "Request":
    """Make a request from those of a command's parameters that are named like its fields.

    `mark` is the file by which --resume knows a folder of this command's.
    """
    from graphgate.plan.request import Request, with_folder

    given: dict[str, Any] = {}
    for field in dataclasses.fields(Request):
        value = context.params.get(field.name)
        if value in (None, ()):
            continue
        if field.default == () and isinstance(value, str):
            value = [value]  # this command takes only one of what others take several of
        given[field.name] = value
    request = Request(**given)
    return with_folder(request, mark) if "out" in context.params else request


def refuse_other_tools(words: list[str]) -> None:
    """Raise InputError for an option of sgl-eval's or lm-evaluation-harness's, and name ours."""
    if words[:1] != ["run"]:
        return
    from graphgate.suite.hints import our_name
    from graphgate.suite.schema import Sampling

    for word in words:
        if not word.startswith("--"):
            continue
        flag = word.partition("=")[0]
        theirs = flag.removeprefix("--").replace("-", "_")
        is_a_key_of_ours = theirs in Sampling.model_fields or theirs == "concurrency"
        key = theirs if is_a_key_of_ours else our_name(theirs)
        if key:
            option = _OPTION_FOR_KEY.get(key, f"--set 'evals.*.{key}=VALUE'")
            raise InputError(Problem(f"there is no option {flag}", fix=f"use {option}"))
