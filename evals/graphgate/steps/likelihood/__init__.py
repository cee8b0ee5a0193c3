"""Multiple-choice evals that are scored by the right option's probability, not by an answer."""

import statistics
import string

from graphgate.common import thinking
from graphgate.engine.replies import Reply, is_measured
from graphgate.questions.columns import Question
from graphgate.steps.evals import Evals
from graphgate.steps.evals.ask import Asker
from graphgate.steps.evals.gate import REFERENCE, Gate
from graphgate.steps.evals.records import Answer, QuestionRecord
from graphgate.steps.likelihood import change, reading
from graphgate.steps.likelihood.gate import LikelihoodGate, scored
from graphgate.store.result import EvalResult, Verdict


class _Asker(Asker):
    def take(self, name: str, question: Question, reply: Reply, answer: Answer) -> None:
        steps = reading.after_thinking(reply.steps)
        first = next((token.strip() for token, _ in steps if token.strip()), "")
        is_thinking = thinking.OPEN.fullmatch(first or "") or (
            reply.reasoning and reply.cut_off_thinking
        )
        if is_thinking and self._visit.plan.known_answers:
            answer = Answer(id=answer.id, error="it was still thinking", unscored="thinking")
        elif not is_measured(reply.steps):
            answer = Answer(id=answer.id, error="no log-probabilities", unscored="no_logprobs")
        else:
            chances = reading.options(steps, question.options or len(string.ascii_uppercase))
            answer = scored(answer, chances, question.expected)
        self._store(name, answer)


class Likelihood(Evals):
    name, scoring = "likelihood", "likelihood"
    gate, asker = LikelihoodGate, _Asker

    def ends_variant(self, fast: bool) -> set[Verdict]:
        return {"fail"} if fast else set()

    def _compare(self, gate: Gate, result: EvalResult, questions: list[QuestionRecord]) -> None:
        assert isinstance(gate, LikelihoodGate)
        if not gate.missing:
            result.mean_likelihood = statistics.fmean(own.credit for own in gate.answers.values())
        for name, theirs in gate.sides.items():
            comparison = change.compare(name, theirs, gate.answers, questions)
            result.comparison = result.comparison or comparison
            if name == REFERENCE:
                result.reference_comparison = comparison
