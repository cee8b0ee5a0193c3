"""Ollama's chat interface.

SGLang's says `stop` of every reply, and leaves the last piece out of a stream. Neither is read.
It fails on a model that has no Jinja template, such as DeepSeek-V4.1.
"""

from typing import Any

from graphgate.engine.endpoints import tokens
from graphgate.engine.endpoints.endpoint import Endpoint, Question
from graphgate.engine.endpoints.exchange import Reading
from graphgate.engine.replies import Body


def _ask(question: Question) -> Body | None:
    if not tokens.is_plain(question):
        return None
    options = question.fields("temperature", "stop", num_predict="max_tokens")
    return question.fields("model", "messages") | {"options": options, "stream": False}


def _read(reply: Any) -> Reading:
    return Reading(
        prompt_tokens=reply["prompt_eval_count"],
        text=reply["message"]["content"],
        completion_tokens=reply["eval_count"],
    )


CHAT = Endpoint("/api/chat", _ask, _read, follows=("stop",), lacks_added_bos=True, may_refuse=True)
