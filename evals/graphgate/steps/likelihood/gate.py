"""The verdict of an eval that is scored by likelihood."""

import statistics
from functools import cached_property

from graphgate.steps.evals import records
from graphgate.steps.evals.gate import REFERENCE, Gate
from graphgate.steps.evals.records import Answer
from graphgate.steps.evals.rivals import Rival
from graphgate.steps.likelihood import change, reading
from graphgate.steps.probes import drift
from graphgate.store.result import Finding


def scored(answer: Answer, chances: dict[str, float], right: str) -> Answer:
    choice = reading.likeliest(chances)
    figures = {"options": chances, "likelihood": reading.likelihood(chances, right)}
    return answer.model_copy(update=figures | {"extracted": choice, "correct": choice == right})


class LikelihoodGate(Gate):
    @cached_property
    def sides(self) -> dict[str, dict[str, Answer]]:
        """The answers of the baseline and of the reference, as far as they are at hand."""
        found, baseline, reference = {}, self.corner.baseline(), self.corner.reference
        if baseline and self.name in baseline.listed:
            found[baseline.label] = records.answers(baseline, self.name)
        if reference and (recorded := reference.likelihoods.get(self.name)):
            found[REFERENCE] = {}
            for key, (right, chances) in recorded.questions.items():
                found[REFERENCE][key] = scored(Answer(id=key), chances, right)
        return found

    def _recorded(self) -> Rival | None:
        if REFERENCE not in self.sides:
            return None
        return Rival.of(REFERENCE, self.sides[REFERENCE].values(), self.record.ids)

    def _parts(self) -> list[Finding | None]:
        parts = super()._parts()
        if self.record.threshold == 0:  # which only reports a score, and here there is none
            parts = parts[1:] or [None if self.missing else self._uncompared()]
        if self.missing:
            return [*parts, None]  # the rest costs too little to go without
        if not self.record.known_answers:
            blank = sum(not any((own.options or {}).values()) for own in self.answers.values())
            if blank == len(self.answers):  # two such sides would not diverge at all
                return [self.finding("error", "no_letters", count=blank)]
            failed = [part for part in parts if part and part.verdict != "pass"]
            return [*map(self._by_divergence, self.rivals), *failed] if self.rivals else parts
        if 2 * self.tally["unread"] > self.tally["answered"]:
            return [self.finding("error", "no_letters", count=self.tally["unread"]), *parts]
        return parts

    def _by_divergence(self, rival: Rival) -> Finding:
        """With random weights the right option means nothing, but any change in them does."""
        apart = change.divergences(self.sides[rival.name], self.answers)
        if len(apart) < len(self.record.ids):
            return self.finding(
                "error", "rival_unfinished", against=rival.name, count=rival.missing
            )
        limits, mean = drift.limits(self.corner), statistics.fmean(apart.values())
        facts = {
            "against": rival.name,
            "divergence": mean,
            "limit": limits.tolerance,
            "either_side": True,
        }
        if mean > limits.tolerance:
            return self.finding(limits.gated("fail"), "diverges", **facts)
        return self.finding("pass", "no_divergence", **facts)
