"""One probe's replies from one variant, beside those that they are compared with."""

from dataclasses import dataclass

from graphgate.steps.probes import measures, records
from graphgate.steps.probes.records import PROBES, ProbeReply, ProbeState
from graphgate.store.records import Baseline
from graphgate.store.reference import Reference
from graphgate.store.variant_folder import AcrossBuilds, VariantFolder


def summary(corner: VariantFolder) -> Baseline:
    """A variant's replies, for others to be compared with."""
    return measures.as_baseline(corner.label, records.replies(corner))


def baseline_for(corner: VariantFolder) -> Baseline | None:
    """The replies to hold a variant against: this run's, borrowed, or the reference's."""
    own = corner.baseline()
    if own and PROBES in own.state.done:
        return summary(own)
    if isinstance(corner, AcrossBuilds) and own:
        return Baseline(name=own.label, replies={})  # which the judge finds to be no comparison
    if not corner.is_baseline and (borrowed := corner.run.borrowed_probes()):
        return borrowed
    if corner.reference:
        recorded = corner.reference.probes
        return Baseline(name="the reference", replies=recorded.replies if recorded else {})
    return None


def tokenizers_differ(corner: VariantFolder) -> bool:
    """From that of the other side. Then no log-probabilities can be compared."""
    other: VariantFolder | Reference | None = corner.baseline() or corner.reference
    if not other or other.model == corner.model:
        return False
    ours = corner.read(ProbeState).tokenizer
    if isinstance(other, VariantFolder):
        theirs = other.read(ProbeState).tokenizer
    else:
        theirs = other.provenance.get("tokenizer", {})
    return any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys())


@dataclass(frozen=True)
class Case:
    """A group of like requests."""

    name: str
    asked: list[ProbeReply]
    controls: list[ProbeReply]  # the same, with text for images


class ProbeReplies:
    def __init__(
        self, replies: list[ProbeReply], baseline: Baseline | None, theirs_are_early: bool = False
    ) -> None:
        """`theirs_are_early` if the baseline's are from a release that had fewer scenes."""
        self.replies, self.baseline, self.theirs_are_early = replies, baseline, theirs_are_early
        self.attempts = measures.attempts(reply for reply in replies if not reply.error)
        firsts = [attempts[0] for attempts in self.attempts.values()]
        self.asked = [reply for reply in firsts if not reply.control]
        self.controls = [reply for reply in firsts if reply.control]
        self.own = measures.as_baseline("", replies).replies
        self.theirs = baseline.replies if baseline else {}

    def cases(self) -> list[Case]:
        found = []
        for name in dict.fromkeys(reply.case for reply in self.asked):
            asked = [reply for reply in self.asked if reply.case == name]
            controls = [reply for reply in self.controls if reply.case == name]
            found.append(Case(name, asked, controls))
        return found

    def drift(self, reply: ProbeReply) -> float | None:
        other = self.theirs.get(reply.key)
        return measures.drift(other.steps, reply.steps) if other else None

    def drift_from_self(self, reply: ProbeReply) -> float | None:
        """From this server's reply to the same prompt, asked another way."""
        other = self.own.get(f"{reply.scene}-{reply.echo}")
        return measures.drift(other.steps, reply.steps) if other else None

    def noise(self, reply: ProbeReply) -> float | None:
        """The baseline's drift from itself, when it was asked this again."""
        other = (self.theirs or self.own).get(reply.key)
        return other.noise if other else None
