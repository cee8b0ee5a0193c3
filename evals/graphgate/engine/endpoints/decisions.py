"""SGLang's two endpoints that weigh given answers. No chat request means the same."""

from graphgate.engine.endpoints.endpoint import Endpoint, Question
from graphgate.engine.endpoints.exchange import Reading
from graphgate.engine.replies import Body

_QUESTION = "Which word is on the card?"
_OPTIONS = ("the", "other")


def _ask_to_decide(question: Question) -> Body:
    options = [{"name": name} for name in _OPTIONS]
    choice = {"id": "word", "type": "choice", "question": _QUESTION, "options": options}
    return question.fields("model") | {"input": _state(question), "questions": [choice]}


def _ask_of_system_one(question: Question) -> Body:
    choice = {"type": "choice", "instructions": _QUESTION, "criteria": dict.fromkeys(_OPTIONS)}
    return question.fields("model") | {"state": _state(question), "questions": {"word": choice}}


def _state(question: Question) -> str:
    return str(question.chat["messages"][-1]["content"])


DECISIONS = Endpoint("/v1/decisions", _ask_to_decide, lambda _: Reading(), is_like_chat=False)
SYSTEM_ONE = Endpoint("/v1/systemone", _ask_of_system_one, lambda _: Reading(), is_like_chat=False)
