"""The one rule for drift: whether log-probabilities lie further apart than a healthy server's.

Fixed and generated requests are measured in their own ways, and then graded here alike. Limits
come from the settings alone. Nothing that a server answers can widen them into a pass.
"""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

from graphgate.engine.replies import DIGITS
from graphgate.engine.settings import REPLAY_WINDOW
from graphgate.steps.probes.records import STEP, ProbeReply, ProbeSettings, ProbeState
from graphgate.steps.probes.replay import Replay, replay_of
from graphgate.steps.probes.sizes import MOST_TIES
from graphgate.store.reference import Reference
from graphgate.store.result import Verdict
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder
from graphgate.twins.twin import Twin

# Set on SmolVLM on a CPU, to leave room for the rounding of bfloat16.
DEFAULT_TOLERANCE = 0.6
TWIN_TOLERANCE = 0.001  # from transformers, a reference, or a run that stored fewer digits
# Between two of a twin's servers, and between two replies of one. Healthy ones agree to 0.00001.
# No probe's median is 0.00005 from transformers, so a whole other implementation has room too.
BETWEEN_SERVERS = 0.0001
_UNDER_REPLAY = 4  # in tolerances: the limit for a prompt that bounded replay makes inexact
# In nats: the least such limit for a twin, whose tolerance is only that of rounding. It is three
# times the most that decoder replay has moved DeepSeek-V4.1's.
TWIN_UNDER_REPLAY = 0.06
TWIN_AFTER_A_HIT = 2.0  # the same for encoder replay, which rebuilds what a cache hit skips
# In nats: what one position may drift, as rounding can swap the last row that an indexer keeps.
SWAPPED_ROW = 0.05
_GROSS = 4  # in tolerances past its limit: then one request is enough to fail
_USUAL_DIGITS = 4
_TIMES_NOISE = 3  # drift within this multiple of the noise may be only noise


class Grade(Enum):
    """What the rule makes of a group of requests."""

    HELD = auto()
    SLIGHT = auto()  # within the limits, but near enough to be told
    TOO_NOISY = auto()  # past the limits, by no more than noise could explain
    TOO_FAR = auto()


@dataclass(frozen=True)
class Limits:
    """How far one variant's replies may drift, in nats."""

    tolerance: float = DEFAULT_TOLERANCE
    gates: bool = True  # if not, drift only warns
    replays: bool = False  # bounded replay makes the two sides differ on long prompts
    replays_hits: bool = False  # encoder replay, which makes a cache hit inexact once more
    is_twin: bool = False
    index_rows: int = 0  # of a twin: how many rows its indexer keeps, if it has one
    # Where `tolerance` is the tight one between a twin's servers: the one that it stands in for.
    loose_tolerance: float = 0
    may_tip: bool = False  # rounding can make the model choose another expert, or another row

    @property
    def loose(self) -> "Limits":
        """Return the same limits without the tight tolerance between a twin's servers."""
        return replace(self, tolerance=self.loose_tolerance or self.tolerance)

    def shown(self, drifts: Iterable[float]) -> list[float]:
        """Round drifts as a result gives them. Only the tight tolerance needs every digit."""
        digits = DIGITS if self.loose_tolerance else _USUAL_DIGITS
        return [round(nats, digits) for nats in drifts]

    def of(self, reply: ProbeReply, *, may_hit_the_cache: bool = False) -> float:
        """Return one request's limit. A hit on the cache widens it only if its scene allows one."""
        limit = self.of_prompt(reply.prompt_tokens)
        if not (self.replays_hits and self.is_inexact(reply.prompt_tokens)):
            return limit
        if self.is_twin and (may_hit_the_cache or reply.shares_cache):
            return max(2 * limit, TWIN_AFTER_A_HIT)
        if may_hit_the_cache or reply.must_be_cached:
            return 2 * limit
        return limit

    def of_generated(self, reply: ProbeReply) -> float:
        """Return a generated request's limit. Any may have hit the cache, but for the copies."""
        return self.of(reply, may_hit_the_cache=reply.echo is not None)

    def of_divergence(self, tokens: int) -> float:
        """Return the limit for the options of a question of this many tokens.

        A divergence is about the square of a drift, so a twin's wider limit does not apply to it.
        """
        if self.is_inexact(tokens):
            return _UNDER_REPLAY * self.loose.tolerance
        return self.loose.tolerance

    def of_prompt(self, tokens: int) -> float:
        """Return the limit of a prompt of this many tokens, none of which were cached."""
        if self.is_inexact(tokens):
            return self.under_replay
        return self.tolerance

    def is_inexact(self, prompt_tokens: int) -> bool:
        """Say whether bounded replay makes the two sides differ on a prompt of this length."""
        return self.replays and prompt_tokens > REPLAY_WINDOW

    def of_one_position(self, reply: ProbeReply) -> float:
        """Return the drift that is excused at a single position of this reply. Mostly, none is."""
        if 0 < self.index_rows < reply.prompt_tokens + reply.completion_tokens:
            return SWAPPED_ROW
        return 0

    @property
    def under_replay(self) -> float:
        """Return the limit of a prompt that bounded replay makes inexact."""
        limit = _UNDER_REPLAY * self.tolerance
        if self.is_twin:
            return max(limit, TWIN_UNDER_REPLAY)
        return limit

    def gated(self, verdict: Verdict) -> Verdict:
        """Return this verdict, or a warning if drift is not to gate."""
        return verdict if self.gates else "warn"

    def verdict(self, grade: Grade) -> Verdict:
        """Return the verdict on a group of requests that did not hold."""
        if grade is Grade.TOO_FAR:
            return self.gated("fail")
        if grade is Grade.TOO_NOISY:
            return self.gated("error")
        return "warn"


@dataclass(frozen=True)
class Drift:
    """How far one reply lies from what it is compared with, in nats."""

    reply: ProbeReply
    nats: float
    limit: float
    lasting: float  # as much of it as came again, if the request was asked again
    noise: float = 0  # how far the other side lay from itself on this very request

    @property
    def share(self) -> float:
        """Return the drift as a share of its limit."""
        return self.nats / self.limit

    @property
    def stands_out(self) -> bool:
        return self.nats > 2 * self.limit

    def gross_excess(self, limits: Limits) -> float:
        """Return by how much it lies past the point at which one request is enough to fail."""
        margin = max(_GROSS * limits.tolerance, limits.of_one_position(self.reply))
        if self.limit > limits.tolerance:
            margin = max(margin, limits.under_replay)
        if limits.may_tip:
            margin = max(margin, _GROSS * limits.loose.tolerance)
        return self.lasting - (self.limit + margin)

    def is_gross(self, limits: Limits) -> bool:
        return self.gross_excess(limits) > 0


def grade(drifts: list[Drift], usual_noise: float, limits: Limits) -> Grade:
    """Grade a group of like requests, with their text controls if they have any.

    `usual_noise` is how far a server lies from itself on them: the median, as a share of the limit.
    """
    if _may_be_ties(drifts, limits):
        limits = limits.loose
        drifts = [replace(drift, limit=max(drift.limit, limits.tolerance)) for drift in drifts]
    usual = _usual_share(drifts, of_controls=False)
    if usual > 1 + _TIMES_NOISE * usual_noise:
        return Grade.TOO_FAR
    for drift in drifts:
        if drift.gross_excess(limits) > _TIMES_NOISE * drift.noise:
            return Grade.TOO_FAR
    if usual > 1 or any(drift.is_gross(limits) for drift in drifts):
        return Grade.TOO_NOISY
    if usual > 0.5 or text_drifts(drifts) or any(drift.stands_out for drift in drifts):
        return Grade.SLIGHT
    return Grade.HELD


def _may_be_ties(drifts: list[Drift], limits: Limits) -> bool:
    """Say whether so few are past their limits that a tipped choice in each may be the cause."""
    past_the_limit = [drift for drift in drifts if drift.share > 1]
    return limits.may_tip and len(past_the_limit) <= MOST_TIES


def text_drifts(drifts: list[Drift]) -> bool:
    """Say whether the text controls among these are past their limits, as a group."""
    return _usual_share(drifts, of_controls=True) > 1


def _usual_share(drifts: list[Drift], of_controls: bool) -> float:
    """Return the median share of the limit, among the text controls or among the rest."""
    shares = []
    for drift in drifts:
        if drift.reply.control == of_controls:
            shares.append(drift.share)
    return median(shares)


def median(values: Iterable[float]) -> float:
    """Return the median, or 0 if there are no values."""
    listed = list(values)
    if not listed:
        return 0
    return statistics.median(listed)


@dataclass(frozen=True)
class _TightTolerance:
    """The tolerance between a twin's servers, as a side's run has it. Older runs have none."""

    nats: float

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str = "") -> Self | None:
        nats = variant.settings(ProbeSettings).tolerance_between_servers
        if not nats or variant.variant.drift_tolerance:
            return None
        return cls(nats)

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> None:
        """Return nothing, as it may be of transformers, or of an older release of graphgate."""


def limits(variant: VariantFolder, other: Side | None = None) -> Limits:
    """Work out how far a variant may drift from this side, or else from itself."""
    chosen = variant.variant.drift_tolerance or variant.settings(ProbeSettings).drift_tolerance
    tolerance = DEFAULT_TOLERANCE
    if isinstance(chosen, float):
        tolerance = chosen
    ours = Replay.of_variant(variant)
    theirs = replay_of(other, variant)
    is_twin = Twin.named(variant.model) is not None
    # Two builds of one variant leave out the same rows, and a twin's sums have no noise to grow.
    replay_alike = is_twin and other is not None and other.role == "build" and ours == theirs
    sizes = variant.read(ProbeState).sizes
    loose = Limits(
        tolerance=tolerance,
        gates=chosen != "warn",
        replays=(ours.is_on or theirs.is_on) and not replay_alike,
        replays_hits=ours.of_hits or theirs.of_hits,
        is_twin=is_twin,
        index_rows=sizes.index_rows if sizes and is_twin else 0,
    )
    tight = _TightTolerance.of_variant(variant)
    if other and not other.read(_TightTolerance, STEP):
        return loose
    if not tight or (replay_alike and ours.is_on):  # timing decides where replay cuts a prompt
        return loose
    may_tip = bool(sizes and (sizes.has_experts or sizes.index_rows))
    return replace(loose, tolerance=tight.nats, loose_tolerance=tolerance, may_tip=may_tip)
