"""Sees that no part of a row's question is left behind: an image, a video, or a passage."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graphgate.questions import cells, names
from graphgate.questions.refusals import RowError
from graphgate.questions.rows import Row

_PASSAGES = ("background", "article", "story", "passage", "paragraph", "context", "premise", "body")
# Columns that are part of the question in some data sets, and not in others.
_MAY_BE_ASKED = ("instruction", "input", "text", "prompt", "table", "document", "hint")
_MARKER = re.compile(
    r"<\|?(?:image(?:_pad|_placeholder)?|(?:image|img|picture)[ _-]*\d+)\|?>"
    r"|(?<![\w\])])[\[{](?:image|img)[ _-]*\d*[\]}]|!\[[^\]]*\]\([^)]+\)",
    re.IGNORECASE,
)
_PROVENANCE = re.compile("source|origin|reference")
_IMAGE = re.compile(
    r"data:image/|iVBORw0KGgo|/9j/4|[^\n]{1,300}\.(?:png|jpe?g|gif|webp|bmp|tiff?|heic|avif)(?:\?\S*)?$",
    re.IGNORECASE,
)
_OTHER_MEDIA = re.compile(
    r"data:(?:video|audio)/|[^\n]{1,300}\.(?:mp4|mov|mkv|webm|avi|wav|mp3|flac|ogg|m4a)(?:\?\S*)?$",
    re.IGNORECASE,
)
_READ = (*names.QUESTION, *names.ANSWER, *names.OPTIONS, "id")


def unsent(row: Row) -> list[str]:
    """Name a row's filled columns that play no part in asking or grading it."""
    used = {
        "id",
        *names.SUBJECT,
        *_PASSAGES,
        *names.media(row, "image"),
        *names.media(row, "video"),
    }
    unused = []
    for column in row:
        synonyms = names.synonyms(column)
        is_read = len(synonyms) > 1 and names.first(row, *synonyms) == row[column]
        if not (column in used or is_read) and names.first(row, column) is not None:
            unused.append(column)
    return unused


def with_passages(row: Row, question: str) -> str:
    """Return a question with the row's passages in front of it.

    Raises RowError for a column that may be part of the question, and may not.
    """
    passages = []
    for column in (*_MAY_BE_ASKED, *_PASSAGES):
        if not _adds_text(row, column, question):
            continue
        is_text = isinstance(row[column], str)
        if is_text and column in _PASSAGES:
            passages.append(row[column].strip())
            continue
        if is_text:
            fix = f"to send it, add `columns: {{context: {column}}}`; {_or_leave_out(column)}"
        else:
            fix = f"put its text into `question`; {_or_leave_out(column)}"
        raise RowError(f"has a column `{column}`, which would not be sent", fix=fix)
    return "\n".join([*passages, question])


def _adds_text(row: Row, column: str, question: str) -> bool:
    """Say whether a column has text that is neither in the question nor a copy of it."""
    text = str(row.get(column) or "").strip()
    is_a_copy = column in ("text", "prompt", "input") and question.strip() in text
    return bool(text) and text not in question and not is_a_copy


def check_media(row: Row, text: str, folder: Path) -> None:
    """Raise RowError for an image, a video or a sound in a column that is not read as one.

    Also raise it if the text names an image, and the row has none.
    """
    images = names.media(row, "image")
    videos = names.media(row, "video")
    if not images:
        marker = _MARKER.search(text)
        if marker:
            raise RowError("names an image with `{}`, and has none in `image_1`", marker[0][:40])
    for column in row:
        if column in (*_READ, *images, *videos):
            continue
        for value in _cells_in(row[column]):
            if isinstance(value, bytes) or _IMAGE.match(value):
                kind = "image"
                sent = [row[key] for key in images]
            elif _OTHER_MEDIA.match(value):
                kind = "video"
                sent = [row[key] for key in videos]
            else:
                continue
            # A column may well say which file or page a row came from.
            is_a_note = isinstance(value, str) and _PROVENANCE.search(column)
            if not (sent or is_a_note) or _is_another(value, sent, folder):
                raise _unsent_media_error(column, kind, len(sent))


def _unsent_media_error(column: str, kind: str, sent_count: int) -> RowError:
    """Build the error for a column of media, in a row that sends `sent_count` of that kind."""
    what = "an image" if kind == "image" else "a video or a sound"
    free_name = f"{kind}_{sent_count + 1}" if sent_count else kind
    fix = f"to send it, add `columns: {{{free_name}: {column}}}`; {_or_leave_out(column)}"
    return RowError(f"has {what} in `{{}}`, which would not be sent", column, fix=fix)


def _or_leave_out(column: str) -> str:
    return f"to leave it out, add `columns: {{{column}: null}}`"


def _cells_in(value: Any) -> Iterator[Any]:
    """Yield the texts and the bytes in a cell, from inside lists, objects and printed lists too."""
    if isinstance(value, dict):
        value = list(value.values())
    elif isinstance(value, str) and value.startswith("["):
        value = cells.as_list(value) or value
    if isinstance(value, list):
        for item in value:
            yield from _cells_in(item)
    elif value and isinstance(value, bytes | str):
        yield value


def _is_another(value: Any, sent: list[Any], folder: Path) -> bool:
    """Say whether a value is a file that can be read, and is none of those that are sent.

    Beside its images, a row may well keep the name or the address that one came from.
    """
    with contextlib.suppress(ValueError):
        sent_bytes = [cells.file_bytes(cell, folder) for cell in sent]
        return cells.file_bytes(value, folder) not in sent_bytes
    return False
