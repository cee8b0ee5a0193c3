"""What a reply's final answer is, and whether it is right. Nothing here ever guesses."""

import re
import string
from collections.abc import Callable

from graphgate.questions import drawn, upstream
from graphgate.questions.columns import plain_number

_MARKER = re.compile(
    r"(?P<label>\banswer[*_ ]{0,4}[:\uff1a]|^####(?= *[-$]?\d[\d,.]* *$))|(?P<box>\\boxed\b)"
    r"|\b(?:answer|(?:correct|best) (?:option|choice))[*_ ]{1,4}is\b[*_ ]{0,4}:?",
    re.IGNORECASE | re.MULTILINE,
)
_DECORATION = re.compile(
    r"\\(?:text\w*|math(?:bf|rm|it)|boxed)\b|\\[()\[\] ,$%]|(?<!\d)\*|\*(?!\d)|[_`$\"'{}<>\[\]#]"
)
_LETTER = re.compile(r"\s*(?:(?i:option|choice|letter)\s+)?(\()?([A-Za-z])(?!\w)(.*)")
_ANOTHER_LETTER = re.compile(
    r"\)?\s*(?:/|,|&|\bor\b|\band\b)[\s,]*(?:or |and )?\(?(?!I [a-z])[A-Z]\)?(?:[\s.,/]|$)"
)
_CHOSEN = re.compile(r"\s*(?:$|[^\w\s]|(?:is|because|since|as)\b)")
_AMOUNT = re.compile(r"\s*(-?\d[\d,]*(?:\.\d+)?)([^\d\\^]*)$")
_BARE_ANSWER = 8  # a reply this short needs no marker
_WINDOW = 200  # characters after a marker in which its answer may stand


def grade(
    kind: str, protocol: str, text: str, expected: str, options: int | None
) -> tuple[str | None, bool]:
    """The answer that was read, if any, and whether it is the expected one."""
    if kind == "math":
        given = upstream.boxed(text)
        if given is None and protocol == "complete":
            given = _final(text, _number)
        return given, given is not None and _same_value(expected, given)
    if kind == drawn.NAME:
        given = drawn.read_answer(text, expected)
    elif protocol == "sgl-eval":
        given = upstream.letter(text)
    else:
        given = _final(text, lambda line: _letter(line, options))
    return given, given == expected


def _same_value(expected: str, given: str) -> bool:
    """Two whole numbers need no symbolic algebra, which is most of a grader's time."""
    if all(re.fullmatch(r"-?[1-9][0-9]{0,14}|0", value) for value in (expected, given)):
        return expected == given
    return upstream.math_equal(expected, given)


def _final(text: str, read: Callable[[str], str | None]) -> str | None:
    """What the last "Answer:" or box holds. Prose such as "the answer is" counts only after that.

    An "Answer:" that can't be read takes back whatever came before it.
    """
    in_prose = None
    for marker in reversed(list(_MARKER.finditer(text))):
        found = read(_first_line(text[marker.end() : marker.end() + _WINDOW]))
        if marker["label"] or (marker["box"] and found):
            return found or in_prose
        in_prose = in_prose or found
    return in_prose or (read(_first_line(text)) if len(text.strip()) <= _BARE_ANSWER else None)


def _first_line(text: str) -> str:
    spaced = re.sub(r"(?<=\w)['\u2019](?=\w)", " ", text)  # so that "I'm" starts with the word I
    return _DECORATION.sub("", spaced).strip().partition("\n")[0]


def _letter(line: str, options: int | None) -> str | None:
    if not (found := _LETTER.match(line)):
        return None
    bracket, letter, rest = found.groups()
    # "I cannot see" and "A cat" start with a word, and "a good one" or "e.g." prove nothing.
    is_word = letter in "AI" and not bracket and not _CHOSEN.match(rest)
    if is_word or _ANOTHER_LETTER.match(rest) or (letter.islower() and rest.strip(" .)")):
        return None
    return letter.upper() if letter.upper() in string.ascii_uppercase[:options] else None


def _number(line: str) -> str | None:
    return plain_number(found[1].rstrip(",")) if (found := _AMOUNT.match(line)) else None
