"""Two sets of answers to the same questions, compared question by question."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping

from graphgate.stats import counts
from graphgate.steps.evals.records import Answer, QuestionRecord
from graphgate.store.reference import Reference
from graphgate.store.result import Comparison, Group


def compare(
    against: str,
    before: Mapping[str, Answer],
    after: Mapping[str, Answer],
    questions: Iterable[QuestionRecord],
) -> Comparison | None:
    """None if they share no answered question."""
    old, new = _answered(before), _answered(after)
    about = {question.id: question for question in questions}
    shared = [key for key in about or old if key in old and key in new]
    if not shared:
        return None
    lost = [key for key in shared if old[key].correct > new[key].correct]
    gained = [key for key in shared if old[key].correct < new[key].correct]

    def groups(label: Callable[[QuestionRecord], str | None]) -> dict[str, Group]:
        found: dict[str, Group] = {}
        for key in shared:
            if key in about and (name := label(about[key])) is not None:
                group = found.setdefault(name, Group())
                group.questions += 1
                group.correct_before += old[key].correct
                group.correct_after += new[key].correct
                change = new[key].credit - old[key].credit
                group.difference += (change - group.difference) / group.questions
        return dict(sorted(found.items()))

    p_value = counts.mcnemar(len(gained), len(lost))
    return Comparison(
        against=against,
        questions=len(shared),
        partial=len(shared) < max(len(about), len(before), len(after)),
        scores=(_score(old, shared), _score(new, shared)),
        kept=_kept(sum(old[key].credit for key in shared), sum(new[key].credit for key in shared)),
        difference=(len(gained) - len(lost)) / len(shared),
        interval=counts.paired_interval(len(gained), len(lost), len(shared)),
        lost=lost,
        gained=gained,
        p_value=p_value,
        p_corrected=p_value,
        by_subject=groups(lambda question: question.subject),
        by_images=groups(lambda question: str(len(question.images)) if question.text else None),
        median_tokens=(_median_tokens(old, shared), _median_tokens(new, shared)),
        truncated=(sum(old[k].truncated for k in shared), sum(new[k].truncated for k in shared)),
    )


def with_reference(
    reference: Reference, name: str, answers: Mapping[str, Answer]
) -> Comparison | None:
    """Each answer against its question's mean in the reference. A flip is against the majority."""
    recorded, new = reference.evals[name], _answered(answers)
    shared = [key for key in recorded.questions if key in new]
    if not shared:
        return None
    successes, lengths = recorded.columns(shared)
    changes = {}
    for key, right in zip(shared, successes, strict=True):
        changes[key] = new[key].correct - right / reference.repeats
    interval, p_value = counts.mean_change(list(changes.values()))
    cap, cut_off = recorded.sampling.get("max_tokens", math.inf), 0
    for key in shared:
        cut_off += sum(length >= cap for length in recorded.questions[key][1])
    return Comparison(
        against="the reference",
        questions=len(shared),
        partial=len(shared) < len(recorded.questions),
        scores=(statistics.fmean(successes) / reference.repeats, _score(new, shared)),
        kept=_kept(statistics.fmean(successes) / reference.repeats, _score(new, shared)),
        difference=statistics.fmean(changes.values()),
        interval=interval,
        lost=[key for key in shared if changes[key] < -0.5],
        gained=[key for key in shared if changes[key] > 0.5],
        p_value=p_value,
        p_corrected=p_value,
        by_subject={},
        by_images={},
        median_tokens=(statistics.median(lengths), _median_tokens(new, shared)),
        truncated=(round(cut_off / reference.repeats), sum(new[key].truncated for key in shared)),
    )


def _kept(theirs: float, ours: float) -> float | None:
    return ours / theirs if theirs else None


def _answered(answers: Mapping[str, Answer]) -> dict[str, Answer]:
    return {key: answer for key, answer in answers.items() if not answer.error}


def _score(answers: Mapping[str, Answer], keys: list[str]) -> float:
    return statistics.fmean(answers[key].correct for key in keys)


def _median_tokens(answers: Mapping[str, Answer], keys: list[str]) -> float:
    return statistics.median(answers[key].completion_tokens for key in keys)


def correct_together(comparisons: list[Comparison]) -> None:
    """With several variants, one of them looks different by luck more often."""
    corrected = counts.holm([comparison.p_value for comparison in comparisons])
    for comparison, p in zip(comparisons, corrected, strict=True):
        comparison.p_corrected = p
