"""The words of a changed statement that say under which settings it matters.

`x // page_size` runs on any server, and does nothing until pages are longer than a token.
"""

import itertools
import re
from collections.abc import Iterator, Mapping

from graphgate.change.statements import Statement

_JSON_KEY = re.compile(r'"(\w+)":')


def names(statement: Statement) -> list[str]:
    """A string counts if it is one name, as a key is. A message does not."""
    return [name for word in statement.words if (name := word.strip("\"'")).isidentifier()]


def around(statement: Statement) -> list[str]:
    """The names in it and in the conditions that lead to it, the nearest first."""
    found, holder = names(statement), _condition_of(statement)
    while holder and holder.function and not holder.defines:
        found += names(holder)
        holder = _condition_of(holder)
    return found


def _condition_of(statement: Statement) -> Statement | None:
    return statement.before if statement.is_later_clause and statement.before else statement.parent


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
