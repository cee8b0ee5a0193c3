"""Two sides' answers to the same questions, compared question by question. No verdict."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from graphgate.stats import counts, loss
from graphgate.store.answers import Answer, Answers, QuestionRecord
from graphgate.store.result import Comparison, Group

_MOST_MOVED = 10
_UNLISTED = 1e-4  # is added to each option, as one outside the top tokens is not impossible


def compare(
    against: str, theirs: Answers, ours: Answers, questions: Iterable[QuestionRecord]
) -> Comparison | None:
    """None if they share no answered question."""
    about = {question.id: question for question in questions}
    ids = [key for key in about or theirs.by_id if key in theirs.by_id and key in ours.by_id]
    if not ids:
        return None

    def both(field: str) -> loss.Floats:
        return np.array([theirs.means(field, ids), ours.means(field, ids)])

    right, (before, after) = both("correct"), both("credit")
    lost = [key for key, then, now in zip(ids, *right, strict=True) if then - now > 0.5]
    gained = [key for key, then, now in zip(ids, *right, strict=True) if now - then > 0.5]
    pairs = [(theirs.by_id[key][0], ours.by_id[key][0]) for key in ids]
    of_options: dict[str, object] = {}
    if all(then.options and now.options for then, now in pairs):
        interval, p_value = loss.mean_change(after - before)
        of_options = _of_options(pairs)
    else:
        interval, p_value = counts.mean_change(list(after - before))
        if len(theirs.by_id[ids[0]]) == 1:  # then every change is a whole flip
            p_value = counts.mcnemar(len(gained), len(lost))

    by_subject, by_images = defaultdict(list), defaultdict(list)
    for index, key in enumerate(ids):
        if key in about and about[key].subject is not None:
            by_subject[str(about[key].subject)].append(index)
        if key in about and about[key].text:  # sgl-eval's runs keep no text, and no images
            by_images[str(len(about[key].images))].append(index)

    def group(members: list[int]) -> Group:
        then, now = right[:, members].sum(axis=1).round()
        change = (after - before)[members].mean()
        count = len(members)
        return Group(questions=count, correct_before=then, correct_after=now, difference=change)

    return Comparison(
        against=against,
        questions=len(ids),
        partial=len(ids) < max(len(about), len(theirs.by_id), len(ours.by_id)),
        scores=None if of_options else tuple(right.mean(axis=1)),
        kept=after.sum() / before.sum() if before.any() else None,
        difference=(after - before).mean(),
        interval=interval,
        lost=lost,
        gained=gained,
        p_value=p_value,
        p_corrected=p_value,
        by_subject={name: group(by_subject[name]) for name in sorted(by_subject)},
        by_images={name: group(by_images[name]) for name in sorted(by_images)},
        median_tokens=tuple(np.median(both("completion_tokens"), axis=1)),
        truncated=tuple(both("truncated").sum(axis=1).round()),
        **of_options,
    )


def _of_options(pairs: list[tuple[Answer, Answer]]) -> dict[str, object]:
    """How far the options' probabilities moved. The divergence is Kullback and Leibler's."""
    divergences, flips, moved = [], [], []
    for then, now in sorted(pairs, key=lambda pair: pair[0].id):
        theirs, ours = _distribution(then), _distribution(now)
        apart = sum(p * math.log(p / ours.get(letter, _UNLISTED)) for letter, p in theirs.items())
        divergences.append(max(0, apart))
        flips.append(max(theirs, key=theirs.__getitem__) != max(ours, key=ours.__getitem__))
        if then.credit != now.credit:
            moved.append((then.id, then.credit, now.credit))
    moved.sort(key=lambda row: -abs(row[1] - row[2]))
    means = {"divergence": statistics.fmean(divergences), "flips": statistics.fmean(flips)}
    return means | {"moved": moved[:_MOST_MOVED]}


def _distribution(answer: Answer) -> dict[str, float]:
    chances = {letter: chance + _UNLISTED for letter, chance in (answer.options or {}).items()}
    return {letter: chance / sum(chances.values()) for letter, chance in chances.items()}


def correct_together(comparisons: list[Comparison]) -> None:
    """With several variants, one of them looks different by luck more often."""
    corrected = counts.holm([comparison.p_value for comparison in comparisons])
    for comparison, p_value in zip(comparisons, corrected, strict=True):
        comparison.p_corrected = p_value
