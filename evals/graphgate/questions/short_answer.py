"""`grader: short-answer`: whole words and numbers, compared as a person would."""

import re
import unicodedata
from itertools import pairwise

from text_to_num import alpha2digit

from graphgate.questions.cells import plain_number

KIND = "short-answer"
_NUMBER = r"(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_IDEOGRAPH = r"\u3040-\u30ff\u4e00-\u9fff"  # written with no spaces, so each is a word
_TOKEN = re.compile(rf"{_NUMBER}|[{_IDEOGRAPH}]|[^\W_{_IDEOGRAPH}]+[+#]*")
_CURRENCY = r"[$\u20ac\u00a3\u00a5\u20b9]"
_CLAUSE_END = re.compile(r"[,.;:!](?:\s|$)|\n| [-\u2013] |\u2014")
_DECLINES = re.compile(
    r"\b(?:cannot|can not|could not|unable|sorry|not (?:able|sure|possible))\b"
    r"|\bi (?:\w+ )?(?:not|see no)\b"
    r"|\bno (?:\w+ )?(?:image|picture|photo|video|attachment)s?\b"
)
# Beside the answer, these make it another answer, or one of several.
_BEFORE = {"not", "no", "never", "neither", "nor", "or", "than", "least", "most", "over", "under"}
_AFTER = {"or", "nor"}
_ARTICLES = {"a", "an", "the"}
_EVERYDAY = {"yes", "no", "none", "i", *_ARTICLES}  # most sentences have one, as no answer


def is_right(reply: str, answer: str, question: str) -> bool:
    reply, answer = _plain(reply), _plain(answer)
    said, wanted = _tokens(reply), _tokens(answer)
    if not wanted:
        return reply.strip(" .") == answer.strip(" .")
    ours, theirs = (set(re.findall(_CURRENCY, text)) for text in (answer, reply))
    if ours and theirs - ours:
        return False
    if said == wanted:
        return True
    if _DECLINES.search(reply):
        return False
    if len(wanted) == 1 and wanted[0] in _EVERYDAY:
        first, *others = map(_tokens, _CLAUSE_END.split(reply))
        return first == wanted and not any(one in (["yes"], ["no"]) for one in others)
    clauses = [_tokens(clause) for clause in _clauses(reply, answer)]
    if any(map(plain_number, wanted)):
        # A number of the question's may be repeated, as in "chart 7". Any other is a second answer.
        asked = _tokens(_plain(question))
        if {*filter(plain_number, said)} - {*wanted, *asked}:
            return False
        if len(wanted) == 1:
            clauses = [_without_echoes(clause, asked) for clause in clauses]
    return any(_states(clause, wanted) for clause in clauses)


def _without_echoes(said: list[str], asked: list[str]) -> list[str]:
    pairs = set(pairwise(asked))
    echoes = [at for at, pair in enumerate(pairwise(said), 1) if pair in pairs]
    return [word for at, word in enumerate(said) if at not in echoes or not plain_number(word)]


def _clauses(reply: str, answer: str) -> list[str]:
    return [reply] if _CLAUSE_END.search(answer.rstrip(".")) else _CLAUSE_END.split(reply)


def _states(said: list[str], wanted: list[str]) -> bool:
    for start in range(len(said)):
        end = start + len(wanted)
        is_qualified = _BEFORE & {*said[:start][-1:]} or _AFTER & {*said[end : end + 1]}
        if said[start:end] == wanted and not is_qualified and "not" not in said[:start]:
            return True
    return False


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2212", "-").strip()
    text = re.sub(r"n['\u2019]t\b", " not", re.sub(r"\bcan['\u2019]t\b", "cannot", text))
    text = re.sub(r"\bminus (?=\d)", "-", alpha2digit(re.sub(r"[*`]", "", text), "en", 0))
    text = re.sub(rf"-({_CURRENCY})", r"\1-", text)
    return re.sub(r"(?<![\w.])\.(?=\d)", "0.", text)


def _tokens(text: str) -> list[str]:
    tokens = [plain_number(token) or token for token in _TOKEN.findall(text)]
    # "The cat" is "a cat", but "vitamin A" is no mere vitamin.
    return [token for token in tokens[:-1] if token not in _ARTICLES] + tokens[-1:]
