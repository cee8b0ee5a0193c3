"""A row that is a conversation, in OpenAI's form or in ShareGPT's."""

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
    return names.first(row, *names.QUESTION) is None and names.first(row, *_COLUMNS) is not None


def unfolded(row: Row) -> tuple[Row, list[Turn]]:
    """The row with a question, an answer and numbered media; and the turns before the question."""
    messages = cells.as_list(names.first(row, *_COLUMNS))
    if not (messages and all(isinstance(message, dict) for message in messages)):
        raise RowError("has `messages` that are not a list of objects with `role` and `content`")
    row = {column: value for column, value in row.items() if column not in _COLUMNS}
    turns = [("system", str(row.pop("system")))] if row.get("system") else []
    turns += [_turn(message, row) for message in messages]
    if turns[-1][0] == "assistant":
        said = turns.pop()[1]
        if names.first(row, *names.ANSWER) is None:
            row["answer"] = thinking.answer(said).strip()
    if not turns or turns[-1][0] != "user":
        raise RowError("has no message of the user's at its end, or before its answer")
    return row | {"question": turns[-1][1]}, turns[:-1]


def _turn(message: dict[str, Any], row: Row) -> Turn:
    """Each image or video goes into the row, and leaves a marker in the text."""
    role = names.plain(names.first(message, "role", "from"))
    role, content = _ROLES.get(role, role), names.first(message, "content", "value")
    if role not in ("system", "user", "assistant"):
        raise RowError("has a message with the role `{}`, which can't be sent", role)
    if content is None or message.get("tool_calls"):
        raise RowError("has a message that is empty, or that calls a tool")
    text, was_text = "", False
    for part in content if isinstance(content, list) else [content]:
        part = part if isinstance(part, dict) else {"text": part}
        kind = str(part.get("type") or next(iter(part), None))
        if kind == "text":
            text += ("\n" if was_text else "") + str(part.get("text") or "")
        elif kind not in _MEDIA:
            raise RowError("has a message with a part of the type `{}`, which can't be sent", kind)
        elif source := names.first(part, kind, "url", "path"):
            number = names.add_media(row, _MEDIA[kind], source)
            text += f"<{_MEDIA[kind]} {number}>"
        else:  # it stands for the next one in the row's own list
            text += f"<{_MEDIA[kind]}>"
        was_text = kind == "text"
    return role, text
