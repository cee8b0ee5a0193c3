"""Why an eval is likely to have failed, where its wrong answers have something in common."""

from collections import Counter
from collections.abc import Iterable

from graphgate.steps.evals.records import Answer
from graphgate.store.result import Finding, finding

_FEW = 3  # wrong answers, from which nothing follows


def likely(answers: Iterable[Answer]) -> list[Finding]:
    """A cause is named only if it explains most of them."""
    given = [answer for answer in answers if not answer.error]
    wrong = [answer for answer in given if not answer.correct]
    is_sampled = all(answer.likelihood is None for answer in given)
    counts = {
        "cause_truncated": sum(answer.truncated for answer in wrong) * is_sampled,
        "cause_empty": sum(answer.empty for answer in wrong) * is_sampled,
        "cause_unparsed": sum(answer.unparsed for answer in wrong),
    }
    for kind, count in counts.items():
        if len(wrong) >= _FEW and 2 * count > len(wrong):
            return [finding("note", kind, count=count, wrong=len(wrong))]
    for said, count in Counter(answer.extracted for answer in wrong).most_common(1):
        if said and count >= max(2 * _FEW, 0.8 * len(wrong)):
            return [finding("note", "cause_same", count=count, wrong=len(wrong), said=said[:40])]
    return []
