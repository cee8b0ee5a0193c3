"""Reads one cell of a data file: an answer, a list of options, or an image.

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
# A word of prose, as opposed to the name of a function or a product of variables.
_WORD = re.compile(r"\b(?!(?:sin|cos|tan|log|exp|sqrt|mod|and)\b)[A-Za-z]{3,}\b(?![\^_(])|\bis\b")
# Arithmetic that is written out, such as `3 + 4 = 7`.
_SUM = re.compile(r"[^A-Za-z=]*\d[^A-Za-z=]*=[^A-Za-z]*\d[^A-Za-z]*")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL)!|NAME\?)")
_PLACEHOLDER = re.compile(r"|nan|n/a|tb[acd]|todo|null|[-?\u2013\u2014]+", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"-?(?:\d{1,3}(?:\.\d{3})+,\d+|\d+,(?:\d\d?|\d{4,}))")
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{80,}={0,2}\s*")


def plain_number(text: str) -> str | None:
    """Return a number in its plainest spelling, or None if the text is anything but one number.

    `1,000`, `$1000` and `1000.0` are all `1000`.
    """
    match = _NUMBER.fullmatch(text.strip().replace("\u2212", "-"))
    if not match:
        return None
    sign, magnitude = match.groups()
    number = Decimal(sign + magnitude.replace(",", ""))
    digits = f"{number:f}"
    if "." in digits:
        return digits.rstrip("0").rstrip(".")
    return digits


def answer(value: Any) -> Any:
    """Return an answer as it is, unless it is a spreadsheet's error, such as `#N/A`."""
    if _SPREADSHEET_ERROR.fullmatch(str(value).strip()):
        raise RowError("has a spreadsheet's error, `{}`, as its answer", value)
    return value


def _check_one_meaning(text: str) -> None:
    """Refuse an answer such as `(5)` or `1,5`, which can be read in two ways."""
    if text.startswith("(") and text.endswith(")") and plain_number(text[1:-1]):
        fix = "write it with no brackets, and with a minus sign if it is negative"
        raise RowError("has the answer `{}`, which may mean a negative number", text, fix=fix)
    if _DECIMAL_COMMA.fullmatch(text):
        fix = "write one number with a decimal point, or two with a space after the comma"
        raise RowError("has the answer `{}`, which may be one number or two", text, fix=fix)


def short_answers(value: Any) -> list[str]:
    """Return the texts that count as right for a question with a short answer.

    The cell may nest them as SQuAD and VQA do, or hold one of JSON's booleans or numbers.
    """
    if isinstance(value, dict):
        for key in ("answer", "text"):
            if key in value:
                return short_answers(value[key])
    if isinstance(value, list) and value:
        answers = []
        for item in value:
            answers += short_answers(item)
        return list(dict.fromkeys(answers))
    if isinstance(value, bool):
        return ["yes", "true"] if value else ["no", "false"]
    if isinstance(value, dict | None) or (isinstance(value, float) and not math.isfinite(value)):
        raise RowError("has no answer that could be graded, only `{}`", value)
    if isinstance(value, float):
        value = f"{Decimal(str(value)):f}"  # with no exponent
    answers = texts(value)
    for text in answers:
        _check_one_meaning(text.strip())
    return answers


def math_answer(value: Any) -> str:
    """Return the number or the formula in a cell. In a worked solution, it follows `####`."""
    text = str(value).rpartition("####")[2].strip()
    if _PLACEHOLDER.fullmatch(text) or isinstance(value, bool | list | dict):
        raise RowError("has no answer that could be graded, only `{}`", value)
    _check_one_meaning(text)
    text = _without_unit(text)
    if _is_worked_solution(text):
        raise RowError("has a worked solution with no `#### result` at its end")
    return plain_number(text) or text


def _without_unit(text: str) -> str:
    """Turn `18 dollars` into `18`. A word that scales the number, as in `2 million`, stays."""
    with_unit = re.fullmatch(r"(\S+) [A-Za-z]{4,}\.?", text)
    if not with_unit or re.search("hundred|thousand|illion|dozen", text.lower()):
        return text
    return plain_number(with_unit[1]) or text


def _is_worked_solution(text: str) -> bool:
    """Say whether a text shows the way to a result: in several lines, a sentence or a sum."""
    without_latex = _LATEX.sub(" ", text)
    is_a_sentence = re.search(r"\d", without_latex) and len(_WORD.findall(without_latex)) > 1
    is_a_sum_with_unit = re.search(r"\d *= *\$?\d[\d,.]* [A-Za-z]{3}", without_latex)
    return bool("\n" in text or is_a_sentence or _SUM.fullmatch(text) or is_a_sum_with_unit)


def letter(value: Any, options: list[Any] | None = None) -> str:
    """Return the right option's letter, from a letter, an index that starts at 0, or its text."""
    letters = list(string.ascii_uppercase)
    if options:
        letters = letters[: len(options)]
    text = str(value)
    if text.strip() in letters:  # options may be letters themselves, as in MMMU-Pro
        return text.strip()
    meanings = _meanings(value, letters, options or [])
    if len(meanings) > 1:
        both = " and ".join(f"{key} as {meaning}" for key, meaning in meanings.items())
        raise RowError("has the answer `{}`, which is {}", value, both, fix="give the letter")
    if not meanings:
        cause = "has the answer `{}`, which is not a letter from A to {}, or an option's text"
        raise RowError(cause, value, letters[-1])
    return next(iter(meanings))


def _meanings(value: Any, letters: list[str], options: list[Any]) -> dict[str, str]:
    """Return each letter that an answer could stand for, with the reading that leads to it."""
    text = str(value)
    is_an_index = text in map(str, range(len(letters)))
    meanings = {}
    for its_letter, option in zip(letters, options, strict=False):
        if is_an_index:  # in JSON, the number 1 is not the text "1"
            is_same = option == value or (type(value) is str and plain_number(str(option)) == text)
        else:
            is_same = str(option).strip().casefold() == text.strip().casefold()
        if is_same:
            meanings[its_letter] = "an option's text"

    if is_an_index:
        index_letter = letters[int(value)]
        if index_letter in meanings:  # both readings agree on this option
            return {index_letter: "an index"}
        meanings[index_letter] = "an index"
    else:
        bare_letter = text.strip(" \t\r\n().").upper()
        if bare_letter in letters:
            meanings[bare_letter] = "a letter"
    return meanings


def as_list(value: Any) -> list[Any] | None:
    """Return a cell as a list if it is one, or one as Python, JSON or NumPy prints it."""
    if isinstance(value, str):
        value = _literal(value.strip())
    if isinstance(value, list | tuple):
        return list(value)
    return None


def _literal(text: str) -> Any:
    """Return the value that a text spells in Python, or None if it spells none."""
    value = None
    with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        value = ast.literal_eval(text)
        tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
        strings = [token.string for token in tokens if token.type == tokenize.STRING]
        # NumPy puts no commas, as in ['a' 'b'], and Python reads those strings as one.
        if isinstance(value, list) and len(flat(value)) == 1 and len(strings) > 1:
            value = [ast.literal_eval(quoted) for quoted in strings]
    return value


def options(value: Any) -> list[Any]:
    """Return a cell's list of options, which may have as many as there are letters."""
    listed = as_list(value)
    if not listed or not 0 < len(flat(listed)) <= 26:
        raise RowError("has `options` that are not a list of 1 to 26 entries")
    return listed


def flat(items: list[Any]) -> list[Any]:
    """Return a list with each list inside it replaced by its items, at any depth."""
    flattened = []
    for item in items:
        if type(item) is list:
            flattened += flat(item)
        else:
            flattened.append(item)
    return flattened


def texts(value: Any) -> list[str]:
    """Return a cell's answer, or its several answers, as texts.

    An empty one is refused, as it would be part of every reply.
    """
    listed = as_list(value)
    if listed is None:
        answers = [str(value)]
    elif isinstance(value, str) and any(type(item) is not str for item in listed):
        answers = [str(value)]  # such as "[0, 1]", which is one answer
    else:
        answers = [str(item) for item in listed]
    if not answers or not all(text.strip() for text in answers):
        raise RowError("has an empty answer")
    return answers


def file_bytes(value: Any, folder: Path) -> bytes:
    """Return the bytes of the image or the video in a cell.

    The cell may hold bytes, base64, a data URL, a path from `folder`, or the Hub's {bytes, path}.
    """
    if isinstance(value, dict):
        value = _source_in(value)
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
        cause = getattr(error, "strerror", error)
        fix = f"give its path from {folder}"
        raise RowError("can't be read from {}: {}", value, cause, fix=fix) from error


def _source_in(cell: dict[str, Any]) -> Any:
    """Return the content of a cell such as {bytes, path}, or else its path or its address."""
    content = cell.get("bytes")
    if isinstance(content, str):  # base64, as JSON has no bytes
        return f"data:,{content}"
    return content or cell.get("path") or cell.get("url")
