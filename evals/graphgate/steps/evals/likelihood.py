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
from graphgate.steps.evals.progress import EvalProgress
from graphgate.steps.evals.scoring import Scoring
from graphgate.steps.step import Judgement
from graphgate.store.answers import Answer, Answers
from graphgate.store.records import EvalRecord

_LETTER_TOKEN = re.compile(r"[\W_]*([A-Z])[\W_]*")
_LONE_LETTER = re.compile(r"(?<![A-Za-z])[A-Z](?![A-Za-z])")
_CERTAIN = math.log(0.99)  # a token that is less likely has others, which the server must list


class ByLikelihood(Scoring):
    """An answer's credit is the share that the right option has of all options' probability."""

    is_quick = True
    has_score = False
    flaws = ("empty", "unparsed")  # most replies reach their cap, so that is no flaw

    def mark(self, answer: Answer, reply: Reply, question: Question, known: bool) -> Answer:
        tokens = after_thinking(reply.steps)
        if known and _is_still_thinking(reply, tokens):
            return Answer(id=answer.id, error="it was still thinking", unscored="thinking")
        if not _has_all_candidates(reply):
            return Answer(id=answer.id, error="no log-probabilities", unscored="no_logprobs")
        chances = options(tokens, question.options or len(string.ascii_uppercase))
        return answer.with_options(chances, question.expected)

    def judge(self, answers: list[Answer], record: EvalRecord, progress: EvalProgress) -> Judgement:
        credits = np.array([answer.credit for answer in answers])
        mean = statistics.fmean(credits)
        judgement = Judgement(figures={"mean_likelihood": mean})
        if not record.known_answers:
            # Two sides that never offer a letter would not diverge at all.
            if not any(answer.mass for answer in answers):
                no_letters = progress.finding("error", "no_letters", count=len(answers))
                judgement.findings.append(no_letters)
            return judgement

        without_option = sum(not _names_an_option(answer) for answer in answers)
        if 2 * without_option > len(answers):
            judgement.findings.append(progress.finding("error", "no_letters", count=without_option))
        above_chance = credits - _by_chance(answers)
        (at_least, _), _ = loss.mean_change(above_chance)
        if at_least <= 0:
            chance = mean - float(above_chance.mean())
            doubt = progress.finding("error", "at_chance", mean=mean, chance=chance)
            judgement.follow_ups = {"pass": [doubt], "warn": [doubt]}
        return judgement

    def beside(self, ours: Answers, theirs: Answers) -> Answers:
        """Count a reply that names no option only for the probability that it leaves on them."""
        counted = []
        for key, (answer,) in ours.by_id.items():
            share = 1.0
            if key in theirs.by_id and not _names_an_option(answer):
                usual_mass = theirs.by_id[key][0].mass
                if usual_mass:
                    share = min(1, answer.mass / usual_mass)
            counted.append(answer.model_copy(update={"likelihood": answer.credit * share}))
        return Answers.of(counted)


def _is_still_thinking(reply: Reply, tokens: list[Token]) -> bool:
    """Say whether the reply ended within its thoughts. `tokens` follow any that it closed."""
    if reply.reasoning and reply.cut_off_thinking:
        return True
    for token, _ in tokens:
        if token.strip():
            return bool(thinking.OPEN.fullmatch(token.strip()))
    return False


def _has_all_candidates(reply: Reply) -> bool:
    """Say whether the server listed each token's rivals. Without them, any letter seems certain."""
    for said, candidates in reply.steps:
        if len(candidates) == 1 and candidates[said] < _CERTAIN:
            return False
    return reply.lists_candidates and is_measured(reply.steps)


def _names_an_option(answer: Answer) -> bool:
    """Say whether the reply's text has the letter of any option."""
    letters = set(_LONE_LETTER.findall(answer.text))
    return answer.extracted is not None and not letters.isdisjoint(answer.options or ())


def _by_chance(answers: list[Answer]) -> loss.Floats:
    """Return the credit that each answer would get if it had nothing to do with its question.

    That is an even share, or else what its favourite letters earn on the whole answer key.
    """
    even = np.array([1 / len(answer.options or "?") for answer in answers])
    answer_key = Counter(answer.expected for answer in answers if answer.expected)
    if len(answer_key) < 2:
        return even
    by_habit = np.zeros(len(answers))
    for index, answer in enumerate(answers):
        for letter, chance in (answer.options or {}).items():
            share = chance / (answer.mass or 1)
            by_habit[index] += share * answer_key[letter] / answer_key.total()
    if by_habit.mean() > even.mean():
        return by_habit
    return even


def after_thinking(tokens: list[Token]) -> list[Token]:
    """Return the tokens after the thoughts, which a model that must think may leave empty."""
    for index, (token, _) in enumerate(tokens):
        if thinking.CLOSE.fullmatch(token.strip()):
            return tokens[index + 1 :]
    return tokens


def options(tokens: list[Token], count: int) -> dict[str, float]:
    """Return the chance that each letter is the first one to be said, along the greedy reply.

    So "B", " B" and "Answer: B" all count for B. A letter that the server does not list has none.
    """
    chances = dict.fromkeys(string.ascii_uppercase[:count], 0.0)
    chance_so_far = 1.0  # of the reply up to this token
    next_tokens = [token for token, _ in tokens[1:]] + [""]
    for (said, candidates), next_token in zip(tokens, next_tokens, strict=False):
        is_word = _starts_a_word(said, next_token)
        for token, logprob in candidates.items():
            if _letter(token) in chances and not (is_word and token == said):
                chances[_letter(token)] += chance_so_far * math.exp(min(0, logprob))
        if _letter(said) in chances and not is_word:
            break
        chance_so_far *= math.exp(min(0, candidates[said]))
    return {letter: round(chance, 6) for letter, chance in chances.items()}


def _letter(token: str) -> str:
    """Return the capital letter that a token such as " (B" consists of, or else nothing."""
    match = _LETTER_TOKEN.fullmatch(token)
    if not match:
        return ""
    return match[1]


def _starts_a_word(token: str, next_token: str) -> bool:
    """Say whether a capital is no option, but a word or its start: "A cat", "I'm", "C|ertainly"."""
    if not token[-1:].isupper():
        return False
    if token[-1] in "AI":
        return bool(re.match(r"[ '\u2019]?[a-z]", next_token))
    return bool(re.match(r"[a-z]", next_token))
