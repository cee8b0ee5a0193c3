"""Sees that no part of a row's question is left behind: an image, or a passage."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graphgate.questions import cells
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
    r"data:image/|iVBORw0KGgo|/9j/4|[^\n]{1,300}\.(?:png|jpe?g|gif|webp|bmp|tiff?)(?:\?\S*)?$",
    re.IGNORECASE,
)


def with_passages(row: Row, question: str) -> str:
    """Raises ValueError for a column that may be part of the question, and may not."""

    def is_new(column: str) -> bool:
        text = str(row.get(column) or "").strip()
        is_a_copy = column in ("text", "prompt", "input") and question.strip() in text
        return bool(text) and text not in question and not is_a_copy

    for column in filter(is_new, (*_MAY_BE_ASKED, *_PASSAGES)):
        if column in _MAY_BE_ASKED or not isinstance(row[column], str):
            raise ValueError(
                f"has a column `{column}`, which would not be sent; put its text into "
                "`question`, or rename the column"
            )
    return "\n".join([*(row[column].strip() for column in filter(is_new, _PASSAGES)), question])


def check_images(row: Row, text: str, known: list[str], folder: Path) -> None:
    """`known` has the row's columns that are read as images. Raises ValueError for any other."""
    if not known and (marker := _MARKER.search(text)):
        raise ValueError(f"names an image with `{marker[0][:40]}`, and has none in `image_1`")
    for column in row.keys() - known:
        for value in _images_in(row[column]):
            # A column may well say which file or page a row came from.
            is_a_note = isinstance(value, str) and _PROVENANCE.search(column)
            if not (known or is_a_note) or _is_another(value, [row[key] for key in known], folder):
                raise ValueError(
                    f"has an image in `{column}`, which would not be sent; name that column "
                    "`image_1`, `image_2` and so on, or remove it"
                )


def _images_in(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _images_in(item)
    elif isinstance(value, str) and value.startswith("[") and (listed := cells.as_list(value)):
        yield from _images_in(listed)
    elif value and (isinstance(value, bytes) or (isinstance(value, str) and _IMAGE.match(value))):
        yield value


def _is_another(value: Any, images: list[Any], folder: Path) -> bool:
    """Beside its images, a row may well keep the name or the address that one came from."""
    with contextlib.suppress(ValueError):
        own = [cells.image_bytes(image, folder) for image in images]
        return cells.image_bytes(value, folder) not in own
    return False
