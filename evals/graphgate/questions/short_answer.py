"""`grader: short-answer`: whole words and numbers, compared as a person would.

Where a reply can be read in two ways, it gets no credit.
"""

import re
import unicodedata
from decimal import Decimal
from itertools import pairwise

from text_to_num import alpha2digit

from graphgate.questions.cells import plain_number

KIND = "short-answer"
_NUMBER = r"(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_IDEOGRAPH = r"\u3040-\u30ff\u4e00-\u9fff"  # written with no spaces, so each is a word
_LETTER = rf"[^\W_{_IDEOGRAPH}]|[\u0300-\u036f\u064b-\u0652\u0900-\u0eff]"  # or a vowel's sign
_TOKEN = re.compile(
    rf"\d+(?:st|nd|rd|th)\b|{_NUMBER}|[{_IDEOGRAPH}]|\b[a-f]-(?!\w)|(?:{_LETTER})+[+#]*"
)
_UNIT = r"[%$\u20ac\u00a3\u00a5\u20b9]"
_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "billion": 9}
_SCALED = re.compile(
    r"(?<![\w.,])(\d+(?:\.\d+)?)(?: (thousand|[mb]illion)|(k))\b|(?<=\$)([\d.]+)(m)\b"
)
_SPELLINGS = [
    (r"\bcan't\b", "cannot"),
    (r"n't\b", " not"),
    (r"\bi'm\b", "i am"),
    (r"'|`|(?<!\d)\*|\*(?!\d)", ""),
    (r"(?<=\b[a-z])\.(?=[a-z]\b)", ""),  # U.S.A.
    (r"(?<=[a-z]{2})/(?=[a-z]{2})", " or "),
    (r"\b(which|each|this|that|any|no|every|the \w+) one\b", r"\1 item"),
    (r" ?per ?cent\b", "%"),
    (r"[<\u2264]", " under "),
    (r"[>\u2265]", " over "),
    (r"\bup to\b", "under"),
]
_OF_NUMBERS = [
    (rf"(?:\b(?:minus|negative) |(?<!\w)[-\u2013\u2212])({_UNIT}?)(?=\d)", r"\1-"),
    (r"(?<=\d) and a half\b", ".5"),
    (r"(?<![\w.])\.(?=\d)", "0."),
]
_CLAUSE_END = re.compile(r"[,.;:!](?:\s|$)|\n| [-\u2013] |\u2014| \(|(?<=\?)")
_DECLINES = re.compile(
    r"\bi (?:cannot|can not|could not|do not know|am not (?:able|sure))\b|\b(?:unable|sorry)\b"
    r"|\bcannot be \w+ed\b|\bnot possible to\b|\bplease (?:upload|provide|share|attach)\b"
    r"|\b(?:no|not (?:see|have) (?:an|any|the)) (?:\w+ )?(?:image|picture|photo|video)s?\b"
)
_HEDGES = {"or", "maybe", "perhaps", "possibly", "might"}
_DENIALS = {"not", "no", "never", "neither", "nor", "instead", "without", "yet"}
# Right before the answer, these make it another.
_QUALIFIERS = {"non", "than", "least", "most", "over", "under", "above", "below", "sqrt"}
_VERBS = {"is", "are", "was", "were"}
_ARTICLES = {"a", "an", "the"}
_EVERYDAY = {"yes", "no", "none", "i", *_ARTICLES}  # most sentences have one, as no answer
_SUBJECTS = {"it", "its", "there", "they", "this", "that", "he", "she", "i", "the"}
_SHORT = 2  # words, in an item of a list


def is_right(reply: str, answer: str, question: str) -> bool:
    reply, answer = _plain(reply), _plain(answer)
    said, wanted = _tokens(reply), _tokens(answer)
    if not wanted:
        return reply.strip(" .") == answer.strip(" .")
    ours, theirs = (set(re.findall(_UNIT, text)) for text in (answer, reply))
    if ours and theirs - ours:
        return False
    if said == wanted:
        return True
    if _DECLINES.search(reply) or _HEDGES & {*said} - {*wanted}:
        return False
    pieces = [reply] if _CLAUSE_END.search(answer.rstrip(".")) else _CLAUSE_END.split(reply)
    clauses = [_tokens(piece) for piece in pieces if _tokens(piece) and not piece.endswith("?")]
    if len(wanted) == 1 and wanted[0] in _EVERYDAY:
        return bool(clauses) and _opens_with(wanted[0], clauses)
    if sum(len(clause) <= _SHORT for clause in clauses) > 2:  # a list of guesses
        return False
    if any(map(plain_number, wanted)):
        asked = _tokens(_plain(question))
        # A sentence may repeat a number of the question's, as in "chart 7". Any other is a rival.
        is_a_sentence = sum(not plain_number(word) for word in said) > 1
        if {*filter(plain_number, said)} - {*wanted, *(asked if is_a_sentence else ())}:
            return False
        if len(wanted) == 1:
            clauses = [_without_echoes(clause, asked) for clause in clauses]
    return any(_states(clause, wanted) for clause in clauses)


def _opens_with(word: str, clauses: list[list[str]]) -> bool:
    """As "No, it is not" and "No it isn't" do, and "No image" does not."""
    first, *others = clauses
    stands_alone = not first[1:] or (word in ("yes", "no") and first[1] in _SUBJECTS)
    takes_it_back = any(other[-1] in {"yes", "no"} - {word} for other in others)
    return first[0] == word and stands_alone and not takes_it_back


def _without_echoes(said: list[str], asked: list[str]) -> list[str]:
    named = {pair for pair in pairwise(asked) if plain_number(pair[1]) and pair[0] not in _VERBS}
    return said[:1] + [word for before, word in pairwise(said) if (before, word) not in named]


def _states(said: list[str], wanted: list[str]) -> bool:
    for start in range(len(said)):
        before, after = said[:start], said[start + len(wanted) :]
        is_denied = _DENIALS & {*before} or (after[1:2] == ["not"] and after[0] in _VERBS)
        is_qualified = _QUALIFIERS & {*before[-1:]}
        if said[start : start + len(wanted)] == wanted and not (is_denied or is_qualified):
            return True
    return False


def _plain(text: str) -> str:
    text = re.sub(
        r"(?<=\d)(?=[\u00b2\u00b3\u00bc-\u00be\u2070-\u2079])", " ", text
    )  # 10² is no 102
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").strip()
    for pattern, usual in _SPELLINGS:
        text = re.sub(pattern, usual, text)
    text = alpha2digit(_SCALED.sub(_multiplied, text), "en", 0)
    for pattern, usual in _OF_NUMBERS:
        text = re.sub(pattern, usual, text)
    return str(text)


def _multiplied(found: re.Match[str]) -> str:
    number, scale = filter(None, found.groups())
    return f"{Decimal(number).scaleb(_SCALES[scale]):f}" if plain_number(number) else found[0]


def _tokens(text: str) -> list[str]:
    tokens = []
    for token in _TOKEN.findall(text):
        is_a_code = re.match(r"0\d", token)  # such as a postcode
        tokens.append(token if is_a_code else plain_number(token) or token)
    # "The cat" is "a cat", but "vitamin A" is no mere vitamin.
    return [token for token in tokens[:-1] if token not in _ARTICLES] + tokens[-1:]
