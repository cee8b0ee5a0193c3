"""One cell of a data file: an answer, a list of options, an image.

Every function here raises RowError for a value that could be read in two ways, or in none.
"""

import ast
import base64
import binascii
import contextlib
import io
import math
import os
import re
import string
import tokenize
from decimal import Decimal
from pathlib import Path
from typing import Any

from graphgate.questions.refusals import RowError

_NUMBER = re.compile(r"([-+]?)\$?((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)")
_LATEX = re.compile(r"\\(?:text\w*|mbox|math\w+|operatorname|begin|end)\s*\{[^{}]*\}|\\[A-Za-z]+")
_WORD = re.compile(r"\b(?!(?:sin|cos|tan|log|exp|sqrt|mod|and)\b)[A-Za-z]{3,}\b(?![\^_(])|\bis\b")
_SUM = re.compile(r"[^A-Za-z=]*\d[^A-Za-z=]*=[^A-Za-z]*\d[^A-Za-z]*")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL)!|NAME\?)")
_PLACEHOLDER = re.compile(r"|nan|n/a|tb[acd]|todo|null|[-?\u2013\u2014]+", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"-?(?:\d{1,3}(?:\.\d{3})+,\d+|\d+,(?:\d\d?|\d{4,}))")
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{80,}={0,2}\s*")


def plain_number(text: str) -> str | None:
    """`1,000`, `$1000` and `1000.0` are all `1000`. None for anything but one number."""
    if not (found := _NUMBER.fullmatch(text.strip().replace("\u2212", "-"))):
        return None
    digits = f"{Decimal(found[1] + found[2].replace(',', '')):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def answer(value: Any) -> Any:
    if _SPREADSHEET_ERROR.fullmatch(str(value).strip()):
        raise RowError("has a spreadsheet's error, `{}`, as its answer", value)
    return value


def _check_one_meaning(text: str) -> None:
    if text.startswith("(") and text.endswith(")") and plain_number(text[1:-1]):
        fix = "write it with no brackets, and with a minus sign if it is negative"
        raise RowError("has the answer `{}`, which may mean a negative number", text, fix=fix)
    if _DECIMAL_COMMA.fullmatch(text):
        fix = "write one number with a decimal point, or two with a space after the comma"
        raise RowError("has the answer `{}`, which may be one number or two", text, fix=fix)


def short_answers(value: Any) -> list[str]:
    """Also as SQuAD and VQA nest them, and as JSON types them."""
    if isinstance(value, dict) and (inner := value.keys() & {"text", "answer"}):
        return short_answers(value[min(inner)])
    if isinstance(value, list) and value:
        return list(dict.fromkeys(text for item in value for text in short_answers(item)))
    if isinstance(value, bool):
        return ["yes", "true"] if value else ["no", "false"]
    if isinstance(value, dict | None) or (isinstance(value, float) and not math.isfinite(value)):
        raise RowError("has no answer that could be graded, only `{}`", value)
    found = texts(f"{Decimal(str(value)):f}" if isinstance(value, float) else value)
    for text in found:
        _check_one_meaning(text.strip())
    return found


def math_answer(value: Any) -> str:
    text = str(value).rpartition("####")[2].strip()
    if _PLACEHOLDER.fullmatch(text) or isinstance(value, bool | list | dict):
        raise RowError("has no answer that could be graded, only `{}`", value)
    _check_one_meaning(text)
    if unit := re.fullmatch(r"(\S+) [A-Za-z]{4,}\.?", text):
        is_scaled = re.search("hundred|thousand|illion|dozen", text.lower())
        text = text if is_scaled else plain_number(unit[1]) or text
    bare = _LATEX.sub(" ", text)
    is_a_sentence = re.search(r"\d", bare) and len(_WORD.findall(bare)) > 1
    is_a_sum = _SUM.fullmatch(text) or re.search(r"\d *= *\$?\d[\d,.]* [A-Za-z]{3}", bare)
    if "\n" in text or is_a_sentence or is_a_sum:
        raise RowError("has a worked solution with no `#### result` at its end")
    return plain_number(text) or text


def letter(value: Any, options: list[Any] | None = None) -> str:
    """From a letter, an index that starts at 0, or the text of one option."""
    letters, text = list(string.ascii_uppercase[: len(options) if options else None]), str(value)
    if text.strip() in letters:  # options may be letters themselves, as in MMMU-Pro
        return text.strip()
    meanings = {}
    is_an_index = text in map(str, range(len(letters)))
    for its_letter, option in zip(letters, options or [], strict=False):
        is_same = str(option).strip().casefold() == text.strip().casefold()
        if is_an_index:  # in JSON, the number 1 is not the text "1"
            is_same = option == value or (type(value) is str and plain_number(str(option)) == text)
        if is_same:
            meanings[its_letter] = "an option's text"
    if is_an_index:
        index_letter = letters[int(value)]
        meanings = {index_letter: "an index"} if index_letter in meanings else meanings
        meanings[index_letter] = "an index"
    elif (written := text.strip(" \t\r\n().").upper()) in letters:
        meanings[written] = "a letter"
    if len(meanings) > 1:
        both = " and ".join(f"{key} as {meaning}" for key, meaning in meanings.items())
        raise RowError("has the answer `{}`, which is {}", value, both, fix="give the letter")
    if not meanings:
        cause = "has the answer `{}`, which is not a letter from A to {}, or an option's text"
        raise RowError(cause, value, letters[-1])
    return next(iter(meanings))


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
        raise RowError("has `options` that are not a list of 1 to 26 entries")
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
        raise RowError("has an empty answer")
    return found


def file_bytes(value: Any, folder: Path) -> bytes:
    """An image or a video: bytes, base64, a data URL, a path, or the Hub's {bytes, path}."""
    if isinstance(value, dict):
        inline = value.get("bytes")
        other = value.get("path") or value.get("url")
        value = f"data:,{inline}" if isinstance(inline, str) else inline or other
    if isinstance(value, bytes):
        return value
    if not value or not isinstance(value, str):
        raise RowError("is missing")
    if re.match(r"https?://", value):
        raise RowError("is a web address", fix="download the file, and give its path")
    path = folder / value.strip().removeprefix("file://").replace("\\", "/")
    try:
        if value.startswith("data:") or (_BASE64.fullmatch(value) and not os.path.isfile(path)):  # noqa: PTH113 - Path.is_file raises on a long name
            return base64.b64decode(value.rpartition(",")[2])
        return path.read_bytes()
    except binascii.Error:
        raise RowError("is not valid base64") from None
    except (OSError, ValueError) as error:
        cause, fix = getattr(error, "strerror", error), f"give its path from {folder}"
        raise RowError("can't be read from {}: {}", value, cause, fix=fix) from error
