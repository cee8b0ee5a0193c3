"""The command line. Each command imports what it needs when it runs, so that all start quickly."""

import gc
import io
import sys
import traceback
from importlib import metadata
from typing import Annotated, NoReturn

import typer

from graphgate.cli import (
    analysis,
    help,
    options,
    presets,
    pull_requests,
    running,
    searching,
    starting,
)
from graphgate.cli.options import BAD_INPUT, NO_VERDICT
from graphgate.common import secrets
from graphgate.common.heartbeat import HEARTBEAT
from graphgate.errors import GraphgateError, InputError

app = typer.Typer(
    help="Does this SGLang configuration still give the right answers, on images too?\n\n"
    "To check your change to SGLang: graphgate run --against main\n\n"
    "To gate a model: graphgate init MODEL\n\n"
    "Exit codes: 0 pass, 1 fail, 2 bad input, 3 no verdict.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(is_asked: bool) -> None:
    if is_asked:
        print(f"graphgate {metadata.version('graphgate')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _add_commands() -> None:
    """Add each command to its panel, in the order in which `--help` shows them."""
    panels = {
        help.EVERYDAY: (running.run, running.check, starting.init),
        help.CAUSE: (searching.bisect, searching.isolate),
        help.RESULTS: (analysis.report, analysis.compare, analysis.history, analysis.memory),
        help.SET_UP: (running.plan, running.record, running.calibrate, pull_requests.rerun_test),
    }
    for panel, commands in panels.items():
        for command in commands:
            app.command(rich_help_panel=panel)(command)
    app.command("list", rich_help_panel=help.SET_UP)(starting.list_names)
    app.command(rich_help_panel=help.SET_UP)(starting.schema)
    app.add_typer(presets.app, name="preset", rich_help_panel=help.SET_UP)


_add_commands()


def main() -> NoReturn:
    """Run the command line. An error never exits with 1, as that means wrong answers."""
    gc.set_threshold(50_000)  # imports and records make many objects, and little garbage
    secrets.learn_environment()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a model's text, in an ASCII locale
    try:
        options.refuse_other_tools(sys.argv[1:])
        with HEARTBEAT.beating(_sign_of_life):
            command = typer.main.get_command(app)
            help.tidy(command)
            command(prog_name="graphgate")
    except InputError as error:
        _quit("\n".join(f"error: {problem}" for problem in error.problems), BAD_INPUT)
    except (GraphgateError, OSError) as error:
        _quit(f"error: {error}", NO_VERDICT)
    except Exception:
        _quit(f"{traceback.format_exc()}error: this is a bug in graphgate", NO_VERDICT)
    sys.exit(0)


def _sign_of_life(text: str) -> None:
    from graphgate.reports import terminal

    terminal.line(text, stderr=True)


def _quit(message: str, code: int) -> NoReturn:
    from graphgate.reports import terminal

    terminal.line(message, stderr=True)
    sys.exit(code)
