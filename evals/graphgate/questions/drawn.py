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
DEFAULT_EXAMPLES = 12
DEFAULT_CHOICES = 64  # the number of examples where they are asked with options
_SUBJECTS = ("word", "number", "word", "colour")  # in turn
_COLOURS = ("RED", "GREEN", "BLUE", "YELLOW", "PURPLE", "ORANGE")
_OPTIONS = "ABCD"


def questions(count: int, spool: Spool, *, blank: bool, with_options: bool) -> list[Question]:
    """Draw the eval's questions, which are the same on every run.

    With `blank`, the images show nothing. With `with_options`, the answer is an option's letter.
    """
    rng = random.Random(0)
    drawn = []
    for index in range(count):
        turn, position = divmod(index, len(_SUBJECTS))
        subject = _SUBJECTS[position]
        if subject == "colour":
            answer = _COLOURS[turn % len(_COLOURS)]
            picture = Picture((), background=answer.lower())
            text = "What colour is the image?"
            instruction = "Answer with one word."
        else:
            if subject == "word":
                answer = rng.choice(drawing.WORDS)
            else:
                answer = str(rng.randrange(100, 1000))
            picture = Picture((answer,))
            text = f"What {subject} is written in the image?"
            instruction = f"Answer with the {subject} only."
        if blank:
            picture = Picture(())
        image = spool.put(drawing.png(picture))
        asked = f"{SLOT}{text} {instruction}"
        question = Question(f"{NAME}-{index}", asked, answer, (image,), subject)
        if with_options:
            question = _as_choice(question, SLOT + text)
        drawn.append(question)
    return drawn


def _as_choice(question: Question, text: str) -> Question:
    """Return a question as `text` with options: its answer, and others of the same subject."""
    answers = {"word": drawing.WORDS, "colour": _COLOURS, "number": map(str, range(100, 1000))}
    others = [other for other in answers[str(question.subject)] if other != question.expected]
    rng = random.Random(question.id)
    options = [question.expected, *rng.sample(others, len(_OPTIONS) - 1)]
    rng.shuffle(options)
    letter = _OPTIONS[options.index(question.expected)]
    text = upstream.with_options(text, options)
    return replace(question, text=text, expected=letter, options=len(options))


def read_answer(text: str, expected: str) -> str | None:
    """Return the one answer of the expected kind in a reply. Naming several is no answer."""
    words: set[str] = set(re.findall(r"[A-Z]+|\d+", thinking.answer(text).upper()))
    if expected.isdigit():
        named = {word for word in words if word.isdigit()}
    else:
        vocabulary = _COLOURS if expected in _COLOURS else drawing.WORDS
        named = words.intersection(vocabulary)
        if not named:  # a reply of one word is an answer, even if no picture has that word
            named = words
    if len(named) != 1:
        return None
    return named.pop()
