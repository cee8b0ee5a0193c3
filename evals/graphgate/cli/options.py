"""The arguments that several commands share."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from graphgate.errors import InputError, Problem

if TYPE_CHECKING:
    from graphgate.plan.request import Request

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
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]

_OUR_FLAGS = {"examples": "--examples N", "evals": "--eval NAME", "benchmark": "--eval NAME"}
_OUR_FLAGS |= {"model": "--model NAME", "args": "--set server.args.FLAG=VALUE"}


def request_of(context: Context, mark: str = "run.json") -> "Request":
    """From the command's parameters of those names. `mark` tells a folder that can be resumed."""
    from graphgate.plan.request import Request, with_folder

    given: dict[str, Any] = {}
    for field in dataclasses.fields(Request):
        value = context.params.get(field.name)
        if value not in (None, ()):
            is_one_name = field.default == () and isinstance(value, str)
            given[field.name] = [value] if is_one_name else value
    return with_folder(Request(**given), mark) if "out" in context.params else Request(**given)


def refuse_other_tools(words: list[str]) -> None:
    """An option of sgl-eval's or lm-evaluation-harness's gets a pointer to ours."""
    if words[:1] != ["run"]:
        return
    from graphgate.suite.hints import our_name
    from graphgate.suite.schema import Sampling

    for flag in (word.partition("=")[0] for word in words if word.startswith("--")):
        key = flag[2:].replace("-", "_")
        if ours := key if key in (*Sampling.model_fields, "concurrency") else our_name(key):
            fix = _OUR_FLAGS.get(ours, f"--set 'evals.*.{ours}=VALUE'")
            raise InputError(Problem(f"there is no option {flag}", fix=f"use {fix}"))
