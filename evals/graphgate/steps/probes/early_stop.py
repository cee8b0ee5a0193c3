"""Ends the probes of a run with no suite once one of them has settled that the change fails."""

from collections.abc import Awaitable, Callable, Collection

from graphgate.steps.probes import agreement, drift, records, table
from graphgate.steps.probes.judge.evidence import VariantEvidence
from graphgate.steps.probes.judge.their_replies import TheirReplies
from graphgate.steps.probes.judging import judge_probes
from graphgate.steps.probes.probe import Probe
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.step import Context
from graphgate.store.result import Finding
from graphgate.store.sides import Side, resolve
from graphgate.store.variant_folder import VariantFolder


class EarlyStop:
    """What a run's variants share. All stop after the same probe, so each has its baseline."""

    def __init__(self) -> None:
        self.is_settled = False
        self._furthest = 0  # the place in the table of the last probe that any variant has begun

    def lets_begin(self, probe: Probe) -> bool:
        """Say whether a variant is to be asked this probe, and if so, note that it is."""
        place = list(table.PROBES).index(probe.name)
        if self.is_settled:
            return place <= self._furthest
        self._furthest = max(self._furthest, place)
        return True


class FailWatch:
    """Holds each probe's replies to the other build's, as soon as one variant has given them."""

    def __init__(
        self,
        context: Context,
        stop: EarlyStop,
        ask_oracle: Callable[[VariantFolder], Awaitable[None]],
    ) -> None:
        self.stop = stop
        self._variant = context.folder
        self._other_build_ended = context.other_build_ended
        self._unseen: list[Probe] = []  # they were answered before the other build had ended
        self._ask_oracle = ask_oracle  # about a variant's stored replies, unless it has been
        self._theirs: TheirReplies | None = None

    async def look_at(self, probe: Probe, answered: Collection[ProbeReply]) -> None:
        """Look at a probe that was just answered, or later if the other build is still asked."""
        if not self._variant.manifest.only_the_change:
            return
        self._unseen.append(probe)
        while self._unseen and self._other_build_ended.is_set() and not self.stop.is_settled:
            earliest = self._unseen.pop(0)
            replies = [reply for reply in answered if reply.probe == earliest.name]
            await self._stop_if_it_fails(earliest, replies)

    async def _stop_if_it_fails(self, probe: Probe, replies: list[ProbeReply]) -> None:
        """Stop the run if this probe fails beside the other build, and that can't be a fix."""
        sides = resolve(self._variant)
        side = sides.of("build")
        if not (side and sides.other_build and self._has_a_difference(replies, side)):
            return
        findings = judge_probes(VariantEvidence(self._variant, side))[probe.name].findings
        if not any(finding.verdict == "fail" and finding.side == "build" for finding in findings):
            return
        await self._ask_oracle(sides.other_build)
        for finding in _findings_that_may_excuse(sides.other_build, probe):
            if finding.verdict == "fail" or finding.is_known_gap:
                return
        self.stop.is_settled = True

    def _has_a_difference(self, replies: list[ProbeReply], side: Side) -> bool:
        """Say whether the replies are worth judging, which takes much longer than this."""
        self._theirs = self._theirs or side.read(TheirReplies, records.STEP)
        if not self._theirs:
            return False
        limits = drift.limits(self._variant, side)
        theirs = self._theirs.replies
        return any(agreement.differs(reply, theirs.get(reply.key), limits) for reply in replies)


def _findings_that_may_excuse(theirs: VariantFolder, probe: Probe) -> list[Finding]:
    """Return the other build's own findings, of which a fault would make a difference a fix.

    For the baseline, only those of the same probe can. See verdict/excuses.py.
    """
    findings = []
    for side in (None, *resolve(theirs).usable):
        for name, judgement in judge_probes(VariantEvidence(theirs, side)).items():
            if name == probe.name or not theirs.is_baseline:
                findings += judgement.findings + judgement.if_uncompared
    return findings
