"""Two sets of answers to the same questions, compared question by question."""

import statistics
from collections.abc import Callable, Iterable, Mapping

from graphgate.judge.results import Comparison, Group
from graphgate.stats import counts
from graphgate.store.records import Answer, QuestionRecord


def compare(
    against: str,
    before: Mapping[str, Answer],
    after: Mapping[str, Answer],
    questions: Iterable[QuestionRecord],
) -> Comparison | None:
    """None if they share no answered question."""
    old, new = ({k: a for k, a in side.items() if not a.error} for side in (before, after))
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
        return dict(sorted(found.items()))

    def median(side: Mapping[str, Answer]) -> float:
        return statistics.median(side[key].completion_tokens for key in shared)

    p_value = counts.mcnemar(len(gained), len(lost))
    return Comparison(
        against=against,
        questions=len(shared),
        partial=len(shared) < max(len(about), len(before), len(after)),
        difference=(len(gained) - len(lost)) / len(shared),
        interval=counts.paired_interval(len(gained), len(lost), len(shared)),
        lost=lost,
        gained=gained,
        p_value=p_value,
        p_corrected=p_value,
        by_subject=groups(lambda question: question.subject),
        by_images=groups(lambda question: str(len(question.images)) if question.text else None),
        median_tokens=(median(old), median(new)),
        truncated=(sum(old[k].truncated for k in shared), sum(new[k].truncated for k in shared)),
    )


def correct_together(comparisons: list[Comparison]) -> None:
    """With several variants, one of them looks different by luck more often."""
    for comparison, p in zip(
        comparisons, counts.holm([c.p_value for c in comparisons]), strict=True
    ):
        comparison.p_corrected = p
