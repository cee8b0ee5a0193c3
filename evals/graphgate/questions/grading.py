"""Finds a reply's final answer, and says whether it is right. Nothing here ever guesses."""

import json
import re
import string
import unicodedata
from collections.abc import Callable

from graphgate.common import thinking
from graphgate.questions import drawn, ocr, short_answer, upstream, user_grader
from graphgate.questions.cells import plain_number

_ANSWER_ELSEWHERE = r"\u7b54\u6848|\u7b54\u3048|\uc815\ub2f5"  # Chinese, Japanese and Korean
# What announces an answer: a label such as "Answer:", a box, or prose such as "the answer is".
_MARKER = re.compile(
    rf"(?P<label>(?:\banswer|{_ANSWER_ELSEWHERE})[*_ ]{{0,4}}[:\uff1a]"
    r"|^####(?= *[-$]?\d[\d,.]* *$))|(?P<box>\\boxed\b)"
    r"|\b(?:answer|(?:correct|best) (?:option|choice))[*_ ]{1,4}is\b[*_ ]{0,4}:?"
    r"|\u7b54\u6848[\u662f\u4e3a][*_ ]{0,4}[:\uff1a]?",
    re.IGNORECASE | re.MULTILINE,
)
# The tags that some models put round an answer, in place of LaTeX's box.
_MODELS_BOX = re.compile(
    r"(?:<\|begin_of_box\|>|<answer>)([^|]{0,400}?)(?:<\|end_of_box\|>|</answer>)"
)
_BOXED_LETTER = re.compile(r"(\\boxed\s*\{\s*(?:\\\w+\{|\*\*)?\s*)([A-Z])(?=[\s*]*\})")
_TWO_BOXES = re.compile(r"\\boxed\{\w\}\W*or\W*\\boxed\{\w\}\W*$")
# Markdown, LaTeX and quotes, which do not change what an answer is.
_DECORATION = re.compile(
    r"\\(?:text\w*|mbox|math(?:bf|rm|it)|boxed)\b|\\[()\[\] ,$%]|(?<!\d)\*|\*(?!\d)"
    r"|[_`$\"'{}<>\[\]#]"
)
_LETTER = re.compile(r"\s*(?:(?i:option|choice|letter)\s+)?(\()?([A-Za-z])(?!\w)(.*)")
# What follows the first letter in "A or B" and "A, C".
_ANOTHER_LETTER = re.compile(
    r"\)?\s*(?:[/,&\u3001\u6216\u548c\u4e0e]|\bor\b|\band\b)[\s,]*(?:or |and )?"
    r"\(?(?!I [a-z])[A-Z]\)?(?:[\s.,/\u3001\u3002]|$)"
)
# What may follow "A" or "I" if it is an option's letter, and not a word.
_CHOSEN = re.compile(r"\s*(?:$|[^\w\s]|(?:is|because|since|as)\b)")
_OPTION_LINE = re.compile(r"\(?([A-Z])(?:[.):]| [-\u2013\u2014] )\s*(.*)")
_CORRESPONDS = re.compile(
    r"\b(?:correspond(?:s|ing)? to|match(?:es|ing)) (?=[*_]*(?:option|choice)\b)", re.IGNORECASE
)
_DOUBT = re.compile(r"n't|\b(?:no|not|none|nothing|neither|never|if|whether|would)\b|\?", re.I)
_AMOUNT = re.compile(r"\s*(-?\d[\d,]*(?:\.\d+)?)([^\d\\^]*)$")
# A space between the thousands of a number.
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
    """Return the answer that was read from a reply, if any, and whether it is the expected one.

    `options` is the number of the question's options, if that is known.
    """
    said = thinking.answer(text).strip()
    file_and_function = user_grader.parts(kind)
    if not said and (kind in _READ_WHOLE or file_and_function):
        return None, False  # whatever a lenient grader would make of it
    if kind in (ocr.KIND, ocr.FORMULA):
        return said[:_WINDOW], ocr.is_right(kind, said, expected)
    if file_and_function:
        return said[:_WINDOW], user_grader.is_right(*file_and_function, said, expected)
    if kind == short_answer.KIND:
        said = _marked(_plain(text)) or said
        answers = json.loads(expected)
        is_right = any(short_answer.is_right(said, answer, question) for answer in answers)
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
    """Drop a reply's thoughts, which hold drafts, and turn a model's own boxes into LaTeX's."""

    def respell(box: re.Match[str]) -> str:
        content = box[1]
        if _MARKER.search(content):
            return f" {content}\n"
        return f"\\boxed{{{content.strip()}}}"

    return _MODELS_BOX.sub(respell, thinking.answer(text))


def _marked(text: str) -> str:
    """Return what the last "Answer:", "the answer is" or box holds, without its LaTeX.

    It is empty if there is no such marker, or if a word such as "maybe" comes right before it.
    """
    markers = list(_MARKER.finditer(text))
    if not markers:
        return ""
    last = markers[-1]
    if re.search(r"\b(?:or|not|if|maybe)\W*(?:the )?$", text[: last.start()], re.I):
        return ""
    line = text[last.end() :].lstrip("*_ \n").partition("\n")[0]
    line = re.sub(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}", r"\1/\2", line)
    line = line.replace("{,}", ",")
    return re.sub(r"\\(?:text|math)\w*|[\\{}]", " ", line).strip()


def _value(text: str) -> str | None:
    """Return the number or the formula that a reply gives as its answer, without its unit."""
    text = _THIN_SPACE.sub("", text)
    boxed = upstream.boxed(text)
    if boxed is None:
        return _final(text, _number)
    line = _first_line(re.sub(r"\\(?: |text\w*|mbox|mathrm)", " ", boxed))
    match = re.fullmatch(r"(\S+?)\s+([A-Za-z]{2}[A-Za-z /.]*)", line)
    if not match:
        return boxed
    amount, words = match.groups()
    if not (re.search(r"\\text|\\mbox", boxed) or _UNIT.match(words)):
        return boxed  # such as `3 xy`
    if _SCALE.match(words.lower()) or _NO_UNIT.match(words):
        return None
    return plain_number(amount) or boxed


def _choice(text: str, options: int | None, question: str) -> str | None:
    """Return the letter of the one option that a reply chooses."""

    def read(line: str) -> str | None:
        return _letter(unicodedata.normalize("NFKC", line), options)

    if _TWO_BOXES.search(text):
        return None
    # In brackets, a boxed A or I can't be taken for a word.
    letter = _final(_BOXED_LETTER.sub(r"\1(\2)", text), read)
    if letter:
        return letter
    if any(marker["label"] for marker in _MARKER.finditer(text)):
        return None
    return read(_restated_option(text, question)) or read(_corresponding_option(text))


def _restated_option(text: str, question: str) -> str:
    """Return the letter of an option that a reply restates, as in `D. 16 ohms`, or else "".

    It must be the first or the last line, and no other line may have an option.
    """
    lines = []
    option_lines = []
    for written in text.splitlines():
        line = _first_line(written)
        if line:
            lines.append(line)
        match = _OPTION_LINE.fullmatch(line)
        if match:
            option_lines.append(match)
    if len(option_lines) != 1:
        return ""
    option_line = option_lines[0]
    if option_line[0] not in (lines[0], lines[-1]):
        return ""
    letter, said = option_line.groups()
    if not said and len(lines) > 1:
        return ""  # a bare letter may only start a list, or be taken back

    offered = re.findall(rf"^{letter}\) (.*)", question, re.MULTILINE)
    in_reply = _comparable(said)
    in_question = _comparable(offered[-1]) if offered else ""
    if in_reply and in_question and in_reply != in_question:
        return ""
    return letter


def _comparable(option: str) -> str:
    """Reduce an option's text to its letters and digits, in lower case."""
    return re.sub(r"\W", "", _first_line(option)).lower()


def _corresponding_option(text: str) -> str:
    """Return what follows "corresponds to", if that comes once, and in a sentence that is sure."""
    markers = list(_CORRESPONDS.finditer(text))
    if len(markers) != 1:
        return ""
    before = text[: markers[0].start()]
    after = text[markers[0].end() :]
    start_of_sentence = re.split(r"[.!]\s|\n", before)[-1]
    if _DOUBT.search(start_of_sentence + after):
        return ""
    return _first_line(after[:_WINDOW])


def _same_value(expected: str, given: str) -> bool:
    """Say whether two numbers or formulas are equal.

    Two whole numbers need no symbolic algebra, which is most of a grader's time.
    """
    if all(re.fullmatch(r"-?[1-9][0-9]{0,14}|0", value) for value in (expected, given)):
        return expected == given
    return upstream.math_equal(expected, given)


def _final(text: str, read: Callable[[str], str | None]) -> str | None:
    """Return what `read` makes of the last "Answer:" or box.

    Prose such as "the answer is" counts only if that gives nothing. An "Answer:" that can't be
    read takes back whatever came before it.
    """
    in_prose = None
    for marker in reversed(list(_MARKER.finditer(text))):
        answer = read(_first_line(text[marker.end() : marker.end() + _WINDOW]))
        if answer and (marker["label"] or marker["box"]):
            return answer
        if marker["label"]:
            return in_prose
        if not in_prose:
            in_prose = answer
    if in_prose:
        return in_prose
    if len(text.strip()) <= _BARE_ANSWER:
        return read(_first_line(text))
    return None


def _first_line(text: str) -> str:
    """Return the first line that is left when a text's decoration is taken out."""
    spaced = re.sub(r"(?<=\w)['\u2019](?=\w)", " ", text)  # so that "I'm" starts with the word I
    return _DECORATION.sub("", spaced).strip().partition("\n")[0]


def _letter(line: str, options: int | None) -> str | None:
    """Return the option's letter that a line starts with, if it surely chooses that one alone."""
    match = _LETTER.match(line)
    if not match:
        return None
    bracket, letter, rest = match.groups()
    # "I cannot see" and "A cat" start with a word, and "a good one" or "e.g." prove nothing.
    is_word = letter in "AI" and not bracket and not _CHOSEN.match(rest)
    if is_word or _ANOTHER_LETTER.match(rest) or (letter.islower() and rest.strip(" .)")):
        return None
    if letter.upper() not in string.ascii_uppercase[:options]:
        return None
    return letter.upper()


def _number(line: str) -> str | None:
    """Return the one number that a line starts with, unless a word such as "million" scales it."""
    match = _AMOUNT.match(line)
    if not match:
        return None
    amount, rest = match.groups()
    if _SCALE.match(rest):
        return None
    return plain_number(amount.rstrip(","))
