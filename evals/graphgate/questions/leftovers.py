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
    """The columns that play no part in asking or grading it."""
    used = {
        "id",
        *names.SUBJECT,
        *_PASSAGES,
        *names.media(row, "image"),
        *names.media(row, "video"),
    }
    left = []
    for column in row:
        same = names.synonyms(column)
        is_read = len(same) > 1 and names.first(row, *same) == row[column]
        if not (column in used or is_read) and names.first(row, column) is not None:
            left.append(column)
    return left


def with_passages(row: Row, question: str) -> str:
    """Raises RowError for a column that may be part of the question, and may not."""

    def is_new(column: str) -> bool:
        text = str(row.get(column) or "").strip()
        is_a_copy = column in ("text", "prompt", "input") and question.strip() in text
        return bool(text) and text not in question and not is_a_copy

    for column in filter(is_new, (*_MAY_BE_ASKED, *_PASSAGES)):
        if column in _MAY_BE_ASKED or not isinstance(row[column], str):
            fix = f"put its text into `question`; {_or_leave_out(column)}"
            if isinstance(row[column], str):
                fix = f"to send it, add `columns: {{context: {column}}}`; {_or_leave_out(column)}"
            raise RowError(f"has a column `{column}`, which would not be sent", fix=fix)
    return "\n".join([*(row[column].strip() for column in filter(is_new, _PASSAGES)), question])


def check_media(row: Row, text: str, folder: Path) -> None:
    """Raises RowError for an image, a video or a sound in a column that is not read as one."""
    images, videos = names.media(row, "image"), names.media(row, "video")
    if not images and (marker := _MARKER.search(text)):
        raise RowError("names an image with `{}`, and has none in `image_1`", marker[0][:40])
    for column in [column for column in row if column not in (*_READ, *images, *videos)]:
        for value in _cells_in(row[column]):
            is_image = isinstance(value, bytes) or _IMAGE.match(value)
            if not (is_image or _OTHER_MEDIA.match(value)):
                continue
            known = [row[key] for key in (images if is_image else videos)]
            # A column may well say which file or page a row came from.
            is_a_note = isinstance(value, str) and _PROVENANCE.search(column)
            if not (known or is_a_note) or _is_another(value, known, folder):
                what, kind = ("an image", "image") if is_image else ("a video or a sound", "video")
                ours = f"{kind}_{len(known) + 1}" if known else kind
                fix = f"to send it, add `columns: {{{ours}: {column}}}`; {_or_leave_out(column)}"
                raise RowError(f"has {what} in `{{}}`, which would not be sent", column, fix=fix)


def _or_leave_out(column: str) -> str:
    return f"to leave it out, add `columns: {{{column}: null}}`"


def _cells_in(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _cells_in(item)
    elif isinstance(value, str) and value.startswith("[") and (listed := cells.as_list(value)):
        yield from _cells_in(listed)
    elif value and isinstance(value, bytes | str):
        yield value


def _is_another(value: Any, images: list[Any], folder: Path) -> bool:
    """Beside its images, a row may well keep the name or the address that one came from."""
    with contextlib.suppress(ValueError):
        own = [cells.file_bytes(image, folder) for image in images]
        return cells.file_bytes(value, folder) not in own
    return False
