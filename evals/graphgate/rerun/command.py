"""The grammar of a pull request's comment, which is that of SGLang's own bot."""

import re
from dataclasses import dataclass

from graphgate.errors import InputError, Problem, suggest

RERUN_TEST = "/rerun-test"
RERUN_GROUP = "/rerun-group"
AGAINST = "--against-base"
CHANGED = ("--changed", "-c")
_USAGE = (
    f"write `{RERUN_TEST} [--changed] [{AGAINST}] FILE[::Class[.method]]...`"
    f" or `{RERUN_GROUP} FOLDER`"
)


@dataclass(frozen=True)
class Command:
    """What a comment asks to have run."""

    specs: tuple[str, ...] = ()  # each is `FILE[::Class[.method]]`
    groups: tuple[str, ...] = ()  # folders under registered/
    changed: bool = False  # add the tests that the changed files affect
    against_base: bool = False  # compare the head with the merge base


def first_line(comment: str) -> str:
    return comment.strip().partition("\n")[0].strip()


def words_of(comment: str) -> list[str]:
    """Split a comment's first line into words.

    What is copied from a page comes with marks of direction, or is put in backticks.
    """
    return re.sub("[`\u200e\u200f]", "", first_line(comment)).split()


def parse(comment: str) -> Command:
    """Read the command in a comment's first line. Raises InputError if it is not a sound one."""
    name, *words = words_of(comment) or [""]
    if name not in (RERUN_TEST, RERUN_GROUP):
        fix = suggest(name, [RERUN_TEST, RERUN_GROUP])
        raise InputError(Problem(f"`{name}` is not a command", fix=fix))
    against = AGAINST in words
    words = [word for word in words if word != AGAINST]
    if not words:
        raise InputError(Problem(f"{name} names no test", fix=_USAGE))
    if name == RERUN_GROUP:
        return Command(groups=tuple(words), against_base=against)
    specs = tuple(word for word in words if word not in CHANGED)
    for word in specs:
        if word.startswith("-"):
            raise InputError(Problem(f"`{word}` is not an option", fix=_USAGE))
    changed = any(word in CHANGED for word in words)
    return Command(specs=specs, changed=changed, against_base=against)
