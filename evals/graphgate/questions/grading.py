"""What a reply's final answer is, and whether it is right. Nothing here ever guesses."""

import re
import string

from graphgate.questions import drawn, upstream
from graphgate.questions.columns import plain_number

_MARKER = re.compile(
    r"\banswer[*_ ]{0,4}(?:is\b[*_ ]{0,4}:?|[:\uff1a])"
    r"|\b(?:correct|best) (?:option|choice) is\b:?|\\boxed\b|^####(?= *[-$]?\d[\d,.]* *$)",
    re.IGNORECASE | re.MULTILINE,
)
_DECORATION = re.compile(r"\\[a-zA-Z]+|\\[()\[\] ,]|[*_`$\"'{}<>\[\]#]")
_LETTER = re.compile(r"\s*(?:(?i:option|choice|letter)\s+)?(\()?([A-Za-z])(?!\w)(.*)")
_ANOTHER_LETTER = re.compile(
    r"\)?\s*(?:/|,|&|\bor\b|\band\b)[\s,]*(?:or |and )?\(?[A-Z]\)?(?:[\s.,/]|$)"
)
_CHOSEN = re.compile(r"\s*(?:$|[^\w\s]|(?:is|because|since|as)\b)")
_AMOUNT = re.compile(r"\s*(-?\d[\d,]*(?:\.\d+)?)([^\d]*)$")
_WINDOW = 200  # characters after a marker in which its answer may stand


def grade(
    kind: str, protocol: str, text: str, expected: str, options: int | None
) -> tuple[str | None, bool]:
    """The answer that was read, if any, and whether it is the expected one."""
    if kind == "math":
        given = upstream.boxed(text)
        if given is None and protocol == "complete":
            given = _final_number(text)
        return given, given is not None and _same_value(expected, given)
    if kind == drawn.NAME:
        given = drawn.read_answer(text, expected)
    else:
        given = upstream.letter(text) if protocol == "sgl-eval" else _final_letter(text, options)
    return given, given == expected


def _same_value(expected: str, given: str) -> bool:
    """Two whole numbers need no symbolic algebra, which is most of a grader's time."""
    if all(re.fullmatch(r"-?[1-9][0-9]{0,14}|0", value) for value in (expected, given)):
        return expected == given
    return upstream.math_equal(expected, given)


def _after_markers(text: str) -> list[str]:
    """The first line of text after each "Answer:" and its like, without markup, last first."""
    windows = (text[marker.end() :][:_WINDOW] for marker in _MARKER.finditer(text))
    bare = (_DECORATION.sub("", re.sub(r"(?<=\w)['\u2019](?=\w)", " ", w)) for w in windows)
    return [window.strip().partition("\n")[0] for window in bare][::-1]


def _final_letter(text: str, options: int | None) -> str | None:
    whole_reply = [_DECORATION.sub("", text).strip()] if len(text.strip()) <= 8 else []
    for line in _after_markers(text) + whole_reply:
        if not (found := _LETTER.match(line)):
            continue
        bracket, letter, rest = found.groups()
        if _ANOTHER_LETTER.match(rest):
            return None
        # "I cannot see" and "A cat" start with a word, and "a) ..." or "e.g." prove nothing.
        is_word = letter in "AI" and not bracket and not _CHOSEN.match(rest)
        if is_word and letter == "I":
            return None  # a refusal takes back whatever came before it
        if is_word or (letter.islower() and rest.strip(" .)")):
            continue
        letter = letter.upper()
        return letter if letter in string.ascii_uppercase[:options] else None
    return None


def _final_number(text: str) -> str | None:
    for line in [*_after_markers(text)[:1], *([text] if plain_number(text) else [])]:
        if "\\frac" not in text[-_WINDOW:] and (found := _AMOUNT.match(line)):
            return plain_number(found[1].rstrip(","))
    return None
