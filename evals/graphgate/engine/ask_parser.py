"""Runs in a process of its own, as importing SGLang takes 20 s and 800 MB.

Reads lists of command-line words as JSON, and writes the parser's flags and its verdict on each.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import NoReturn


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def _describe(action: argparse.Action) -> dict[str, object]:
    """`type` is null where only the real parser can judge a value."""
    plain = type(action).__module__ == "argparse"
    kind = {None: "str", str: "str", int: "int", float: "float"}.get(action.type)  # type: ignore[arg-type]
    return {
        "names": action.option_strings,
        "type": kind if plain else None,
        "nargs": action.nargs,
        "choices": [str(choice) for choice in action.choices or ()],
    }


def _refusal(parser: _Parser, words: list[str]) -> str | None:
    try:
        parser.parse_args(["--model-path", "unused", *words])
    except (ValueError, TypeError, AssertionError) as error:
        return str(error)
    return None


def main() -> None:
    from sglang.srt.server_args import ServerArgs

    parser = _Parser()
    ServerArgs.add_cli_args(parser)
    answer = {
        "options": [_describe(action) for action in parser._actions],
        "refusals": [_refusal(parser, words) for words in json.load(sys.stdin)],
    }
    Path(sys.argv[1]).write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
