"""How two sides' probabilities differ, question by question."""

import math
import statistics
from collections.abc import Mapping

import numpy as np

from graphgate.stats import loss
from graphgate.steps.evals import paired
from graphgate.steps.evals.records import Answer, QuestionRecord
from graphgate.store.result import Comparison

_MOST_MOVED = 10
_UNLISTED = 1e-4  # is added to each option, as one outside the top tokens is not impossible

Answers = Mapping[str, Answer]


def _distribution(answer: Answer) -> dict[str, float]:
    chances = {letter: chance + _UNLISTED for letter, chance in (answer.options or {}).items()}
    return {letter: chance / sum(chances.values()) for letter, chance in chances.items()}


def divergences(before: Answers, after: Answers) -> dict[str, float]:
    """Kullback-Leibler, over the options, for each question that both answered."""
    found = {}
    for key in before.keys() & after.keys():
        theirs, ours = _distribution(before[key]), _distribution(after[key])
        if theirs and theirs.keys() == ours.keys():
            found[key] = max(0, sum(p * math.log(p / ours[k]) for k, p in theirs.items()))
    return found


def _choice(answer: Answer) -> str:
    chances = _distribution(answer)
    return max(chances, key=chances.__getitem__)


def compare(
    against: str, before: Answers, after: Answers, questions: list[QuestionRecord]
) -> Comparison | None:
    """As for sampled answers, but in points of probability, and with no score."""
    apart = divergences(before, after)
    if not (apart and (plain := paired.compare(against, before, after, questions))):
        return None
    losses = {key: before[key].credit - after[key].credit for key in sorted(apart)}
    values = np.array(list(losses.values()))
    least, most = loss.interval(values)
    p_value = min(1, 2 * min(loss.p_value(values, 0), loss.p_value(-values, 0)))
    moved = sorted(losses, key=lambda key: -abs(losses[key]))[:_MOST_MOVED]
    figures = {
        "scores": None,
        "difference": -float(values.mean()),
        "interval": (-most, -least),
        "p_value": p_value,
        "p_corrected": p_value,
        "divergence": statistics.fmean(apart.values()),
        "flips": statistics.fmean(_choice(before[key]) != _choice(after[key]) for key in apart),
        "moved": [(key, before[key].credit, after[key].credit) for key in moved if losses[key]],
    }
    return plain.model_copy(update=figures)
