"""Marks where in a question's text its images and videos stand."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from graphgate.questions import names
from graphgate.questions.refusals import RowError
from graphgate.questions.rows import Row

# Characters that no text has, so that "[image]" in a text stays text.
SLOT, VIDEO_SLOT = "\ufffc", "\ufffb"
_MARKERS = {
    "image": (SLOT, re.compile(r"<(?:image|img)[ _-]*(\d+)>|<image>", re.IGNORECASE)),
    "video": (VIDEO_SLOT, re.compile(r"<video[ _-]*(\d+)>|<video>", re.IGNORECASE)),
}


def placed(kind: str, texts: list[str], row: Row) -> tuple[list[str], list[str]]:
    """Put a slot in the texts for each of the row's images, or for each of its videos.

    Returns the texts, and the column of each slot in order. Those that no marker names go in front
    of the last text.
    """
    slot, pattern = _MARKERS[kind]
    columns = names.media(row, kind)
    named: list[str] = []

    def to_slot(marker: re.Match[str]) -> str:
        if not (marker[1] or columns):
            return marker[0]  # such as a question about HTML
        number = int(marker[1]) if marker[1] else len(named) + 1
        named.append(_column_for(kind, number, columns))
        return slot

    texts = [pattern.sub(to_slot, text.replace(slot, "")) for text in texts]
    unnamed = [column for column in columns if column not in named]
    earlier_slots = len(named) - texts[-1].count(slot)
    texts[-1] = slot * len(unnamed) + texts[-1]
    return texts, named[:earlier_slots] + unnamed + named[earlier_slots:]


def _column_for(kind: str, number: int, columns: list[str]) -> str:
    """Return the column that a marker with this number means. Raises RowError if there is none."""
    column = f"{kind}_{number}"
    if column in columns:
        return column
    if number == 1 and columns and columns[0] in (kind, f"{kind}_path"):
        return columns[0]
    raise RowError("is missing").of(column)


def filled(text: str, media: Mapping[str, Iterator[dict[str, object]]]) -> Any:
    """Return a message's content: a list of parts, or just the text if no slot gets filled.

    `media` gives the next part for each kind of slot.
    """
    parts: list[dict[str, object]] = []
    for piece in re.split(f"([{SLOT}{VIDEO_SLOT}])", text):
        if piece in media:
            media_part = next(media[piece], None)
            if media_part:
                parts.append(media_part)
        elif piece:
            parts.append({"type": "text", "text": piece})
    if all(part["type"] == "text" for part in parts):
        return text
    return parts


def shown(text: str) -> str:
    """Spell out a text's slots, for a person to read."""
    return text.replace(SLOT, "[image]").replace(VIDEO_SLOT, "[video]")
