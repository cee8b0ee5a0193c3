"""A row's columns, under the names that graphgate knows them by."""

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
    ours = {column: value for column, value in theirs.items() if column not in columns}
    for name, source in columns.items():
        if source:
            ours.pop(plain(source), None)
        for synonyms in (QUESTION, ANSWER, OPTIONS, SUBJECT):
            if source and name in synonyms:
                ours = {column: value for column, value in ours.items() if column not in synonyms}
    return ours | {name: theirs.get(plain(source)) for name, source in columns.items() if source}


def with_numbered_media(row: Row) -> Row:
    """`image1`, `image_url` and a list in `images` become `image_1` and so on. So with video."""
    row = dict(row)
    for kind, spelling in _SPELLINGS.items():
        if not any(isinstance(row[column], list) for column in media(row, kind)) and media(
            row, kind
        ):
            continue
        for column, value in list(row.items()):
            found = re.fullmatch(rf"(?:{spelling})[ _-]?(\d*)(?:s|_urls?|_paths?)?", column)
            if found and value:
                listed = cells.as_list(row.pop(column))
                for number, one in enumerate(
                    [value] if listed is None else listed, int(found[1] or 1)
                ):
                    row[f"{kind}_{number}"] = one
    return row


def with_options(row: Row) -> Row:
    """Options may stand in columns of their own, named A, B and so on."""
    if first(row, *OPTIONS) is not None or first(row, "a") is None or first(row, "b") is None:
        return row
    letters = [letter for letter in string.ascii_lowercase if first(row, letter) is not None]
    letters = [letter for index, letter in enumerate(letters) if index == ord(letter) - ord("a")]
    if first(row, chr(ord(letters[-1]) + 2)) is not None:
        raise RowError("has no option {}, but has later ones", chr(ord(letters[-1]) + 1).upper())
    rest = {column: value for column, value in row.items() if column not in letters}
    return rest | {"options": [row[letter] for letter in letters]}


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
