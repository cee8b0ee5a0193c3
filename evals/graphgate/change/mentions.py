"""The words of a changed statement that say under which settings it matters.

`x // page_size` runs on any server, and does nothing until pages are longer than a token.
"""

import itertools
import re
from collections.abc import Iterator, Mapping

from graphgate.change.statements import Statement

_JSON_KEY = re.compile(r'"(\w+)":')


def around(statement: Statement) -> list[str]:
    """The names in it and in the conditions that lead to it, the nearest first."""
    names, holder = list[str](), statement
    while holder.function and not holder.defines:
        names += re.findall(r"[^\W\d]\w*", " ".join(holder.words))
        nearest = holder.before if holder.is_later_clause else holder.parent
        assert nearest, "a function's statements lie under its `def`"
        holder = nearest
    return names


def called(statement: Statement) -> Iterator[str]:
    """The plain functions that it calls. Whose method is meant can't be told from the words."""
    words = ("", *statement.words)
    for (before, name), after in zip(itertools.pairwise(words), words[2:], strict=False):
        if after == "(" and name.isidentifier() and before not in (".", "def"):
            yield name


def stems(flags: Mapping[str, object]) -> Iterator[str]:
    """How SGLang's code spells them: `--pp-size` is the `pp` of `pp_group` and `pp_rank`."""
    for flag, value in flags.items():
        yield flag.removeprefix("enable-").removesuffix("-size").replace("-", "_")
        yield from _JSON_KEY.findall(str(value))


def has_stem(name: str, stem: str) -> bool:
    return f"_{stem}_" in f"_{name.lower()}_"
