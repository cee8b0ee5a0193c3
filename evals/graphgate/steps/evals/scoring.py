"""The ways to score an eval. The gate, the asking and the reports are the same for all."""

from collections import Counter
from typing import Literal, Protocol

from graphgate.engine.replies import Reply
from graphgate.questions.columns import Question
from graphgate.steps.step import Judgement
from graphgate.store.answers import Answer, Answers
from graphgate.store.records import EvalRecord
from graphgate.store.result import Finding, finding

_FEW = 3  # wrong answers, from which nothing follows


class Scoring(Protocol):
    is_quick: bool  # it is asked first, and always to its end
    has_score: bool  # its share of right answers is the benchmark's score
    faults: tuple[Literal["truncated", "empty", "unparsed"], ...]  # what can be amiss in a reply

    def mark(self, answer: Answer, reply: Reply, question: Question, known: bool) -> Answer | None:
        """The answer with its credit, or None if that is for the grader to give."""
        return None

    def judge(self, answers: list[Answer], record: EvalRecord) -> Judgement:
        """Whether a full set of answers measures anything."""
        return Judgement()

    def beside(self, ours: Answers, theirs: Answers) -> Answers:
        """Our answers, as they count in a comparison with those."""
        return ours


class ByAnswer(Scoring):
    """Whole replies are graded right or wrong."""

    is_quick, has_score, faults = False, True, ("truncated", "empty", "unparsed")

    def judge(self, answers: list[Answer], record: EvalRecord) -> Judgement:
        if record.known_answers and all(answer.empty for answer in answers):
            return Judgement([finding("error", "all_empty")])
        return Judgement()


def likely_cause(answers: list[Answer], scoring: Scoring) -> list[Finding]:
    """Why an eval may have failed. A cause is named only if it explains most wrong answers."""
    wrong = [answer for answer in answers if not answer.correct]
    for fault in scoring.faults:
        count = sum(getattr(answer, fault) for answer in wrong)
        if len(wrong) >= _FEW and 2 * count > len(wrong):
            return [finding("note", f"cause_{fault}", count=count, wrong=len(wrong))]
    for said, count in Counter(answer.extracted for answer in wrong).most_common(1):
        if said and count >= max(2 * _FEW, 0.8 * len(wrong)):
            return [finding("note", "cause_same", count=count, wrong=len(wrong), said=said[:40])]
    return []
