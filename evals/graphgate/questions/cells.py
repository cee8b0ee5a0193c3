"""One cell of a data file: an answer, a list of options, an image.

Every function here raises ValueError for a value that could be read in two ways, or in none.
"""

import ast
import base64
import binascii
import contextlib
import io
import re
import string
import tokenize
from decimal import Decimal
from pathlib import Path
from typing import Any

_NUMBER = re.compile(r"([-+]?)\$?((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)")
_LATEX = re.compile(r"\\(?:text\w*|mbox|math\w+|operatorname|begin|end)\s*\{[^{}]*\}|\\[A-Za-z]+")
_WORD = re.compile(r"\b(?!(?:sin|cos|tan|log|exp|sqrt|mod|and)\b)[A-Za-z]{3,}\b(?![\^_(])|\bis\b")
_SUM = re.compile(r"[^A-Za-z=]*\d[^A-Za-z=]*=[^A-Za-z]*\d[^A-Za-z]*")


def plain_number(text: str) -> str | None:
    """`1,000`, `$1000` and `1000.0` are all `1000`. None for anything but one number."""
    if not (found := _NUMBER.fullmatch(text.strip().replace("\u2212", "-"))):
        return None
    digits = f"{Decimal(found[1] + found[2].replace(',', '')):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def math_answer(value: Any) -> str:
    text = str(value).rpartition("####")[2].strip()
    if text.lower() in ("", "nan") or isinstance(value, bool | list | dict):
        raise ValueError("has no answer that could be graded")
    if unit := re.fullmatch(r"(\S+) [A-Za-z]{4,}\.?", text):
        is_scaled = re.search("hundred|thousand|illion|dozen", text.lower())
        text = text if is_scaled else plain_number(unit[1]) or text
    bare = _LATEX.sub(" ", text)
    is_a_sentence = re.search(r"\d", bare) and len(_WORD.findall(bare)) > 1
    is_a_sum = _SUM.fullmatch(text) or re.search(r"\d *= *\$?\d[\d,.]* [A-Za-z]{3}", bare)
    if "\n" in text or is_a_sentence or is_a_sum:
        raise ValueError("has a worked solution with no `#### result` at its end")
    return plain_number(text) or text


def letter(value: Any, options: list[Any] | None = None) -> str:
    """From a letter, or from an index that starts at 0."""
    letters = list(string.ascii_uppercase[: len(options) if options else None])
    if str(value) in map(str, range(len(letters))):
        by_index = letters[int(value)]
        if options and value in options and options[int(value)] != value:
            by_text = letters[options.index(value)]
            raise ValueError(
                f"has the answer `{value}`, which is {by_text} as an option's text and "
                f"{by_index} as an index; give the letter"
            )
        return by_index
    if (found := str(value).strip(" \t\r\n().").upper()) not in letters:
        raise ValueError(f"has the answer `{value}`, which is not a letter from A to {letters[-1]}")
    return found


def as_list(value: Any) -> list[Any] | None:
    """A list, or one as Python, JSON or NumPy prints it. NumPy puts no commas."""
    if isinstance(value, str):
        text, value = value.strip(), None
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = ast.literal_eval(text)
            tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
            strings = [token.string for token in tokens if token.type == tokenize.STRING]
            if isinstance(value, list) and len(strings) > len(flat(value)) == 1:
                value = list(map(ast.literal_eval, strings))
    return list(value) if isinstance(value, list | tuple) else None


def options(value: Any) -> list[Any]:
    if not (found := as_list(value)) or not 0 < len(flat(found)) <= 26:
        raise ValueError("has `options` that are not a list of 1 to 26 entries")
    return found


def flat(items: list[Any]) -> list[Any]:
    found = []
    for item in items:
        found += flat(item) if type(item) is list else [item]
    return found


def texts(value: Any) -> list[str]:
    """One answer or several. An empty one would be part of every reply."""
    listed = as_list(value)
    is_several = listed and (not isinstance(value, str) or all(type(x) is str for x in listed))
    found = [str(item) for item in listed or ()] if is_several or listed == [] else [str(value)]
    if not (found and all(map(str.strip, found))):
        raise ValueError("has an empty answer")
    return found


def image_bytes(value: Any, folder: Path) -> bytes:
    """An image is bytes, a data URL, a path, or the Hub's {bytes, path}, in base64 if need be."""
    if isinstance(value, dict):
        inline = value.get("bytes")
        other = value.get("path") or value.get("url")
        value = f"data:,{inline}" if isinstance(inline, str) else inline or other
    if isinstance(value, bytes):
        return value
    if not value or not isinstance(value, str):
        raise ValueError("is missing")
    if re.match(r"https?://", value):
        raise ValueError("is a web address; download the image, and give its path")
    try:
        if value.startswith("data:"):
            return base64.b64decode(value.partition(",")[2])
        return (folder / value.replace("\\", "/")).read_bytes()
    except binascii.Error:
        raise ValueError("is not valid base64") from None
    except OSError as error:
        raise ValueError(f"can't be read from {value[:200]}: {error.strerror}") from error
