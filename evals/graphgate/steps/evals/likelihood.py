"""`scoring: likelihood`: the right option's probability, read from a short greedy reply."""

import math
import re
import statistics
import string
from collections import Counter

import numpy as np

from graphgate.common import thinking
from graphgate.engine.replies import Reply, Token, is_measured
from graphgate.questions.columns import Question
from graphgate.stats import loss
from graphgate.steps.evals.scoring import Scoring
from graphgate.steps.step import Judgement
from graphgate.store.answers import Answer, Answers
from graphgate.store.records import EvalRecord
from graphgate.store.result import finding

_LETTER = re.compile(r"[\W_]*([A-Z])[\W_]*")
_CERTAIN = math.log(0.99)  # a token that is less likely has others, which the server must list


class ByLikelihood(Scoring):
    is_quick, has_score, faults = True, False, ("empty", "unparsed")  # most reach their cap

    def mark(self, answer: Answer, reply: Reply, question: Question, known: bool) -> Answer:
        tokens = after_thinking(reply.steps)
        first = next((token.strip() for token, _ in tokens if token.strip()), "")
        is_thinking = thinking.OPEN.fullmatch(first) or (reply.reasoning and reply.cut_off_thinking)
        if is_thinking and known:
            return Answer(id=answer.id, error="it was still thinking", unscored="thinking")
        # Without the other candidates, the letter that was said would seem certain.
        is_alone = any(len(top) == 1 and top[said] < _CERTAIN for said, top in reply.steps)
        if is_alone or not (reply.lists_candidates and is_measured(reply.steps)):
            return Answer(id=answer.id, error="no log-probabilities", unscored="no_logprobs")
        chances = options(tokens, question.options or len(string.ascii_uppercase))
        return answer.with_options(chances, question.expected)

    def judge(self, answers: list[Answer], record: EvalRecord) -> Judgement:
        mean = statistics.fmean(answer.credit for answer in answers)
        judgement = Judgement(figures={"mean_likelihood": mean})
        if not record.known_answers:
            if not any(
                answer.mass for answer in answers
            ):  # two such sides would not diverge at all
                judgement.findings.append(finding("error", "no_letters", count=len(answers)))
            return judgement
        wordless = sum(not _names_an_option(answer) for answer in answers)
        if 2 * wordless > len(answers):
            judgement.findings.append(finding("error", "no_letters", count=wordless))
        above = np.array([answer.credit for answer in answers]) - _by_chance(answers)
        if loss.mean_change(above)[0][0] <= 0:
            doubt = finding("error", "at_chance", mean=mean, chance=mean - float(above.mean()))
            judgement.follow_ups = {"pass": [doubt], "warn": [doubt]}
        return judgement

    def beside(self, ours: Answers, theirs: Answers) -> Answers:
        """A reply that names no option counts only for the probability that it leaves on them."""
        counted = []
        for key, (answer,) in ours.by_id.items():
            usual = theirs.by_id[key][0].mass if key in theirs.by_id else 0
            share = 1 if _names_an_option(answer) or not usual else min(1, answer.mass / usual)
            counted.append(answer.model_copy(update={"likelihood": answer.credit * share}))
        return Answers.of(counted)


def _names_an_option(answer: Answer) -> bool:
    said = re.findall(r"(?<![A-Za-z])[A-Z](?![A-Za-z])", answer.text)
    return answer.extracted is not None and not set(said).isdisjoint(answer.options or ())


def _by_chance(answers: list[Answer]) -> loss.Floats:
    """Each answer's credit if it had nothing to do with its question.

    That is an even share, or else what its favourite letters earn on the whole answer key.
    """
    even = np.array([1 / len(answer.options or "?") for answer in answers])
    key = Counter(answer.expected for answer in answers if answer.expected)
    if len(key) < 2:
        return even
    by_habit = np.zeros(len(answers))
    for index, answer in enumerate(answers):
        for letter, chance in (answer.options or {}).items():
            by_habit[index] += chance / (answer.mass or 1) * key[letter] / key.total()
    return by_habit if by_habit.mean() > even.mean() else even


def after_thinking(tokens: list[Token]) -> list[Token]:
    """A model that can't stop thinking may still leave its thoughts empty."""
    for index, (token, _) in enumerate(tokens):
        if thinking.CLOSE.fullmatch(token.strip()):
            return tokens[index + 1 :]
    return tokens


def options(tokens: list[Token], count: int) -> dict[str, float]:
    """The chance that each letter is the first one to be said, along the greedy reply.

    So "B", " B" and "Answer: B" all count for B. A letter that the server does not list has none.
    """
    chances, reach = dict.fromkeys(string.ascii_uppercase[:count], 0.0), 1.0
    following = [token for token, _ in tokens[1:]] + [""]
    for (said, top), after in zip(tokens, following, strict=False):
        is_word = _starts_a_word(said, after)
        for token, logprob in top.items():
            if _letter(token) in chances and not (is_word and token == said):
                chances[_letter(token)] += reach * math.exp(min(0, logprob))
        if _letter(said) in chances and not is_word:
            break
        reach *= math.exp(min(0, top[said]))
    return {letter: round(chance, 6) for letter, chance in chances.items()}


def _letter(token: str) -> str:
    match = _LETTER.fullmatch(token)
    return match[1] if match else ""


def _starts_a_word(token: str, after: str) -> bool:
    """As in "A cat", "I'm" and "C" + "ertainly"."""
    if not token[-1:].isupper():
        return False
    return bool(re.match(r"[ '\u2019]?[a-z]" if token[-1] in "AI" else r"[a-z]", after))
