"""What a reply's final answer is, and whether it is right. Nothing here ever guesses."""

import json
import re
import string
import unicodedata
from collections.abc import Callable

from graphgate.common import thinking
from graphgate.questions import drawn, ocr, short_answer, upstream, user_grader
from graphgate.questions.cells import plain_number

_ANSWER_ELSEWHERE = r"\u7b54\u6848|\u7b54\u3048|\uc815\ub2f5"  # Chinese, Japanese and Korean
_MARKER = re.compile(
    rf"(?P<label>(?:\banswer|{_ANSWER_ELSEWHERE})[*_ ]{{0,4}}[:\uff1a]"
    r"|^####(?= *[-$]?\d[\d,.]* *$))|(?P<box>\\boxed\b)"
    r"|\b(?:answer|(?:correct|best) (?:option|choice))[*_ ]{1,4}is\b[*_ ]{0,4}:?"
    r"|\u7b54\u6848[\u662f\u4e3a][*_ ]{0,4}[:\uff1a]?",
    re.IGNORECASE | re.MULTILINE,
)
_OWN_BOX = re.compile(
    r"(?:<\|begin_of_box\|>|<answer>)([^|]{0,400}?)(?:<\|end_of_box\|>|</answer>)"
)
_BOXED_LETTER = re.compile(r"(\\boxed\s*\{\s*(?:\\\w+\{|\*\*)?\s*)([A-Z])(?=[\s*]*\})")
_TWO_BOXES = re.compile(r"\\boxed\{\w\}\W*or\W*\\boxed\{\w\}\W*$")
_DECORATION = re.compile(
    r"\\(?:text\w*|mbox|math(?:bf|rm|it)|boxed)\b|\\[()\[\] ,$%]|(?<!\d)\*|\*(?!\d)"
    r"|[_`$\"'{}<>\[\]#]"
)
_LETTER = re.compile(r"\s*(?:(?i:option|choice|letter)\s+)?(\()?([A-Za-z])(?!\w)(.*)")
_ANOTHER_LETTER = re.compile(
    r"\)?\s*(?:[/,&\u3001\u6216\u548c\u4e0e]|\bor\b|\band\b)[\s,]*(?:or |and )?"
    r"\(?(?!I [a-z])[A-Z]\)?(?:[\s.,/\u3001\u3002]|$)"
)
_CHOSEN = re.compile(r"\s*(?:$|[^\w\s]|(?:is|because|since|as)\b)")
_OPTION_LINE = re.compile(r"\(?([A-Z])(?:[.):]| [-\u2013\u2014] )\s*(.*)")
_CORRESPONDS = re.compile(
    r"\b(?:correspond(?:s|ing)? to|match(?:es|ing)) (?=[*_]*(?:option|choice)\b)", re.IGNORECASE
)
_DOUBT = re.compile(r"n't|\b(?:no|not|none|nothing|neither|never|if|whether|would)\b|\?", re.I)
_AMOUNT = re.compile(r"\s*(-?\d[\d,]*(?:\.\d+)?)([^\d\\^]*)$")
_THIN_SPACE = re.compile(r"(?<=\d)(?:,?\\[,;:! ]|[~\u00a0\u2009\u202f])(?=\d{3}(?!\d))")
_SCALE = re.compile(r"\s*(?:(?:hundred|thousand|[mb]illion|trillion)s?\b|[\u5343\u4e07\u4ebf])")
_NO_UNIT = re.compile(r"(?:or|and|to|pi|half|halves|thirds?|squared|cubed|factorial)\b")
_UNIT = re.compile(r"[a-z]{4}")
_READ_WHOLE = (ocr.KIND, ocr.FORMULA, short_answer.KIND)  # the others first look for an answer
_BARE_ANSWER = 8  # a reply this short needs no marker
_WINDOW = 200  # characters after a marker in which its answer may stand


def grade(
    kind: str, protocol: str, text: str, expected: str, options: int | None, question: str = ""
) -> tuple[str | None, bool]:
    """The answer that was read, if any, and whether it is the expected one."""
    said = thinking.answer(text).strip()
    if not said and (kind in _READ_WHOLE or user_grader.parts(kind)):
        return None, False  # whatever a lenient grader would make of it
    if kind in (ocr.KIND, ocr.FORMULA):
        return said[:_WINDOW], ocr.is_right(kind, said, expected)
    if named := user_grader.parts(kind):
        return said[:_WINDOW], user_grader.is_right(*named, said, expected)
    if kind == short_answer.KIND:
        said = _marked(_plain(text)) or said
        is_right = any(short_answer.is_right(said, one, question) for one in json.loads(expected))
        return said[:_WINDOW], is_right
    if kind == "math":
        given = _value(_plain(text)) if protocol == "complete" else upstream.boxed(text)
        return given, given is not None and _same_value(expected, given)
    if kind == drawn.NAME:
        given = drawn.read_answer(text, expected)
    elif protocol == "sgl-eval":
        given = upstream.letter(text)
    else:
        given = _choice(_plain(text), options, question)
    return given, given == expected


def _plain(text: str) -> str:
    """Without the drafts in its thoughts, and with a model's own kind of box as a LaTeX one."""

    def usual(box: re.Match[str]) -> str:
        return f" {box[1]}\n" if _MARKER.search(box[1]) else f"\\boxed{{{box[1].strip()}}}"

    return _OWN_BOX.sub(usual, thinking.answer(text))


def _marked(text: str) -> str:
    """What the last "Answer:", "the answer is" or box holds, if there is one."""
    markers = list(_MARKER.finditer(text))
    if not markers or re.search(
        r"\b(?:or|not|if|maybe)\W*(?:the )?$", text[: markers[-1].start()], re.I
    ):
        return ""
    line = text[markers[-1].end() :].lstrip("*_ \n").partition("\n")[0]
    line = re.sub(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}", r"\1/\2", line).replace("{,}", ",")
    return re.sub(r"\\(?:text|math)\w*|[\\{}]", " ", line).strip()


def _value(text: str) -> str | None:
    text = _THIN_SPACE.sub("", text)
    if (boxed := upstream.boxed(text)) is None:
        return _final(text, _number)
    words = _first_line(re.sub(r"\\(?: |text\w*|mbox|mathrm)", " ", boxed))
    found = re.fullmatch(r"(\S+?)\s+([A-Za-z]{2}[A-Za-z /.]*)", words)
    if not (found and (re.search(r"\\text|\\mbox", boxed) or _UNIT.match(found[2]))):
        return boxed  # such as `3 xy`
    if _SCALE.match(found[2].lower()) or _NO_UNIT.match(found[2]):
        return None
    return plain_number(found[1]) or boxed


def _choice(text: str, options: int | None, question: str) -> str | None:
    def read(line: str) -> str | None:
        return _letter(unicodedata.normalize("NFKC", line), options)

    if _TWO_BOXES.search(text):
        return None
    if found := _final(_BOXED_LETTER.sub(r"\1(\2)", text), read):
        return found
    if any(marker["label"] for marker in _MARKER.finditer(text)):
        return None
    return read(_restated_option(text, question)) or read(_corresponding_option(text))


def _restated_option(text: str, question: str) -> str:
    """`D. 16 ohms` as the first or the last line, if no other line has an option."""
    lines = [line for line in map(_first_line, text.splitlines()) if line]
    listed = [found for found in map(_OPTION_LINE.fullmatch, lines) if found]
    if len(listed) != 1 or listed[0][0] not in (lines[0], lines[-1]):
        return ""
    letter, said = listed[0].groups()
    offered = re.findall(rf"^{letter}\) (.*)", question, re.MULTILINE)
    if not said and len(lines) > 1:
        return ""  # a bare letter may only start a list, or be taken back
    ours, theirs = (
        re.sub(r"\W", "", _first_line(t)).lower() for t in (said, *(offered[-1:] or [""]))
    )
    return letter if ours == theirs or not (ours and theirs) else ""


def _corresponding_option(text: str) -> str:
    """What follows "corresponds to", if that comes once, and in a sentence that is sure."""
    if len(markers := list(_CORRESPONDS.finditer(text))) != 1:
        return ""
    before, after = text[: markers[0].start()], text[markers[0].end() :]
    sentence = re.split(r"[.!]\s|\n", before)[-1]
    return "" if _DOUBT.search(sentence + after) else _first_line(after[:_WINDOW])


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
    found = _AMOUNT.match(line)
    return plain_number(found[1].rstrip(",")) if found and not _SCALE.match(found[2]) else None
