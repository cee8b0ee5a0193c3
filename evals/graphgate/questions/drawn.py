"""The `drawn` eval: words, numbers and colours that need no dataset and can't be guessed."""

import random
import re

from graphgate import drawing
from graphgate.drawing import Picture
from graphgate.questions.columns import SLOT, Question
from graphgate.questions.images import Spool

NAME = "drawn"
DEFAULT_EXAMPLES = 12
_COLOURS = ("RED", "GREEN", "BLUE", "YELLOW", "PURPLE", "ORANGE")


def questions(count: int, spool: Spool, *, blank: bool) -> list[Question]:
    rng = random.Random(0)
    found = []
    for index in range(count):
        subject = ("word", "number", "word", "colour")[index % 4]
        if subject == "colour":
            answer = _COLOURS[index // 4 % len(_COLOURS)]
            picture = Picture((), background=answer.lower())
            text = "What colour is the image? Answer with one word."
        else:
            answer = (
                rng.choice(drawing.WORDS) if subject == "word" else str(rng.randrange(100, 1000))
            )
            picture = Picture((answer,))
            text = f"What {subject} is written in the image? Answer with the {subject} only."
        image = spool.put(drawing.png(Picture(()) if blank else picture))
        found.append(Question(f"{NAME}-{index}", SLOT + text, answer, (image,), subject))
    return found


def read_answer(text: str, expected: str) -> str | None:
    """The one answer of the expected kind in a reply. Naming several is no answer."""
    words = set(re.findall(r"[A-Z]+|\d+", text.upper()))
    if expected.isdigit():
        named = {word for word in words if word.isdigit()}
    else:
        named = words.intersection(_COLOURS if expected in _COLOURS else drawing.WORDS) or words
    return named.pop() if len(named) == 1 else None
