"""The `drawn` eval: words, numbers and colours that need no dataset and can't be guessed."""

import random
import re
from dataclasses import replace

from graphgate.common import drawing, thinking
from graphgate.common.drawing import Picture
from graphgate.questions import upstream
from graphgate.questions.columns import Question
from graphgate.questions.images import Spool
from graphgate.questions.slots import SLOT

NAME = "drawn"
DEFAULT_EXAMPLES, DEFAULT_CHOICES = 12, 64
_COLOURS = ("RED", "GREEN", "BLUE", "YELLOW", "PURPLE", "ORANGE")
_OPTIONS = "ABCD"


def questions(count: int, spool: Spool, *, blank: bool, with_options: bool) -> list[Question]:
    rng = random.Random(0)
    found = []
    for index in range(count):
        subject = ("word", "number", "word", "colour")[index % 4]
        if subject == "colour":
            answer = _COLOURS[index // 4 % len(_COLOURS)]
            picture = Picture((), background=answer.lower())
            text, how = "What colour is the image?", "Answer with one word."
        else:
            answer = (
                rng.choice(drawing.WORDS) if subject == "word" else str(rng.randrange(100, 1000))
            )
            picture = Picture((answer,))
            text = f"What {subject} is written in the image?"
            how = f"Answer with the {subject} only."
        image = spool.put(drawing.png(Picture(()) if blank else picture))
        question = Question(f"{NAME}-{index}", f"{SLOT}{text} {how}", answer, (image,), subject)
        found.append(_as_choice(question, SLOT + text) if with_options else question)
    return found


def _as_choice(question: Question, text: str) -> Question:
    kinds = {"word": drawing.WORDS, "colour": _COLOURS, "number": map(str, range(100, 1000))}
    others = [other for other in kinds[str(question.subject)] if other != question.expected]
    rng = random.Random(question.id)
    options = [question.expected, *rng.sample(others, len(_OPTIONS) - 1)]
    rng.shuffle(options)
    letter = _OPTIONS[options.index(question.expected)]
    text = upstream.with_options(text, options)
    return replace(question, text=text, expected=letter, options=len(options))


def read_answer(text: str, expected: str) -> str | None:
    """The one answer of the expected kind in a reply. Naming several is no answer."""
    words = set(re.findall(r"[A-Z]+|\d+", thinking.answer(text).upper()))
    if expected.isdigit():
        named = {word for word in words if word.isdigit()}
    else:
        named = words.intersection(_COLOURS if expected in _COLOURS else drawing.WORDS) or words
    return named.pop() if len(named) == 1 else None
