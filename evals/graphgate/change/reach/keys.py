"""Names functions and statements by their words and not by their lines.

So a record still fits a file that was edited, and other releases, as far as their code is the same.
"""

import zlib

from graphgate.change.reach.record import MODULE
from graphgate.change.statements import Statement

_DIGITS = 5  # a key has to be unique only among those of one function, or of one file


def function_name(statement: Statement) -> str:
    """Name the function to which a statement belongs, as `Class.method` or `outer.inner`."""
    names = []
    header = statement.function
    while header:
        if header.is_def or header.is_class:
            names.append(header.name)
        header = header.parent
    return ".".join(reversed(names)) or MODULE


def function_key(name: str) -> str:
    return _hash(name)


def statement_key(statement: Statement) -> str:
    """Key a statement by what precedes it, so that an edit of the statement keeps its key."""
    if statement.before and statement.is_later_clause:
        return _hash("clause of", *_words_of(statement.before))
    if statement.before:
        return _hash("after", *_words_of(statement.before))
    if statement.parent:
        return _hash("first in", *_words_of(statement.parent))
    return _hash("first")


def leads_to(statement: Statement) -> Statement | None:
    """Return the nearest statement of the same function that must run for this one to run.

    None means that there is none but the call of the function, or the file's import.
    """
    if statement.defines:
        return None
    before = statement.before
    while before and (before.defines or before.is_later_clause):  # these need not have run
        before = before.before
    return before or statement.parent


def _words_of(statement: Statement) -> tuple[str, ...]:
    """Return the words that tell a statement from others. A signature may change, so it is left."""
    if statement.is_def or statement.is_class:
        return (statement.name,)
    if statement.is_later_clause and statement.before:  # one `else:` looks like any other
        return statement.before.words + statement.words
    return statement.words


def _hash(*words: str) -> str:
    """Hash some words without their spaces, as releases of Python split an f-string differently."""
    text = "".join("".join(words).split())
    return f"{zlib.crc32(text.encode()):08x}"[:_DIGITS]
