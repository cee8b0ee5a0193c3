"""The ways to score an eval. The gate, the asking and the reports are the same for all."""

from collections import Counter
from typing import Literal, Protocol

from graphgate.engine.replies import Reply
from graphgate.questions.columns import Question
from graphgate.steps.evals.progress import EvalProgress
from graphgate.steps.step import Judgement
from graphgate.store.answers import Answer, Answers
from graphgate.store.records import EvalRecord
from graphgate.store.result import Finding, finding

Flaw = Literal["truncated", "empty", "unparsed"]  # what can be amiss in a reply

_CAUSES = {"truncated": "cause_truncated", "empty": "cause_empty", "unparsed": "cause_unparsed"}
_FEW = 3  # from fewer wrong answers than this, nothing follows
_NEARLY_ALL = 0.8


class Scoring(Protocol):
    """One value of an eval's `scoring`."""

    is_quick: bool  # it is asked first, and always to its end
    has_score: bool  # its share of right answers is the benchmark's score
    flaws: tuple[Flaw, ...]  # those that mean something under this scoring

    def mark(self, answer: Answer, reply: Reply, question: Question, known: bool) -> Answer | None:
        """Return the answer with its credit, or None if that is for the grader to give.

        `known` is False for a model with random weights, which knows no answers.
        """
        return None

    def judge(self, answers: list[Answer], record: EvalRecord, progress: EvalProgress) -> Judgement:
        """Judge whether a full set of answers measures anything."""
        return Judgement()

    def beside(self, ours: Answers, theirs: Answers) -> Answers:
        """Return our answers as they count in a comparison with theirs."""
        return ours


class ByAnswer(Scoring):
    """Whole replies are graded right or wrong."""

    is_quick = False
    has_score = True
    flaws = ("truncated", "empty", "unparsed")

    def judge(self, answers: list[Answer], record: EvalRecord, progress: EvalProgress) -> Judgement:
        if record.known_answers and all(answer.empty for answer in answers):
            return Judgement([progress.finding("error", "all_empty")])
        return Judgement()


def likely_cause(answers: list[Answer], scoring: Scoring) -> list[Finding]:
    """Say why an eval may have failed, if one cause explains most of its wrong answers."""
    wrong = [answer for answer in answers if not answer.correct]
    if len(wrong) < _FEW:
        return []
    for flaw in scoring.flaws:
        count = sum(getattr(answer, flaw) for answer in wrong)
        if 2 * count > len(wrong):
            return [finding("note", _CAUSES[flaw], count=count, wrong=len(wrong))]
    said, count = Counter(answer.extracted for answer in wrong).most_common(1)[0]
    if said and count >= max(2 * _FEW, _NEARLY_ALL * len(wrong)):
        return [finding("note", "cause_same", count=count, wrong=len(wrong), said=said[:40])]
    return []
