"""Whether a probe's log-probabilities have drifted further than a healthy server's would."""

import statistics
from collections.abc import Iterator
from typing import Literal

from graphgate.judge.probe_replies import Finding, ProbeReplies
from graphgate.judge.results import Verdict

# Measured on a CPU model only; docs/probes.md has the figures.
DEFAULT_TOLERANCE = 0.6
_TIMES_NOISE = 3  # how far images may drift, as a multiple of the text control or the noise
_MOST_CONTROL = 5  # in tolerances: past this, text has not drifted but broken, and excuses nothing
_ACCEPTANCE_KEPT = 0.6


def findings(
    probe: ProbeReplies, setting: float | Literal["warn"] | None, *, from_baseline: bool
) -> Iterator[Finding]:
    tolerance = setting if isinstance(setting, float) else DEFAULT_TOLERANCE
    source = (
        probe.baseline.name if from_baseline and probe.baseline else "this server's other answers"
    )
    for case, asked, twins in probe.cases():
        if not (drifts := probe.drifts(asked, from_baseline)):
            continue
        controls = probe.drifts(twins, from_baseline)
        control, noise = (statistics.median(side or [0]) for side in (controls, probe.noise(asked)))
        typical, bare_limit = statistics.median_low(drifts), tolerance + _TIMES_NOISE * noise
        excused = control if control <= _MOST_CONTROL * tolerance else 0
        limit = max(bare_limit, tolerance + _TIMES_NOISE * excused)
        verdict: Verdict = "warn"
        if typical > limit:
            verdict, figure, over = "warn" if setting == "warn" else "fail", f"{typical:.2f}", limit
        elif typical > (between := limit - tolerance / 2):
            figure, over = f"{typical:.2f}", between
        elif max(drifts) > 2 * limit or control > bare_limit:
            figure, over = f"up to {max(drifts):.2f}", bare_limit
        else:
            continue
        context = (f"text {control:.2f}, " if controls else "") + f"noise {noise:.2f}"
        count = f"{sum(value > over for value in drifts)} of {len(drifts)}"
        both = "; text of that length drifts too" if control > bare_limit else ""
        reason = f"{case} drift {figure} nats from {source} ({context}); {count}{both}"
        yield Finding(verdict=verdict, reason=reason, scene=asked[0].scene)


def acceptance(probe: ProbeReplies) -> Iterator[Finding]:
    """Drafts can go bad on image prompts alone. That costs speed, so it only warns."""
    pairs = [
        (reply.accept_length - 1, theirs.accept_length - 1)
        for reply in probe.asked
        if reply.probe == "long-answer" and reply.shown and reply.accept_length
        if (theirs := probe.theirs.get(reply.key)) and theirs.accept_length
    ]
    if pairs and all(ours < _ACCEPTANCE_KEPT * theirs for ours, theirs in pairs):
        ours, before = (1 + statistics.fmean(side) for side in zip(*pairs, strict=True))
        reason = f"draft acceptance on image prompts fell from {before:.2f} to {ours:.2f}"
        yield Finding(verdict="warn", reason=reason)
