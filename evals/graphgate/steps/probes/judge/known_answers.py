"""Whether a probe's missed answers are the variant's fault, and not just a weak model's."""

from dataclasses import asdict, dataclass
from typing import Any

from graphgate.common import thinking
from graphgate.steps.probes import measures
from graphgate.steps.probes.judge.evidence import Case, ProbeEvidence
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.records import BaselineReply
from graphgate.store.result import Finding, finding

_SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class Leak:
    """A word that one request's image shows, and that the reply to another request has."""

    word: str
    source: int  # these two are indices of requests
    into: int


class Misses:
    """The requests of one case whose known answer the server missed."""

    def __init__(self, evidence: ProbeEvidence, case: Case) -> None:
        self._evidence = evidence
        self.case = case
        self.once: list[ProbeReply] = []  # on any attempt
        self.twice: list[ProbeReply] = []  # on every one, and there were several
        for reply in case.asked:
            if not reply.expected or evidence.always_reads(reply):
                continue
            self.once.append(reply)
            attempts = evidence.attempts[reply.key]
            if len(attempts) > 1 and not any(measures.is_read(attempt) for attempt in attempts):
                self.twice.append(reply)

    def facts(self) -> dict[str, Any]:
        """Return what any sentence about these misses may tell."""
        return {
            "case": self.case.name,
            "scene": self.once[0].scene,
            "total": len(self.case.asked),
            "count": len(self.once),
        }

    def proven_fault(self) -> Finding | None:
        """Fail misses that no weak model explains: of what it can read, or with another's words."""
        lost = self._lost()
        if lost:
            return self._misread(lost)
        leak = self._leak_on_both_attempts()
        if leak:
            return Finding(
                verdict="fail",
                kind="mixed_up",
                facts=self.facts() | {"leak": asdict(leak)},
                request=self.once[0].as_scene(),
                symptom=(len(self.once), leak),
            )
        return None

    def unproven(self) -> Finding:
        """Report misses that are not shown to be a fault. Only some leave the probe a verdict."""
        evidence = self._evidence
        first = self.once[0]
        if 2 * sum(reply.cut_off_thinking for reply in self.once) > len(self.case.asked):
            mistake = finding("error", "cut_off_thinking", **self.facts())
        elif self._lacks_an_excuse():
            mistake = finding("error", "miss_unexplained", **self.facts(), against=evidence.against)
            mistake.side = evidence.side
        elif self._reader(first):
            mistake = finding("warn", "miss_by_chance", **self.facts())
        else:
            is_shared = first.key in evidence.theirs
            mistake = finding("warn", "miss_shared", **self.facts(), shared=is_shared)
        mistake.request = first.as_scene()
        return mistake

    def _lacks_an_excuse(self) -> bool:
        """Say whether a needed answer was missed twice, and no other side was ever asked it.

        Only a baseline that misses it too can excuse a miss. The baseline's own are the model's.
        """
        if self._evidence.variant.is_the_measure:
            return False
        for reply in self.twice:
            if not reply.is_optional and reply.key not in self._evidence.theirs:
                return True
        return False

    def _reader(self, reply: ProbeReply) -> BaselineReply | None:
        """Find who always reads this very prompt: the other side, or this server another way."""
        evidence = self._evidence
        if evidence.they_read(reply):
            return evidence.theirs[reply.key]
        if reply.key in evidence.theirs and reply.like is None:
            return None  # they miss it too
        for other in evidence.asked:
            points_to_it = other.key in (reply.echo_key, reply.like_key)
            is_pointed_to = reply.key in (other.echo_key, other.like_key)
            if (points_to_it or is_pointed_to) and evidence.always_reads(other):
                return evidence.summaries[other.key]
        return None

    def _lost(self) -> list[ProbeReply]:
        """Return the requests that were missed twice, though someone reads them."""
        lost = []
        beyond_doubt = []
        for reply in self.twice:
            reader = self._reader(reply)
            if reader:
                lost.append(reply)
                if not measures.is_near_tie(reader.steps, reply.steps):
                    beyond_doubt.append(reply)
        # Rounding flips a near tie here and there. It does not lose most of the answers.
        if 2 * len(lost) > len(self.case.asked):
            return lost
        return beyond_doubt

    def _misread(self, lost: list[ProbeReply]) -> Finding:
        first = lost[0]
        said = " ".join(thinking.answer(first.text).split())[:_SHOWN_CHARACTERS]
        leak = self._first_leak(lost)
        side = None
        against = None
        if self._evidence.they_read(first):
            side = self._evidence.side
            against = self._evidence.against
        facts = self.facts() | {
            "count": len(lost),
            "against": against,
            "expected": " ".join(first.expected)[:_SHOWN_CHARACTERS],
            "said": said,
            "leak": asdict(leak) if leak else None,
        }
        return Finding(
            verdict="fail",
            kind="misread",
            facts=facts,
            side=side,
            request=self.once[0].as_scene(),
            symptom=(len(lost), first.expected, said, leak),
        )

    def _first_leak(self, replies: list[ProbeReply]) -> Leak | None:
        """Find the first word in these replies that is from another request's image."""
        for reply in replies:
            for word in measures.foreign_words(reply):
                for other in self._evidence.asked:
                    if other.scene == reply.scene and word in other.shown:
                        return Leak(word, source=other.index, into=reply.index)
        return None

    def _leak_on_both_attempts(self) -> Leak | None:
        """Find a leak on the first attempt, if there was one on a later attempt too.

        A race hits another request each time, so any will do whose own image can be read.
        """
        evidence = self._evidence
        first_replies = []
        later_replies = []
        for reply in self.once:
            if reply.key in evidence.theirs:
                is_legible = evidence.they_read(reply)
            else:
                is_legible = evidence.variant.legible_words.issuperset(reply.shown)
            if is_legible:
                first_replies.append(reply)
                later_replies += evidence.attempts[reply.key][1:]
        if not self._first_leak(later_replies):
            return None
        return self._first_leak(first_replies)
