"""Judges `endpoints`: replies that mean the same must agree, and so must the two builds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from graphgate.engine.endpoints.table import ENDPOINTS
from graphgate.steps.probes import records
from graphgate.steps.probes.endpoints import catalogue, differences, settings
from graphgate.steps.probes.endpoints.differences import Difference, Slack
from graphgate.steps.probes.endpoints.requests import STREAMED
from graphgate.steps.probes.judge import known_gaps
from graphgate.steps.probes.judge.base import Judge
from graphgate.steps.probes.judge.evidence import ProbeEvidence
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.reference import Reference
from graphgate.store.result import Finding, Verdict, finding
from graphgate.store.variant_folder import VariantFolder

_LONGEST_VALUE = 120  # characters
_MAY_REFUSE = {endpoint.path for endpoint in ENDPOINTS if endpoint.may_refuse}


@dataclass(frozen=True)
class _TheirExchanges:
    """The other build's replies to this probe, by case. A reference keeps none."""

    replies: dict[str, ProbeReply]
    release: str

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str) -> Self | None:
        if name not in variant.state.done:
            return None
        replies = {}
        for reply in records.current_replies(variant):
            if reply.exchange:
                replies[reply.case] = reply
        return cls(replies, known_gaps.release_of(variant))

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> None:
        """Return nothing, as replies may rightly change from one release to the next."""


class EndpointsJudge(Judge):
    def __init__(self, evidence: ProbeEvidence) -> None:
        super().__init__(evidence)
        self._by_key = {reply.key: reply for reply in evidence.asked}

    def in_any_case(self) -> Iterator[Finding]:
        """Hold each reply to the one that means the same, if that was answered.

        A switch may be refused, as it may need a flag of the server.
        """
        compared = 0
        for reply in self.evidence.asked:
            like = self._by_key.get(reply.echo_key)
            if not (reply.exchange and like and like.exchange and like.exchange.reading):
                continue
            if reply.exchange.reading:
                compared += 1
                slack = self._slack(reply, like)
                unlike = differences.in_readings(
                    reply.exchange.reading, like.exchange.reading, slack
                )
                if unlike:
                    facts = _facts(reply, unlike) | {"like": like.case}
                    disagreement = finding("fail", "endpoints_disagree", **facts)
                    yield _placed(disagreement, reply, _symptom(reply, unlike))
            elif reply.exchange.status == 200:
                facts = {"case": reply.case, "problem": reply.exchange.problem}
                broken = Finding(verdict="fail", kind="endpoint_unreadable", facts=facts)
                yield _placed(broken, reply, symptom=(reply.case,))
            elif like.case != catalogue.SWITCHES and reply.exchange.path not in _MAY_REFUSE:
                yield finding(
                    "warn", "endpoint_refuses", case=reply.case, problem=reply.exchange.problem
                )
        if self.evidence.asked and not compared:
            yield finding("error", "no_endpoint_compared", problem=self._first_problem())

    def depending_on_a_side(self) -> Iterator[Finding]:
        """Hold each whole reply to the other build's."""
        variant = self.evidence.variant
        if not (variant.other and variant.side == "build"):
            return
        theirs = variant.other.read(_TheirExchanges, records.STEP)
        if not (theirs and theirs.replies):
            yield finding("warn", "endpoints_not_compared", against=variant.against)
            return
        verdict: Verdict = "fail"
        if theirs.release != known_gaps.release_of(variant.folder):
            verdict = "warn"  # a release changes its interface on purpose
        ours = {reply.case: reply for reply in self.evidence.replies}
        for case, their_reply in theirs.replies.items():
            if not (case in ours or variant.is_done):  # its turn may not have come
                continue
            unlike = self._beside(ours.get(case), their_reply)
            if unlike:
                beside = {"verdict": verdict, "side": "build", "may_be_either_side": case in ours}
                yield unlike.model_copy(update=beside)

    def figures(self) -> dict[str, Any]:
        return super().figures() | {"on_images": False, "drift": [], "control": []}

    def _beside(self, reply: ProbeReply | None, theirs: ProbeReply) -> Finding | None:
        """Say how our reply differs from the other build's to the same request."""
        against = self.evidence.against
        if not reply:
            facts = {"case": theirs.case, "against": against}
            return Finding(
                verdict="fail", kind="endpoint_lost", facts=facts, aspect=_aspect(theirs)
            )
        if not (reply.exchange and theirs.exchange):  # a failed request is reported by itself
            return None
        slack = replace(self._slack(reply, theirs), strips_text=False)
        if reply.exchange.reading and theirs.exchange.reading:
            unlike = differences.in_readings(reply.exchange.reading, theirs.exchange.reading, slack)
            unlike = unlike or differences.in_leaves(
                reply.exchange.leaves, theirs.exchange.leaves, slack
            )
        elif reply.exchange.outcome != theirs.exchange.outcome:
            unlike = Difference("outcome", reply.exchange.outcome, theirs.exchange.outcome)
        else:
            unlike = None
        if not unlike:
            return None
        facts = _facts(reply, unlike) | {"against": against, "problem": reply.exchange.problem}
        return _placed(finding("fail", "endpoint_changed", **facts), reply, _symptom(reply, unlike))

    def _slack(self, reply: ProbeReply, other: ProbeReply) -> Slack:
        """Work out how far a reply may lie from another.

        Only the other one can vouch for a tie, or else the chat reply of the scene, as a faulty
        reply would excuse itself.
        """
        limits = self.evidence.limits
        nats = max(limits.of(reply), limits.of_one_position(reply))
        has_a_tie = False
        for witness in (other, self._by_key.get(records.reply_key(reply.scene, 0))):
            if witness is reply or not (witness and witness.exchange):
                continue
            reading = witness.exchange.reading
            if reading and reading.top_logprobs:
                has_a_tie = differences.has_a_tie(reading, limits.tolerance / 10)
                break
        return Slack(nats, settings.has_a_parser(self.evidence.variant.folder), has_a_tie)

    def _first_problem(self) -> str | None:
        for reply in self.evidence.asked:
            if reply.case == catalogue.PLAIN and reply.exchange:
                return reply.exchange.problem
        return None


def _facts(reply: ProbeReply, unlike: Difference) -> dict[str, Any]:
    ours = repr(unlike.ours)[:_LONGEST_VALUE]
    theirs = repr(unlike.theirs)[:_LONGEST_VALUE]
    return {"case": reply.case, "part": unlike.part, "ours": ours, "theirs": theirs}


def _symptom(reply: ProbeReply, unlike: Difference) -> tuple[object, ...]:
    return (reply.case, unlike.part, _rounded(unlike.ours), _rounded(unlike.theirs))


def _placed(failure: Finding, reply: ProbeReply, symptom: tuple[object, ...]) -> Finding:
    """Give a fail its scene, whose script repeats it, and what another build's is known by."""
    place = {"request": reply.as_scene(), "symptom": symptom, "aspect": _aspect(reply)}
    return failure.model_copy(update=place)


def _aspect(reply: ProbeReply) -> str:
    """Give each request an aspect of its own, so that mending its fault excuses no other change."""
    return f"the reply to {reply.case.removesuffix(STREAMED)}"


def _rounded(value: Any) -> object:
    if isinstance(value, list):
        return tuple(_rounded(item) for item in value)
    if isinstance(value, float):
        return round(value, 2)
    return value
