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
    """Say whether a value under this name is a secret.

    A switch is none, even if it is called SOMETHING_PER_TOKEN.
    """
    return bool(_NAME.search(name)) and value.lower() not in ("0", "1", "true", "false")


def _with_flags(words: Iterable[Any], name: str) -> Iterator[tuple[str, Any]]:
    """Yield each word of a list or a command, after the flag that it is a value of, or `name`."""
    flag = name
    for word in words:
        is_flag = isinstance(word, str) and re.match(r"--\w|-H$", word)
        if not is_flag:
            yield flag, word
            continue
        yield name, word
        flag = name if "=" in word else word  # `--flag=value` has its value already


def learn(value: Any, name: str = "") -> None:
    """Remember the secrets in a flag's or variable's value, a mapping of them, or a command."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            learn(item, str(key))
    elif isinstance(value, list | tuple):
        for flag, item in _with_flags(value, name):
            learn(item, flag)
    elif isinstance(value, str):
        _learn_text(value, name)


def _learn_text(text: str, name: str) -> None:
    """Remember a text if it is a secret, and those in its JSON, headers, assignments and URLs."""
    if text.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            learn(json.loads(text))
    named_values = [(name, text)]
    if "header" in name.lower() or name == "-H" or text.startswith("--header"):
        named_values += _HEADER.findall(text)
    # Each match is either `key=value` or `--flag value`, and its other two groups are empty.
    for key, key_value, flag, flag_value in _ASSIGNMENT.findall(text):
        named_values.append((key or flag, key_value or flag_value))
    for key, value in named_values:
        if is_secret(key, value):
            without_scheme = _SCHEME.sub("", value)
            items = [item.strip() for item in without_scheme.split(",")]
            add([value, *items])
    add(_IN_URL.findall(text))


def learn_environment() -> None:
    """Remember the secrets in the environment, which the server inherits.

    Short values there are switches, not keys.
    """
    learn({name: value.strip() for name, value in os.environ.items() if len(value) >= 8})


def add(values: Iterable[str]) -> None:
    """Remember these secrets, also as a URL, JSON, Python and a shell would spell them."""
    for value in values:
        if len(value) < _SHORTEST:
            continue
        spellings = (
            value,
            quote(value, safe=""),
            unquote(value),
            json.dumps(value)[1:-1],
            repr(value)[1:-1],
            shlex.quote(value).strip("'"),
        )
        _known.update(spellings)


def known() -> list[str]:
    """List the secrets, longest first, so that one which holds another is hidden whole."""
    return sorted(_known, key=len, reverse=True)


def hide(text: str) -> str:
    for secret in known():
        text = text.replace(secret, HIDDEN)
    return text


def hide_in(value: Any, name: str = "") -> Any:
    """Return a copy of nested values with the secrets hidden, however short they are."""
    if isinstance(value, Mapping):
        return {key: hide_in(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [hide_in(item, flag) for flag, item in _with_flags(value, name)]
    if isinstance(value, str):
        if is_secret(name, value):
            return HIDDEN
        return hide(value)
    return value
