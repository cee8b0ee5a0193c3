"""A row's columns, under the names that graphgate knows them by."""

import itertools
import mimetypes
import re
import string
from collections.abc import Mapping
from typing import Any

from graphgate.questions import cells
from graphgate.questions.refusals import RowError
from graphgate.questions.rows import Row

QUESTION = ("problem", "question")
ANSWER = ("expected_answer", "answer", "answers")
OPTIONS = ("options", "choices")
SUBJECT = ("subject", "category", "subtopic", "question_type")
_SPELLINGS = {"image": "image|img", "video": "video"}


def plain(column: object) -> str:
    return str(column).strip().lower()


def renamed(row: Row, columns: Mapping[str, str | None]) -> Row:
    """`columns` has the file's name for each of ours, or None for a column to leave out."""
    theirs = {plain(column): value for column, value in row.items()}
    mapped = {name: theirs.get(plain(source)) for name, source in columns.items() if source}
    moved = {plain(source or name) for name, source in columns.items()}
    taken = {same for name in mapped for same in synonyms(name)}
    ours = {}
    for column, value in theirs.items():
        if column == "context" and column in taken - moved and isinstance(value, str):
            mapped[column] = f"{value}\n{mapped[column] or ''}"
        elif column not in moved:  # under another name, it is reported as not sent
            ours[f"its own {column}" if column in taken else column] = value
    return ours | mapped


def synonyms(name: str) -> tuple[str, ...]:
    return next((same for same in (QUESTION, ANSWER, OPTIONS, SUBJECT) if name in same), (name,))


def with_its_file(row: Row) -> Row:
    """In the metadata of a Hugging Face image folder, `file_name` is the row's image or video."""
    row = dict(row)
    for column in ("file_name", "file_names"):
        if row.get(column) and not row.keys() & {"image", "video"}:
            is_video = str(mimetypes.guess_type(str(row[column]))[0]).startswith("video")
            row["video" if is_video else "image"] = row.pop(column)
    return row


def with_numbered_media(row: Row) -> Row:
    """`image1`, `image_url` and a list in `images` become `image_1` and so on. So with video."""
    row = dict(row)
    for kind, spelling in _SPELLINGS.items():
        usual = [row[column] for column in media(row, kind)]
        if usual and not any(
            isinstance(cell, list) or (type(cell) is str and cell[:1] == "[") for cell in usual
        ):
            continue
        for column, value in list(row.items()):
            found = re.fullmatch(rf"(?:{spelling})[ _-]?(\d*)(?:s|_urls?|_paths?)?", column)
            if found and value:
                listed = cells.as_list(row.pop(column))
                for one in [value] if listed is None else listed:
                    add_media(row, kind, one, int(found[1] or 1))
    return row


def add_media(row: Row, kind: str, value: Any, number: int = 1) -> int:
    """Under the first free number from this one on, which it gives."""
    while row.get(f"{kind}_{number}"):
        number += 1
    row[f"{kind}_{number}"] = value
    return number


def with_options(row: Row) -> Row:
    """Options may stand in columns of their own, named A, B and so on."""
    letters = list(itertools.takewhile(row.__contains__, string.ascii_lowercase))
    given = [letter for letter in letters if first(row, letter) is not None]
    if first(row, *OPTIONS) is not None or len(given) < 2:
        return row
    for letter in letters[: letters.index(given[-1])]:
        if letter not in given:
            raise RowError("has no option {}, but has later ones", letter.upper())
    rest = {column: value for column, value in row.items() if column not in letters}
    return rest | {"options": [row[letter] for letter in given]}


def media(row: Row, kind: str) -> list[str]:
    """The columns that hold an image, or a video, in their order."""
    found = [key for key in row if re.fullmatch(rf"{kind}(_\d+|_path)?", key) and row[key]]
    return sorted(found, key=lambda key: re.sub(r"\d+", lambda number: number[0].zfill(9), key))


def first(row: Row, *columns: str) -> Any:
    """The first of these cells that is not empty."""
    for column in columns:
        if row.get(column) is not None and str(row[column]).strip():
            return row[column]
    return None


def needed(row: Row, *columns: str) -> Any:
    if (value := first(row, *columns)) is not None:
        return value
    ours = next(name for name in ("question", "answer", "options") if name in columns)
    fix = f"if another column holds it, add `columns: {{{ours}: ITS_NAME}}` to the eval"
    cause = f"has no `{columns[0]}` or `{columns[1]}`; its columns are {{}}"
    raise RowError(cause, ", ".join(row), fix="fill it in" if row.keys() & {*columns} else fix)


def subject(row: Row) -> str | None:
    return next((str(row[column]) for column in SUBJECT if row.get(column)), None)
