"""One probe's replies from one variant, beside those that they are compared with."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from graphgate.common import diff
from graphgate.steps.probes import measures, records
from graphgate.steps.probes.records import TRAFFIC, ProbeReply, ProbeState
from graphgate.store.records import BaselineReply
from graphgate.store.reference import Reference
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder

NEED_NO_IMAGES = (
    "text",
    "dp-ranks",
    "long-answer",
    "second-turn",
    "sampling",
    "long-prompt",
    TRAFFIC,
)


@dataclass(frozen=True)
class TheirReplies:
    """All of another side's replies, and what is known of its server."""

    replies: dict[str, BaselineReply]
    sees_images: bool = False
    replays: bool = False
    tokenizer: dict[str, str] = field(default_factory=dict)
    context: int | None = None

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str) -> Self | None:
        if name not in variant.state.done:
            return None
        state = variant.read(ProbeState)
        replies = measures.as_baseline(variant.name, records.replies(variant)).replies
        context = state.sizes.context if state.sizes else None
        return cls(replies, state.sees_images, state.replays, state.tokenizer, context)

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> Self | None:
        if not reference.probes:
            return None
        sees_images = any(not key.startswith(NEED_NO_IMAGES) for key in reference.probes.replies)
        tokenizer = reference.provenance.get("tokenizer", {})
        return cls(reference.probes.replies, sees_images, tokenizer=tokenizer)

    def without(self, *fields: str) -> Self:
        """Return the same replies with these fields unknown, so that they are not compared."""
        unknown = dict.fromkeys(fields)
        replies = {key: reply.model_copy(update=unknown) for key, reply in self.replies.items()}
        return replace(self, replies=replies)

    def tokenizer_is_not(self, ours: ProbeState) -> bool:
        """Then no log-probabilities can be compared."""
        changed = diff.changes(self.tokenizer, ours.tokenizer)
        return any(None not in both for both in changed.values())


@dataclass(frozen=True)
class Case:
    """A group of like requests."""

    name: str
    asked: list[ProbeReply]
    controls: list[ProbeReply]  # the same, with text for images


class ProbeReplies:
    def __init__(
        self, name: str, of_all_probes: list[ProbeReply], other: Side | None, theirs: TheirReplies
    ) -> None:
        self._of_all_probes, self._other = of_all_probes, other
        self.replies = replies = [reply for reply in of_all_probes if reply.probe == name]
        self.against = other.label if other else None
        self.attempts = measures.attempts(reply for reply in replies if not reply.error)
        firsts = [attempts[0] for attempts in self.attempts.values()]
        self.asked = [reply for reply in firsts if not reply.control]
        self.controls = [reply for reply in firsts if reply.control]
        self.own = measures.as_baseline("", replies).replies
        self.theirs = theirs.replies
        self._drifts: dict[tuple[str, int], float | None] = {}

    @cached_property
    def legible(self) -> set[str]:
        """The words that this server reads from an image in some request."""
        read = filter(measures.is_read, self._of_all_probes)
        return {reply.shown[0] for reply in read if len(reply.shown) == 1}

    @property
    def theirs_are_older(self) -> bool:
        """Whether they were recorded before the newer scenes were added."""
        if not (self.theirs and self._other and self._other.role != "baseline"):
            return False
        return not any(r.key in self.theirs for r in self._of_all_probes if r.is_recent)

    @property
    def reference_lacks_some(self) -> bool:
        if not (self._other and self._other.role == "reference"):
            return False
        return any(reply.is_optional and reply.key not in self.theirs for reply in self.asked)

    def cases(self) -> list[Case]:
        cases = []
        for name in dict.fromkeys(reply.case for reply in self.asked):
            asked = [reply for reply in self.asked if reply.case == name]
            controls = [reply for reply in self.controls if reply.case == name]
            cases.append(Case(name, asked, controls))
        return cases

    def drift(self, reply: ProbeReply) -> float | None:
        if (key := (reply.key, reply.attempt)) not in self._drifts:
            self._drifts[key] = _drift(self.theirs.get(reply.key), reply)
        return self._drifts[key]

    def drift_from_self(self, reply: ProbeReply) -> float | None:
        """From this server's reply to the same prompt, asked another way."""
        return _drift(self.own.get(f"{reply.scene}-{reply.echo}"), reply)

    def has_lost_likeness(self, reply: ProbeReply, limit: float) -> bool:
        """Whether only the other side answers it as it answers the prompt that it is like."""
        are_alike = []
        for side in (self.theirs, self.own):
            one, like = side.get(reply.key), side.get(f"{reply.scene}-{reply.like}")
            apart = measures.drift(one.steps, like.steps) if one and like else None
            are_alike.append(apart is not None and apart <= limit)
        return are_alike == [True, False]

    def noise(self, reply: ProbeReply) -> float | None:
        """The baseline's drift from itself, when it was asked this again."""
        other = (self.theirs or self.own).get(reply.key)
        return other.noise if other else None


def _drift(other: BaselineReply | None, reply: ProbeReply) -> float | None:
    """Later turns are the same request only if the earlier ones were answered alike."""
    is_same_request = other and other.history == reply.history
    return measures.drift(other.steps, reply.steps) if other and is_same_request else None
