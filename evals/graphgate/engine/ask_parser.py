"""Asks SGLang's argument parser which flags it has, and which command lines it refuses.

This script runs in a process of its own, as importing SGLang takes 20 s and 800 MB. It reads a JSON
list of command lines from stdin, each a list of words. To the file that its argument names it
writes a JSON object:

- `options`: the parser's flags.
- `refusals`: the parser's error for each command line, or null if it accepts the line.
- `sources`: the files of SGLang that were imported. An edit to any other changes nothing here, so
  the answer can be cached by these.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import NoReturn

_TYPE_NAMES: dict[object, str] = {None: "str", str: "str", int: "int", float: "float"}


class _Parser(argparse.ArgumentParser):
    """A parser that raises ValueError where argparse would end the process."""

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def _describe(action: argparse.Action) -> dict[str, object]:
    """Describe one flag. Its `type` is null where only the real parser can judge a value."""
    type_name = None
    is_standard_action = type(action).__module__ == "argparse"
    if is_standard_action:
        type_name = _TYPE_NAMES.get(action.type)
    return {
        "names": action.option_strings,
        "type": type_name,
        "nargs": action.nargs,
        "choices": [str(choice) for choice in action.choices or ()],
    }


def _refusal(parser: _Parser, words: list[str]) -> str | None:
    """Return the parser's error for a command line, or None if it accepts the line."""
    try:
        parser.parse_args(["--model-path", "unused", *words])
    except (ValueError, TypeError, AssertionError) as error:
        return str(error)
    return None


def _imported_sources() -> list[str]:
    """Name the files in SGLang's subfolders that have been imported so far.

    The files directly in `sglang/` are left out. They hold the version, which differs between
    copies of the same code.
    """
    package = Path(sys.modules["sglang"].__path__[0])
    sources = []
    for module in list(sys.modules.values()):
        path = Path(vars(module).get("__file__") or "")
        is_in_subfolder = path.parent.parent.is_relative_to(package)
        if is_in_subfolder:
            sources.append(str(path.relative_to(package)))
    return sources


def main() -> None:
    """Build SGLang's parser, try each command line on it, and write the answer."""
    from sglang.srt.server_args import ServerArgs

    parser = _Parser()
    ServerArgs.add_cli_args(parser)
    answer = {
        "options": [_describe(action) for action in parser._actions],
        "refusals": [_refusal(parser, words) for words in json.load(sys.stdin)],
        "sources": _imported_sources(),  # last, as parsing may import more
    }
    Path(sys.argv[1]).write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
