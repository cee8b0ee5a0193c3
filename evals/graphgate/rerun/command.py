"""The grammar of a pull request's comment, which is that of SGLang's own bot."""

from dataclasses import dataclass

from graphgate.errors import InputError, Problem, suggest

RERUN_TEST, RERUN_GROUP = "/rerun-test", "/rerun-group"
_USAGE = f"write `{RERUN_TEST} [--changed] FILE[::Class[.method]]...` or `{RERUN_GROUP} FOLDER`"


@dataclass(frozen=True)
class Command:
    specs: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    changed: bool = False


def first_line(comment: str) -> str:
    return comment.strip().partition("\n")[0].strip()


def parse(comment: str) -> Command:
    """Only the first line counts."""
    name, *words = first_line(comment).split() or [""]
    if name not in (RERUN_TEST, RERUN_GROUP):
        raise InputError(
            Problem(f"`{name}` is not a command", fix=suggest(name, [RERUN_TEST, RERUN_GROUP]))
        )
    if not words:
        raise InputError(Problem(f"{name} names no test", fix=_USAGE))
    if name == RERUN_GROUP:
        return Command(groups=tuple(words))
    specs = tuple(word for word in words if word not in ("--changed", "-c"))
    for word in specs:
        if word.startswith("-"):
            raise InputError(Problem(f"`{word}` is not an option", fix=_USAGE))
    return Command(specs=specs, changed=len(specs) < len(words))
