"""Finds the columns of a data set's row, and gives them the names that graphgate knows."""

import mimetypes
import re
import string
from collections.abc import Mapping
from typing import Any

from graphgate.questions import cells
from graphgate.questions.refusals import RowError
from graphgate.questions.rows import Row

# Each is a group of column names that mean the same. An earlier name is preferred.
QUESTION = ("problem", "question")
ANSWER = ("expected_answer", "answer", "answers")
OPTIONS = ("options", "choices")
SUBJECT = ("subject", "category", "subtopic", "question_type")
# For each kind of media, a pattern of the word with which its columns start.
_SPELLINGS = {"image": "image|img", "video": "video"}


def plain(column: object) -> str:
    """Return a name in lower case and without outer spaces, as names are compared."""
    return str(column).strip().lower()


def renamed(row: Row, columns: Mapping[str, str | None]) -> Row:
    """Return a row with plain column names, and with the eval's `columns` setting applied.

    `{"question": "query"}` renames the file's `query` to `question`. `{"hint": None}` leaves out
    the file's `hint`.
    """
    file_row = {plain(column): value for column, value in row.items()}
    mapped = {}  # the cells that the setting renames, under their new names
    used_up = set()  # the file's columns that it renames or leaves out
    claimed: set[str] = set()  # the new names, and their synonyms
    for name, source in columns.items():
        if source:
            mapped[name] = file_row.get(plain(source))
            used_up.add(plain(source))
            claimed.update(synonyms(name))
        else:
            used_up.add(plain(name))

    kept = {}
    for column, value in file_row.items():
        if column in used_up:
            continue
        if column not in claimed:
            kept[column] = value
        elif column == "context" and isinstance(value, str):
            # Both are sent: the file's `context`, then the column that was renamed to it.
            mapped[column] = f"{value}\n{mapped[column] or ''}"
        else:
            # It gives way to the renamed column. Under this name, it is reported as not sent.
            kept[f"its own {column}"] = value
    return kept | mapped


def synonyms(name: str) -> tuple[str, ...]:
    """Return all the column names that mean the same as this one, which is among them."""
    for group in (QUESTION, ANSWER, OPTIONS, SUBJECT):
        if name in group:
            return group
    return (name,)


def with_its_file(row: Row) -> Row:
    """Return a row with its `file_name` renamed to `image` or `video`, unless it has one of those.

    That is how the metadata of a Hugging Face image folder names each row's file.
    """
    row = dict(row)
    for column in ("file_name", "file_names"):
        if not row.get(column) or "image" in row or "video" in row:
            continue
        mime_type, _ = mimetypes.guess_type(str(row[column]))
        if mime_type and mime_type.startswith("video"):
            row["video"] = row.pop(column)
        else:
            row["image"] = row.pop(column)
    return row


def with_numbered_media(row: Row) -> Row:
    """Return a row with one column for each image and each video.

    `image1`, `image_url` and a list in `images` become `image_1` and so on. So it is with video.
    """
    row = dict(row)
    for kind, spelling in _SPELLINGS.items():
        if _has_usual_columns(row, kind):
            continue
        for column, value in list(row.items()):
            match = re.fullmatch(
                rf"(?:{spelling})[ _-]?(?P<number>\d*)(?:s|_urls?|_paths?)?", column
            )
            if not match or not value:
                continue
            del row[column]
            entries = cells.as_list(value)
            if entries is None:
                entries = [value]
            for entry in entries:
                add_media(row, kind, entry, int(match["number"] or 1))
    return row


def _has_usual_columns(row: Row, kind: str) -> bool:
    """Say whether a row has this kind of media in columns that `media` finds, with no list."""
    columns = media(row, kind)
    for column in columns:
        cell = row[column]
        is_printed_list = type(cell) is str and cell.startswith("[")
        if isinstance(cell, list) or is_printed_list:
            return False
    return bool(columns)


def add_media(row: Row, kind: str, value: Any, number: int = 1) -> int:
    """Put an image or a video in the first free column from `number` on, and return its number."""
    while row.get(f"{kind}_{number}"):
        number += 1
    row[f"{kind}_{number}"] = value
    return number


def with_options(row: Row) -> Row:
    """Return a row with its columns A, B and so on gathered into a list, `options`.

    A row that has options already, or fewer than two such cells, stays as it is. Raises RowError
    if an empty option comes before a filled one.
    """
    letters = []
    for letter in string.ascii_lowercase:
        if letter not in row:
            break
        letters.append(letter)
    filled = [letter for letter in letters if first(row, letter) is not None]
    if first(row, *OPTIONS) is not None or len(filled) < 2:
        return row
    for letter in letters:
        if letter not in filled and letter < filled[-1]:
            raise RowError("has no option {}, but has later ones", letter.upper())
    rest = {column: value for column, value in row.items() if column not in letters}
    return rest | {"options": [row[letter] for letter in filled]}


def media(row: Row, kind: str) -> list[str]:
    """Name the filled columns of a kind, such as `image`, `image_2` and `image_path`, in order."""
    columns = []
    for column, value in row.items():
        if re.fullmatch(rf"{kind}(_\d+|_path)?", column) and value:
            columns.append(column)
    return sorted(columns, key=_with_padded_number)


def _with_padded_number(column: str) -> str:
    """Pad the number in a name with zeros, so that `image_2` sorts before `image_10`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), column)


def first(row: Row, *columns: str) -> Any:
    """Return the first cell of these columns that is not empty, or None."""
    for column in columns:
        if row.get(column) is not None and str(row[column]).strip():
            return row[column]
    return None


def needed(row: Row, *columns: str) -> Any:
    """Return the first filled cell of QUESTION, ANSWER or OPTIONS. Raises RowError if none is."""
    value = first(row, *columns)
    if value is not None:
        return value
    if any(column in row for column in columns):
        fix = "fill it in"
    else:
        usual_name = next(name for name in ("question", "answer", "options") if name in columns)
        fix = f"if another column holds it, add `columns: {{{usual_name}: ITS_NAME}}` to the eval"
    # RowError puts the row's columns in the place of the `{}`.
    cause = f"has no `{columns[0]}` or `{columns[1]}`; its columns are {{}}"
    raise RowError(cause, ", ".join(row), fix=fix)


def subject(row: Row) -> str | None:
    """Return a row's subject, if it has one."""
    for column in SUBJECT:
        if row.get(column):
            return str(row[column])
    return None
