"""All that a probe's judge may look at: a variant's replies, beside one other side's or none."""

from dataclasses import dataclass, replace
from functools import cached_property

from graphgate.engine.settings import PARSERS, Settings
from graphgate.steps.probes import chat_support, drift, measures, older_sides, records
from graphgate.steps.probes.judge import known_gaps
from graphgate.steps.probes.judge.drafts import Drafts
from graphgate.steps.probes.judge.their_replies import TheirReplies
from graphgate.steps.probes.records import STEP, ProbeReply, ProbeSettings, ProbeState
from graphgate.steps.probes.sizes import MOST_TIES
from graphgate.store.records import BaselineReply
from graphgate.store.sides import OF_BASELINE, Side
from graphgate.store.variant_folder import VariantFolder


class VariantEvidence:
    """What is the same for all of a variant's probes. With no other side, `theirs` is empty."""

    def __init__(self, folder: VariantFolder, other: Side | None) -> None:
        self.folder = folder
        self.settings = folder.settings(ProbeSettings)
        self.state = folder.read(ProbeState)
        self.replies = records.current_replies(folder)
        self.is_done = STEP in folder.state.done

        self.other = other
        self.side = other.role if other else None
        self.against = other.label if other else None
        self.their_record = TheirReplies({})
        if other:
            self.their_record = other.read(TheirReplies, STEP) or TheirReplies({})
        self._is_another_model = bool(other and other.model != folder.model)
        self._former_keys = self.their_record.former_keys | self.state.former_keys
        self.theirs = self._comparable_replies()

        self.limits = drift.limits(folder, other)
        self.own_limits = drift.limits(folder)  # for comparing the server with itself
        self.gaps = known_gaps.applying(folder, other)
        # The baseline is the measure of what the model can do, unless it is held to another one.
        self.is_the_measure = folder.is_baseline and self.side in (None, *OF_BASELINE)

    @property
    def can_measure_drift(self) -> bool:
        """Say whether the two sides' log-probabilities are about the same tokens."""
        return not (self._is_another_model and self.their_record.has_another_tokenizer(self.state))

    @cached_property
    def drafts(self) -> Drafts | None:
        """Return both sides' accepted drafts, if the two must accept the very same ones."""
        if not self.other or self._is_another_model:
            return None
        return Drafts.beside(self.folder, self.other, self.replies, self.theirs)

    @cached_property
    def legible_words(self) -> set[str]:
        """Return the words that this server reads from an image in some request."""
        words = set()
        for reply in self.replies:
            if len(reply.shown) == 1 and measures.is_read(reply):
                words.add(reply.shown[0])
        return words

    @cached_property
    def scenes_too_new(self) -> set[str]:
        """Return the scenes that the other side lacks only because it is older than they are."""
        if self.side == "baseline":  # it must answer all that a variant is asked
            return set()
        record = self.their_record
        return older_sides.scenes_too_new(
            self.replies, record.replies, record.known_probes, self._former_keys
        )

    def _comparable_replies(self) -> dict[str, BaselineReply]:
        """Return the other side's replies under our keys, without what may rightly differ."""
        unknown: dict[str, None] = {}
        if self._is_another_model:  # it may have another template, and other tokens to end a reply
            unknown = {"prompt_tokens": None, "finish_reason": None}
        elif self.side in OF_BASELINE and self.settings.known_answers:
            # A variant's flags may shrink its images. On a twin, that would fail on drift too.
            unknown = {"prompt_tokens": None}
        if self.side in OF_BASELINE and self._has_another_parser():
            unknown |= {"text": None, "reasoning": None, "tool_calls": None}
        our_scenes = set(self.state.probe_scenes)
        theirs = older_sides.under_our_keys(
            self.their_record.replies, our_scenes, self._former_keys
        )
        comparable = {key: reply.model_copy(update=unknown) for key, reply in theirs.items()}
        if self.side in OF_BASELINE:
            our_flags = Settings(self.folder.variant.args)
            for reply in self.replies:
                if not chat_support.answer_alike(reply.fields, our_flags, self._flags_of_baseline):
                    comparable.pop(reply.key, None)
        return comparable

    @cached_property
    def _flags_of_baseline(self) -> Settings:
        settings = self.folder.manifest.settings
        return Settings(settings.variants[settings.baseline].args)

    def _has_another_parser(self) -> bool:
        """Say whether this variant's flags split a reply up unlike the baseline's."""
        ours = Settings(self.folder.variant.args)
        return any(ours.text(parser) != self._flags_of_baseline.text(parser) for parser in PARSERS)


@dataclass(frozen=True)
class Case:
    """A group of like requests, by the first reply to each."""

    name: str
    asked: list[ProbeReply]
    controls: list[ProbeReply]  # the same, with text for images


class ProbeEvidence:
    """One probe's replies, sorted in the ways that judges need."""

    def __init__(self, variant: VariantEvidence, name: str) -> None:
        self.variant = variant
        self.limits = variant.limits
        self.side = variant.side
        self.against = variant.against
        self.theirs = variant.theirs
        self.replies = [reply for reply in variant.replies if reply.probe == name]
        self.attempts = measures.attempts(self.replies)  # by key, and without errors
        self.summaries = measures.as_baseline("", self.replies).replies  # of those attempts
        # The first reply to each request:
        self.asked: list[ProbeReply] = []
        self.controls: list[ProbeReply] = []
        for first, *_ in self.attempts.values():
            if first.control:
                self.controls.append(first)
            else:
                self.asked.append(first)
        self._drifts: dict[tuple[str, int], float | None] = {}

    @cached_property
    def cases(self) -> list[Case]:
        cases: dict[str, Case] = {}
        for reply in self.asked:
            cases.setdefault(reply.case, Case(reply.case, [], [])).asked.append(reply)
        for reply in self.controls:
            if reply.case in cases:
                cases[reply.case].controls.append(reply)
        return list(cases.values())

    def always_reads(self, reply: ProbeReply) -> bool:
        """Say whether this server gave the known answer to this request on every attempt."""
        return self.summaries[reply.key].read

    def they_read(self, reply: ProbeReply) -> bool:
        """Say whether the other side gave the known answer to this request on every attempt."""
        return reply.key in self.theirs and self.theirs[reply.key].read

    def they_answer(self, reply: ProbeReply) -> bool:
        """Say whether the other side has log-probabilities for this very request."""
        theirs = self.theirs.get(reply.key)
        return bool(theirs and theirs.steps and theirs.history == reply.history)

    def drift_from_side(self, reply: ProbeReply) -> float | None:
        """Measure a reply's drift from the other side's."""
        key = (reply.key, reply.attempt)
        if key not in self._drifts:
            self._drifts[key] = _drift(self.theirs.get(reply.key), reply, self._limits_from_side)
        return self._drifts[key]

    @cached_property
    def _limits_from_side(self) -> drift.Limits:
        """Return the limits, with no excuse for a swapped row if most requests would need it."""
        exact = replace(self.limits, index_rows=0)
        past_the_indexer = [reply for reply in self.asked if self.limits.of_one_position(reply)]
        moved = 0
        for reply in past_the_indexer:
            nats = _drift(self.theirs.get(reply.key), reply, exact)
            if nats and nats > exact.of(reply):
                moved += 1
        if moved > max(MOST_TIES, len(past_the_indexer) / 2):
            return exact
        return self.limits

    def drift_from_self(self, reply: ProbeReply) -> float | None:
        """Measure a reply's drift from this server's to the same prompt, asked another way."""
        return _drift(self.summaries.get(reply.echo_key), reply, self.limits)

    def own_noise(self, reply: ProbeReply) -> float | None:
        """Return this server's drift from itself, if it was asked this again."""
        return self.summaries[reply.key].noise

    def noise(self, reply: ProbeReply) -> float | None:
        """Return the other side's drift from itself on this request. With none, this server's."""
        if not self.theirs:
            return self.own_noise(reply)
        if reply.key not in self.theirs:
            return None
        return self.theirs[reply.key].noise


def _drift(other: BaselineReply | None, reply: ProbeReply, limits: drift.Limits) -> float | None:
    """Measure the drift of a reply from another, if the two are replies to the same request.

    Later turns are that only if the earlier ones were answered alike.
    """
    if not other or other.history != reply.history:
        return None
    return measures.drift(other.steps, reply.steps, limits.of_one_position(reply))
