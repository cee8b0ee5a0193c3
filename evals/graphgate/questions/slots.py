"""Where in a question's text its images and videos stand."""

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
    """The texts with a slot for each of the row's images, or videos, and the slots' columns.

    Those that no marker names go in front of the last text.
    """
    (slot, marker), columns = _MARKERS[kind], names.media(row, kind)
    sent: list[str] = []

    def fill(found: re.Match[str]) -> str:
        if not (found[1] or columns):
            return found[0]  # such as a question about HTML
        number = int(found[1] or len(sent) + 1)
        column = f"{kind}_{number}"
        if column not in columns and not (
            number == 1 and columns[:1] in ([kind], [f"{kind}_path"])
        ):
            raise RowError("is missing").of(column)
        sent.append(column if column in columns else columns[0])
        return slot

    texts = [marker.sub(fill, text.replace(slot, "")) for text in texts]
    unnamed = [column for column in columns if column not in sent]
    before = len(sent) - texts[-1].count(slot)
    return [*texts[:-1], slot * len(unnamed) + texts[-1]], sent[:before] + unnamed + sent[before:]


def filled(text: str, media: Mapping[str, Iterator[dict[str, object]]]) -> Any:
    """A message's content. `media` gives the next part for each kind of slot."""
    parts = []
    for piece in filter(None, re.split(f"([{SLOT}{VIDEO_SLOT}])", text)):
        part = next(media[piece], None) if piece in media else {"type": "text", "text": piece}
        parts += [part] if part else []
    return parts if any(part["type"] != "text" for part in parts) else text


def shown(text: str) -> str:
    return text.replace(SLOT, "[image]").replace(VIDEO_SLOT, "[video]")
