"""Keeps secrets out of everything that is stored or printed.

Values are learned from the names that they are given under, then hidden wherever they turn up.
"""

import contextlib
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "***"
_NAME = re.compile(
    r"(?<!eos.)(?<!bos.)(?<!pad.)(token|key)$|(api|auth|access).?(token|key)s$"
    r"|secret|passw(or)?d|credentials?$|authorization|cookies?$",
    re.IGNORECASE,
)
_IN_URL = re.compile(r"://(?:[^/\s:@]*:)?([^/\s]+)@")
# It only looks ahead at a value, in which the next may begin, as in `A=b,HF_TOKEN=c`.
_ASSIGNMENT = re.compile(r"""([\w-]+)=["']?(?=([^&\s"']+))|(--[\w-]+) +["']?(?=([^\s"']+))""")
_HEADER = re.compile(r"([\w-]+): *(.+)")
_SCHEME = re.compile(r"^(Bearer|Basic|Token) +", re.IGNORECASE)
_SHORTEST = 4  # hiding every "1" in a log would ruin it

_known: set[str] = set()


def is_secret(name: str, value: str) -> bool:
    """A switch is none, even if it is called SOMETHING_PER_TOKEN."""
    return bool(_NAME.search(name)) and value.lower() not in ("0", "1", "true", "false")


def _with_flags(words: Iterable[Any], name: str) -> Iterator[tuple[str, Any]]:
    """Each word of a list or a command, with the flag that it is a value of, or else `name`."""
    flag = name
    for word in words:
        is_flag = isinstance(word, str) and re.match(r"--\w|-H$", word)
        yield name if is_flag else flag, word
        if is_flag:
            flag = name if "=" in word else word


def learn(value: Any, name: str = "") -> None:
    """Remember the secrets in a flag's or variable's value, a mapping of them, or a command."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            learn(item, str(key))
    elif isinstance(value, list | tuple):
        for flag, item in _with_flags(value, name):
            learn(item, flag)
    elif isinstance(value, str):
        if value.lstrip().startswith(("{", "[")):
            with contextlib.suppress(ValueError, RecursionError):
                learn(json.loads(value))
        named = [(name, value)]
        if "header" in name.lower() or name == "-H" or value.startswith("--header"):
            named += _HEADER.findall(value)
        for key, assigned, flag, given in _ASSIGNMENT.findall(value):
            named.append((key or flag, assigned or given))
        for key, given in named:
            if is_secret(key, given):
                add([given, *map(str.strip, _SCHEME.sub("", given).split(","))])
        add(_IN_URL.findall(value))


def learn_environment() -> None:
    """The server inherits these. Short values there are switches, not keys."""
    learn({name: value.strip() for name, value in os.environ.items() if len(value) >= 8})


def add(values: Iterable[str]) -> None:
    for value in values:
        if len(value) >= _SHORTEST:
            escaped = json.dumps(value)[1:-1], repr(value)[1:-1], shlex.quote(value).strip("'")
            _known.update((value, quote(value, safe=""), unquote(value), *escaped))


def known() -> list[str]:
    return sorted(_known, key=len, reverse=True)


def hide(text: str) -> str:
    for secret in known():
        text = text.replace(secret, HIDDEN)
    return text


def hide_in(value: Any, name: str = "") -> Any:
    """A copy of nested values with the secrets hidden, however short they are."""
    if isinstance(value, Mapping):
        return {key: hide_in(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [hide_in(item, flag) for flag, item in _with_flags(value, name)]
    if isinstance(value, str):
        return HIDDEN if is_secret(name, value) else hide(value)
    return value
