"""From a row, in the original's, the Hub's or sgl-eval's columns, to a question.

Every function here raises ValueError for a row that can't be asked faithfully.
"""

import ast
import base64
import binascii
import re
import string
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from graphgate.questions import images, upstream
from graphgate.questions.images import Blob, Spool
from graphgate.questions.rows import Row

SLOT = "\ufffc"  # marks an image's place under `complete`, so that "[image]" in a text stays text
_NAMED_IMAGE = re.compile(r"<image\s+(\d+)>")
_NUMBER = re.compile(r"([-+]?)\$?((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)")


@dataclass(frozen=True)
class Question:
    id: str
    text: str  # before the benchmark's prompt is put around it
    expected: str
    images: tuple[Blob, ...] = ()
    subject: str | None = None
    options: int | None = None
    lost_images: bool = False  # it names images that the protocol does not send
    images_as_stored: bool = False  # sgl-eval converts MMMU-Pro's images, and no others


def plain_number(text: str) -> str | None:
    """`1,000`, `$1000` and `1000.0` are all `1000`. None for anything but one number."""
    if not (found := _NUMBER.fullmatch(text.strip().replace("\u2212", "-"))):
        return None
    digits = f"{Decimal(found[1] + found[2].replace(',', '')):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


@dataclass(frozen=True)
class RowReader:
    name: str
    kind: str
    protocol: str
    spool: Spool

    def question(self, row: Row, index: int, folder: Path) -> Question:
        row = {str(key).strip().lower(): value for key, value in row.items()}
        key = row.get("id")
        key = f"{self.name}-{index}" if key in (None, "") else str(key).strip()
        text = str(_column(row, "problem", "question")).encode(errors="replace").decode()
        answer = _column(row, "expected_answer", "answer")
        subject = next(
            (str(row[k]) for k in ("subject", "category", "subtopic") if row.get(k)), None
        )
        if self.kind == "math":
            if _named(text) or _image_columns(row):
                raise ValueError(f"has an image, and {self.name} sends none")
            return Question(key, text, _math_answer(answer), subject=subject)
        if "problem" in row and ("\nA) " in text or not row.get("options")):
            return self._prepared(
                row, Question(key, text, _letter(answer, 26), (), subject), folder
            )
        options = _options(_column(row, "options"))
        text, columns, lost = self._lay_out(row, text, options)
        blobs = {column: self._image(row, column, folder) for column in dict.fromkeys(columns)}
        sent = tuple(blobs[column] for column in columns)
        count = len(_flat(options))
        return Question(key, text, _letter(answer, count), sent, subject, count, lost)

    def _prepared(self, row: Row, question: Question, folder: Path) -> Question:
        """A row in sgl-eval's columns, whose text already has its options."""
        sent = tuple(self._image(row, column, folder) for column in _image_columns(row))
        text = question.text
        if max(text.count(upstream.IMAGE_SLOT), len(set(_named(text)))) > len(sent):
            raise ValueError("names an image that it does not have in `image_path`")
        if self.protocol == "complete":
            text = _NAMED_IMAGE.sub(SLOT, text.replace(upstream.IMAGE_SLOT, SLOT), len(sent))
        return replace(question, text=text, images=sent, images_as_stored=True)

    def _lay_out(self, row: Row, question: str, options: list[Any]) -> tuple[str, list[str], bool]:
        """The text, the columns of its images in order, and whether any are left out."""
        whole = upstream.with_options(question, _flat(options))
        in_question, named = _named(question), _named(whole)
        # A question that names no image is about its first, or about all if its options name none.
        unnamed = [] if in_question else _image_columns(row)[: 1 if named else None]
        if self.protocol == "sgl-eval":
            sent = in_question or unnamed[:1]
            text = upstream.with_options(_NAMED_IMAGE.sub(upstream.IMAGE_SLOT, question), options)
            return text, sent, bool({*named, *unnamed} - {*sent})
        text = _NAMED_IMAGE.sub(SLOT, whole.replace(SLOT, ""))
        return text, named + [column for column in unnamed if column not in named], False

    def _image(self, row: Row, column: str, folder: Path) -> Blob:
        try:
            data = _image_bytes(row.get(column), folder)
            images.verify(data)
        except ValueError as error:
            raise ValueError(f"`{column}` {error}") from error
        return self.spool.put(data)


def _named(text: str) -> list[str]:
    return [f"image_{int(number)}" for number in _NAMED_IMAGE.findall(text)]


def _image_columns(row: Row) -> list[str]:
    return sorted(key for key in row if re.fullmatch(r"image(_\d+|_path)?", key) and row[key])


def _column(row: Row, *names: str) -> Any:
    for name in names:
        if row.get(name) is not None and str(row[name]).strip():
            return row[name]
    raise ValueError(f"has no {' or '.join(f'`{name}`' for name in names)}")


def _math_answer(value: Any) -> str:
    text = str(value).rpartition("####")[2].strip()
    if text.lower() in ("", "nan") or isinstance(value, bool | list | dict):
        raise ValueError("has no answer that could be graded")
    if "\n" in text:
        raise ValueError("has a worked solution with no `#### result` at its end")
    return plain_number(text) or text


def _letter(value: Any, options: int) -> str:
    letters = list(string.ascii_uppercase[:options])
    if str(value) in map(str, range(options)):
        return letters[int(value)]
    if (letter := str(value).strip(" \t\r\n().").upper()) not in letters:
        raise ValueError(f"has the answer `{value}`, which is not a letter from A to {letters[-1]}")
    return letter


def _options(value: Any) -> list[Any]:
    try:
        options = ast.literal_eval(value.strip()) if isinstance(value, str) else value
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        options = None
    if not isinstance(options, list | tuple) or not 0 < len(_flat(list(options))) <= 26:
        raise ValueError("has `options` that are not a list of 1 to 26 entries")
    return list(options)


def _flat(options: list[Any]) -> list[Any]:
    return [
        item for option in options for item in (_flat(option) if type(option) is list else [option])
    ]


def _image_bytes(value: Any, folder: Path) -> bytes:
    """An image is bytes, a data URL, a path, or the Hub's {bytes, path}, in base64 if need be."""
    if isinstance(value, dict):
        inline = value.get("bytes")
        value = f"data:,{inline}" if isinstance(inline, str) else inline or value.get("path")
    if isinstance(value, bytes):
        return value
    if not value or not isinstance(value, str):
        raise ValueError("is missing")
    try:
        if value.startswith("data:"):
            return base64.b64decode(value.partition(",")[2])
        return (folder / value.replace("\\", "/")).read_bytes()
    except binascii.Error:
        raise ValueError("is not valid base64") from None
    except OSError as error:
        raise ValueError(f"can't be read from {value[:200]}: {error.strerror}") from error
