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
    """Compare our answers with theirs. Return None if they share no answered question.

    Theirs count as before a change, and ours as after it.
    """
    records = {question.id: question for question in questions}
    asked = list(records or theirs.by_id)
    ids = [key for key in asked if key in theirs.by_id and key in ours.by_id]
    if not ids:
        return None

    def both(field: str) -> loss.Floats:
        """Return each question's mean of a field of Answer: their row, and then ours."""
        return np.array([theirs.means(field, ids), ours.means(field, ids)])

    right = both("correct")
    before, after = both("credit")
    changes = after - before
    lost, gained = _flipped(ids, right)

    pairs = [(theirs.by_id[key][0], ours.by_id[key][0]) for key in ids]
    of_options: dict[str, object] = {}
    scores = None
    if all(then.options and now.options for then, now in pairs):
        interval, p_value = loss.mean_change(changes)
        of_options = _of_options(pairs)
    else:
        scores = tuple(right.mean(axis=1))
        interval, p_value = counts.mean_change(list(changes))
        if len(theirs.by_id[ids[0]]) == 1:  # then every change is a whole flip
            p_value = counts.mcnemar(len(gained), len(lost))

    by_subject, by_images = _members_of_groups(ids, records)
    return Comparison(
        against=against,
        questions=len(ids),
        partial=len(ids) < max(len(records), len(theirs.by_id), len(ours.by_id)),
        scores=scores,
        kept=after.sum() / before.sum() if before.any() else None,
        difference=changes.mean(),
        interval=interval,
        lost=lost,
        gained=gained,
        p_value=p_value,
        p_corrected=p_value,
        by_subject=_groups(by_subject, right, changes),
        by_images=_groups(by_images, right, changes),
        median_tokens=tuple(np.median(both("completion_tokens"), axis=1)),
        truncated=tuple(both("truncated").sum(axis=1).round()),
        **of_options,
    )


def _flipped(ids: list[str], right: loss.Floats) -> tuple[list[str], list[str]]:
    """List the questions whose share of right answers fell by over a half, and those that rose."""
    lost = []
    gained = []
    for key, then, now in zip(ids, right[0], right[1], strict=True):
        if then - now > 0.5:
            lost.append(key)
        elif now - then > 0.5:
            gained.append(key)
    return lost, gained


def _members_of_groups(
    ids: list[str], records: dict[str, QuestionRecord]
) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """Sort the questions' places in `ids` by subject, and by number of images."""
    by_subject = defaultdict(list)
    by_images = defaultdict(list)
    for index, key in enumerate(ids):
        if key not in records:
            continue
        question = records[key]
        if question.subject is not None:
            by_subject[str(question.subject)].append(index)
        if question.text:  # sgl-eval's runs keep no text, and no images
            by_images[str(len(question.images))].append(index)
    return by_subject, by_images


def _groups(
    members_by_name: dict[str, list[int]], right: loss.Floats, changes: loss.Floats
) -> dict[str, Group]:
    """Count each side's right answers, and the mean change in credit, for each group."""
    groups = {}
    for name in sorted(members_by_name):
        members = members_by_name[name]
        then, now = right[:, members].sum(axis=1).round()
        groups[name] = Group(
            questions=len(members),
            correct_before=then,
            correct_after=now,
            difference=changes[members].mean(),
        )
    return groups


def _of_options(pairs: list[tuple[Answer, Answer]]) -> dict[str, object]:
    """Measure how far the options' probabilities moved, as fields of a Comparison."""
    divergences = []
    flips = []
    moved = []
    for then, now in sorted(pairs, key=lambda pair: pair[0].id):
        theirs = _distribution(then)
        ours = _distribution(now)
        divergences.append(_divergence(theirs, ours))
        flips.append(_likeliest(theirs) != _likeliest(ours))
        if then.credit != now.credit:
            moved.append((then.id, then.credit, now.credit))
    moved.sort(key=lambda row: -abs(row[1] - row[2]))
    return {
        "divergence": statistics.fmean(divergences),
        "flips": statistics.fmean(flips),
        "moved": moved[:_MOST_MOVED],
    }


def _divergence(theirs: dict[str, float], ours: dict[str, float]) -> float:
    """Return Kullback and Leibler's divergence of two distributions over the options."""
    terms = []
    for letter, chance in theirs.items():
        terms.append(chance * math.log(chance / ours.get(letter, _UNLISTED)))
    return max(0, sum(terms))


def _likeliest(distribution: dict[str, float]) -> str:
    return max(distribution, key=lambda letter: distribution[letter])


def _distribution(answer: Answer) -> dict[str, float]:
    """Return the chances of an answer's options, with none at 0, scaled to a sum of 1."""
    options = answer.options or {}
    chances = {letter: chance + _UNLISTED for letter, chance in options.items()}
    total = sum(chances.values())
    return {letter: chance / total for letter, chance in chances.items()}


def correct_together(comparisons: list[Comparison]) -> None:
    """Set each comparison's `p_corrected`, which allows for how many there are.

    With several variants, one of them looks different by luck more often.
    """
    corrected = counts.holm([comparison.p_value for comparison in comparisons])
    for comparison, p_value in zip(comparisons, corrected, strict=True):
        comparison.p_corrected = p_value
