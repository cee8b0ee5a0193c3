"""Whether a probe's log-probabilities have drifted further than a healthy server's would.

Limits come from the settings alone. Nothing that a server answers can widen them into a pass.
"""

import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from graphgate.engine.replies import is_measured
from graphgate.engine.settings import ENCODER_REPLAY, REPLAY_WINDOW, Settings
from graphgate.steps.probes.probe_replies import Case, ProbeReplies
from graphgate.steps.probes.records import ProbeReply, ProbeSettings, ProbeState
from graphgate.store.result import Finding, Verdict, finding
from graphgate.store.variant_folder import VariantFolder

# Set on SmolVLM on a CPU, to leave room for the rounding of bfloat16.
DEFAULT_TOLERANCE = 0.6
TWIN_TOLERANCE = 0.001  # twins run in float32, and healthy ones agree to 0.0001
_UNDER_REPLAY = 4  # in tolerances: the limit for a prompt that bounded replay makes inexact
_GROSS = 4  # in tolerances past its limit: then one request is enough to fail
_TIMES_NOISE = 3  # drift within this multiple of the baseline's own noise may be only noise
_ACCEPTANCE_KEPT = 0.6

Measure = Callable[[ProbeReply], float | None]


@dataclass(frozen=True)
class Limits:
    tolerance: float = DEFAULT_TOLERANCE
    gates: bool = True  # if not, drift only warns
    replays: bool = False  # on either side of the comparison
    replays_hits: bool = False  # encoder replay, which makes a cache hit inexact once more
    on_images: float = 0  # known gaps, which take the limit's place where they are larger
    on_all: float = 0

    def of(self, reply: ProbeReply) -> float:
        is_inexact = self.replays and reply.prompt_tokens > REPLAY_WINDOW
        times = 2 if self.replays_hits and reply.must_be_cached else 1
        usual = self.tolerance * (times * _UNDER_REPLAY if is_inexact else 1)
        return max(usual, self.on_all, self.on_images if reply.shown else 0)

    @property
    def of_long_prompts(self) -> float:
        return self.tolerance * (_UNDER_REPLAY if self.replays else 1)

    @property
    def gross(self) -> float:
        """So far past its limit, one request is enough to fail."""
        return _GROSS * self.tolerance

    def share(self, replies: list[ProbeReply], measure: Measure) -> float:
        """The median of a measure, each value as a share of its request's limit."""
        return _median([value / self.of(reply) for reply, value in _pairs(replies, measure)])

    def gated(self, verdict: Verdict) -> Verdict:
        return verdict if self.gates else "warn"


def limits(own: VariantFolder, other_side_replays: bool = False) -> Limits:
    chosen = own.variant.drift_tolerance or own.settings(ProbeSettings).drift_tolerance
    settings = own.manifest.settings
    flags = [Settings(settings.variants[name].args) for name in (own.name, settings.baseline)]
    replays = other_side_replays or own.read(ProbeState).replays or any(f.replays for f in flags)
    tolerance = chosen if isinstance(chosen, float) else DEFAULT_TOLERANCE
    return Limits(tolerance, chosen != "warn", replays, any(f.on(ENCODER_REPLAY) for f in flags))


def _pairs(replies: Iterable[ProbeReply], measure: Measure) -> Iterator[tuple[ProbeReply, float]]:
    for reply in replies:
        if (value := measure(reply)) is not None:
            yield reply, value


def values(replies: Iterable[ProbeReply], measure: Measure) -> list[float]:
    return [round(value, 4) for _, value in _pairs(replies, measure)]


def _median(numbers: list[float]) -> float:
    return statistics.median(numbers or [0])


def findings(
    probe: ProbeReplies, limits: Limits, measure: Measure, against: str | None
) -> Iterator[Finding]:
    """`against` names the other side, unless that is the server itself."""
    for case in probe.cases():
        if not (drifts := values(case.asked, measure)):
            continue
        if not (verdict := _verdict(probe, case, limits, measure)):
            continue
        controls, first = values(case.controls, measure), case.asked[0]
        if first.only_warns and probe.has_lost_likeness(first, limits.of(first)):
            about = {"case": case.name, "scene": first.scene, "against": against}
            yield finding(limits.gated("fail"), "rotation_lost", **about)
            continue
        yield finding(
            "warn" if first.only_warns else limits.gated(verdict),
            "too_noisy" if verdict == "error" else "drift",
            case=case.name,
            scene=case.asked[0].scene,
            against=against,
            either_side=against is not None,
            drift=_median(drifts),
            largest=max(drifts),
            requests=len(drifts),
            limit=min(map(limits.of, case.asked)),
            text=_median(controls) if controls else None,
            text_drifts=limits.share(case.controls, measure) > 1,
            noise=_median(values(case.asked, probe.noise)),
        )


def _verdict(probe: ProbeReplies, case: Case, limits: Limits, measure: Measure) -> Verdict | None:
    typical = limits.share(case.asked, measure)
    if typical > 1 + _TIMES_NOISE * limits.share(case.asked, probe.noise):
        return "fail"
    is_doubtful, stands_out = typical > 1, False
    for reply, drift in _pairs([*case.asked, *case.controls], measure):
        # A request that was asked twice must have gone wrong both times.
        lasting = min(values(probe.attempts[reply.key], measure))
        gross = limits.of(reply) + limits.gross
        if lasting > gross + _TIMES_NOISE * (probe.noise(reply) or 0):
            return "fail"
        is_doubtful |= lasting > gross
        stands_out |= drift > 2 * limits.of(reply)
    if is_doubtful:
        return "error"
    if typical > 0.5 or stands_out or limits.share(case.controls, measure) > 1:
        return "warn"
    return None


def unsteady(probe: ProbeReplies, limits: Limits) -> Iterator[Finding]:
    """A baseline that drifts from itself past the limit is nothing to measure against."""

    def own_noise(reply: ProbeReply) -> float | None:
        return probe.own[reply.key].noise

    for case in probe.cases():
        if limits.share(case.asked, own_noise) > 1:
            noise = _median(values(case.asked, own_noise))
            yield finding(limits.gated("error"), "unsteady", case=case.name, noise=noise)


def unmeasured(probe: ProbeReplies, limits: Limits, *, is_baseline: bool) -> Iterator[Finding]:
    """Drift that was to gate, and could not be measured, leaves no verdict."""
    firsts = []
    for reply in [*probe.asked, *probe.controls]:
        other = probe.theirs.get(reply.key)
        if not reply.is_optional or (other and other.steps and other.history == reply.history):
            firsts.append(reply)
        elif not reply.prompt_tokens:
            yield finding("warn", "refused", case=reply.case)
    is_older = probe.theirs_are_older and any(reply.is_recent for reply in firsts)
    if is_older:
        firsts = [reply for reply in firsts if not reply.is_recent]
    if is_older or probe.reference_lacks_some:
        yield finding("warn", "older_reference", against=probe.against)
    facts = {"total": len(firsts), "against": probe.against}
    lacking = [reply for reply in firsts if not is_measured(reply.steps)]
    if any(reply.steps for reply in lacking):
        yield finding(limits.gated("error"), "logprobs_not_finite", count=len(lacking), **facts)
    elif lacking:
        verdict = limits.gated("error") if probe.against else "warn"
        yield finding(verdict, "no_logprobs", count=len(lacking), **facts)
    elif probe.against and (count := len(firsts) - len(values(firsts, probe.drift))):
        # The baseline also answers for variants that may be newer than its reference.
        on_record = sum(reply.key in probe.theirs for reply in firsts)
        is_partly_new = is_baseline and 0 < on_record < len(firsts)
        verdict = "warn" if is_partly_new else limits.gated("error")
        yield finding(verdict, "nothing_to_compare", count=count, **facts)


def acceptance(probe: ProbeReplies) -> Iterator[Finding]:
    """Drafts can go bad on image prompts alone. That costs speed, so it only warns."""
    ours, theirs = [], []
    for reply in probe.asked:
        other = probe.theirs.get(reply.key)
        if reply.probe != "long-answer" or not reply.shown or not other:
            continue
        if reply.accept_length and other.accept_length:
            if reply.accept_length - 1 >= _ACCEPTANCE_KEPT * (other.accept_length - 1):
                return
            ours.append(reply.accept_length)
            theirs.append(other.accept_length)
    if ours:
        now, before = statistics.fmean(ours), statistics.fmean(theirs)
        yield finding("warn", "acceptance_fell", before=before, now=now)
