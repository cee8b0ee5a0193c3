"""Reads a row that is a conversation, in OpenAI's form or in ShareGPT's."""

from typing import Any

from graphgate.common import thinking
from graphgate.questions import cells, names
from graphgate.questions.refusals import RowError
from graphgate.questions.rows import Row

Turn = tuple[str, str]  # who speaks, and the text
_COLUMNS = ("messages", "conversations")
_ROLES = {"human": "user", "gpt": "assistant", "developer": "system"}
_MEDIA = {"image": "image", "image_url": "image", "video": "video", "video_url": "video"}


def is_chat(row: Row) -> bool:
    """Say whether a row has messages in place of a question."""
    return names.first(row, *names.QUESTION) is None and names.first(row, *_COLUMNS) is not None


def unfolded(row: Row) -> tuple[Row, list[Turn]]:
    """Turn a conversation into a row with a question, an answer and numbered media.

    Returns that row, and the turns that come before the question.
    """
    messages = cells.as_list(names.first(row, *_COLUMNS))
    if not (messages and all(isinstance(message, dict) for message in messages)):
        raise RowError("has `messages` that are not a list of objects with `role` and `content`")
    row = {column: value for column, value in row.items() if column not in _COLUMNS}

    turns = []
    if row.get("system"):
        turns.append(("system", str(row.pop("system"))))
    for message in messages:
        turns.append(_turn(message, row))

    if turns[-1][0] == "assistant":
        _, reply = turns.pop()
        if names.first(row, *names.ANSWER) is None:
            row["answer"] = thinking.answer(reply).strip()
    if not turns or turns[-1][0] != "user":
        raise RowError("has no message of the user's at its end, or before its answer")
    _, question = turns.pop()
    return row | {"question": question}, turns


def _turn(message: dict[str, Any], row: Row) -> Turn:
    """Return a message's role and text, and put its images and videos into the row."""
    role = names.plain(names.first(message, "role", "from"))
    role = _ROLES.get(role, role)
    content = names.first(message, "content", "value")
    if role not in ("system", "user", "assistant"):
        raise RowError("has a message with the role `{}`, which can't be sent", role)
    if content is None or message.get("tool_calls"):
        raise RowError("has a message that is empty, or that calls a tool")
    if not isinstance(content, list):
        content = [content]

    text = ""
    follows_text = False
    for part in content:
        if not isinstance(part, dict):
            part = {"text": part}
        kind = str(part.get("type") or next(iter(part), None))
        if kind == "text":
            if follows_text:
                text += "\n"
            text += str(part.get("text") or "")
        else:
            text += _move_to_row(part, kind, row)
        follows_text = kind == "text"
    return role, text


def _move_to_row(part: dict[str, Any], kind: str, row: Row) -> str:
    """Put a message's image or video into the row, and return the marker to leave in its place."""
    if kind not in _MEDIA:
        raise RowError("has a message with a part of the type `{}`, which can't be sent", kind)
    medium = _MEDIA[kind]
    source = names.first(part, kind, "url", "path")
    if not source:  # it stands for the next one in the row's own list
        return f"<{medium}>"
    number = names.add_media(row, medium, source)
    return f"<{medium} {number}>"
