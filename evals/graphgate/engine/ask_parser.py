"""Runs in a process of its own, as importing SGLang takes 20 s and 800 MB.

Reads lists of command-line words as JSON, and writes the parser's flags and its verdict on each.
It also names the files of SGLang that this took, as an edit to any other changes nothing here.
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
    answer: dict[str, object] = {
        "options": [_describe(action) for action in parser._actions],
        "refusals": [_refusal(parser, words) for words in json.load(sys.stdin)],
    }
    package = Path(sys.modules["sglang"].__path__[0])
    paths = (Path(vars(one).get("__file__") or "") for one in list(sys.modules.values()))
    # The files at the top hold the version, which differs between copies of the same code.
    inside = (path for path in paths if path.parent.parent.is_relative_to(package))
    answer["sources"] = [str(path.relative_to(package)) for path in inside]
    Path(sys.argv[1]).write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
