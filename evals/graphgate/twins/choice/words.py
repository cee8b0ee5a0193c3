"""The words of a changed statement that say under which settings it matters.

`x // page_size` runs on any server, and does nothing until pages are longer than a token.
"""

import itertools
import re
from collections.abc import Iterator

from graphgate.change.statements import Statement

_JSON_KEY = re.compile(r'"(\w+)":')


def names(statement: Statement) -> list[str]:
    """Return the names in a statement. A string counts if it is one name, as a key is."""
    identifiers = []
    for word in statement.words:
        unquoted = word.strip("\"'")
        if unquoted.isidentifier():
            identifiers.append(unquoted)
    return identifiers


def attributes(statement: Statement) -> list[str]:
    """Return the attributes that a statement reads. Unlike locals, they outlive a function."""
    pairs = itertools.pairwise(statement.words)
    return [word for before, word in pairs if before == "."]


def names_around(statement: Statement) -> list[str]:
    """Return the names in a statement and in the conditions that lead to it, the nearest first."""
    around = names(statement)
    condition = _condition_of(statement)
    while condition and condition.function and not condition.defines:
        around += names(condition)
        condition = _condition_of(condition)
    return around


def _condition_of(statement: Statement) -> Statement | None:
    if statement.is_later_clause and statement.before:
        return statement.before
    return statement.parent


def called(statement: Statement) -> Iterator[str]:
    """Yield the plain functions that it calls. Whose method is meant can't be told from words."""
    words = ("", *statement.words)
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        if after == "(" and word.isidentifier() and before not in (".", "def"):
            yield word


def stems(flag: str, value: object) -> list[str]:
    """Return how SGLang's code spells a flag, and each key of its JSON value.

    `--pp-size` is the `pp` of `pp_group` and `pp_rank`.
    """
    stem = flag.removeprefix("enable-").removesuffix("-size").replace("-", "_")
    return [stem, *_JSON_KEY.findall(str(value))]


def has_stem(name: str, stem: str) -> bool:
    """Say whether a stem is one or more whole words of a name."""
    return f"_{stem}_" in f"_{name.lower()}_"
