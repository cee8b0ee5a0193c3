"""Each probe's verdict, from its known answers and from its drift."""

import statistics
from collections.abc import Iterator
from typing import Literal

from graphgate.engine.replies import Step
from graphgate.judge.results import Check, ProbeResult, Verdict, worst
from graphgate.probes import measures
from graphgate.store.records import PROBES, Baseline, BaselineReply, ProbeReply, VariantState

# Measured on a CPU model only; docs/probes.md has the figures.
DEFAULT_TOLERANCE = 0.6
_TIMES_NOISE = 3  # how far images may drift, as a multiple of the text control or the noise
_ACCEPTANCE_KEPT = 0.6


class _Finding(Check):
    scene: str = ""


def judge_probes(
    variant: str,
    names: list[str],
    state: VariantState,
    replies: list[ProbeReply],
    baseline: Baseline | None,
    tolerance: float | Literal["warn"] | None,
    why_unfinished: Check,
) -> dict[str, ProbeResult]:
    results = {}
    for name in names:
        own = [r for r in replies if r.probe == name and r.scene in state.probe_scenes]
        if name in state.probes_left_out:
            results[name] = ProbeResult(verdict="skip", reason=state.probes_left_out[name])
            continue
        results[name] = _Probe(variant, own, baseline, tolerance).result()
        if not own or (PROBES not in state.done and results[name].verdict != "fail"):
            results[name] = ProbeResult(**why_unfinished.model_dump())
    return results


class _Probe:
    def __init__(
        self,
        variant: str,
        replies: list[ProbeReply],
        baseline: Baseline | None,
        tolerance: float | Literal["warn"] | None,
    ) -> None:
        self.variant, self.replies, self.baseline = variant, replies, baseline
        self.attempts = measures.attempts(reply for reply in replies if not reply.error)
        self.firsts = [attempts[0] for attempts in self.attempts.values()]
        self.asked = [reply for reply in self.firsts if not reply.control]
        self.own = measures.as_baseline(variant, replies).replies
        self.theirs = baseline.replies if baseline else {}
        self.tolerance = tolerance if isinstance(tolerance, float) else DEFAULT_TOLERANCE
        self.too_far: Verdict = "warn" if tolerance == "warn" else "fail"

    def result(self) -> ProbeResult:
        cases = list(dict.fromkeys(reply.case for reply in self.asked))
        findings = [
            *(f for case in cases for f in self._drift(case, from_baseline=True)),
            *(f for case in cases for f in self._known_answers(case)),
            *(f for case in cases for f in self._drift(case, from_baseline=False)),
            *self._acceptance(),
            *self._gaps(),
        ]
        verdict = worst(findings).verdict
        gravest = [finding for finding in findings if finding.verdict == verdict]
        shown = "; also, ".join(finding.reason for finding in gravest[:2])
        more = f"; and {len(gravest) - 2} more" if len(gravest) > 2 else ""
        scene = gravest[0].scene if gravest else ""
        in_scene = sorted({reply.index for reply in self.replies if reply.scene == scene})
        return ProbeResult(
            verdict=verdict,
            reason=shown + more,
            drift=self._drifts(self.asked, True),
            control=self._drifts([reply for reply in self.firsts if reply.control], True),
            noise=self._noise(self.asked),
            completion_tokens=sum(reply.completion_tokens for reply in self.replies),
            requests=[f"variants/{self.variant}/requests/{scene}-{i:02}.json" for i in in_scene],
        )

    def _other(self, reply: ProbeReply, from_baseline: bool) -> list[Step]:
        """What to hold a reply against: the baseline's, or this server's to the same prompt."""
        key = reply.key if from_baseline else f"{reply.scene}-{reply.echo}"
        other = (self.theirs if from_baseline else self.own).get(key)
        return other.steps if other else []

    def _drifts(self, replies: list[ProbeReply], from_baseline: bool) -> list[float]:
        drifts = (measures.drift(self._other(r, from_baseline), r.steps) for r in replies)
        return [round(drift, 4) for drift in drifts if drift is not None]

    def _noise(self, replies: list[ProbeReply]) -> list[float]:
        summaries = ((self.theirs or self.own).get(reply.key) for reply in replies)
        return [round(s.noise, 4) for s in summaries if s and s.noise is not None]

    def _drift(self, case: str, from_baseline: bool) -> Iterator[_Finding]:
        asked = [reply for reply in self.asked if reply.case == case]
        if not (drifts := self._drifts(asked, from_baseline)):
            return
        twins = [reply for reply in self.firsts if reply.control and reply.case == case]
        controls = self._drifts(twins, from_baseline)
        control, noise = (
            statistics.median(values or [0]) for values in (controls, self._noise(asked))
        )
        limit = self.tolerance + _TIMES_NOISE * max(control, noise)
        typical = statistics.median_low(drifts)
        source = (
            self.baseline.name if from_baseline and self.baseline else "this server's first answers"
        )

        def finding(verdict: Verdict, drift: float, over: float, how: str = "") -> _Finding:
            figures = (f"text {control:.2f}, " if controls else "") + f"noise {noise:.2f}"
            count = f"{sum(value > over for value in drifts)} of {len(drifts)}"
            reason = f"{case} drift {how}{drift:.2f} nats from {source} ({figures}); {count}"
            return _Finding(verdict=verdict, reason=reason, scene=asked[0].scene)

        if typical > limit:
            yield finding(self.too_far, typical, limit)
        elif typical > (between := limit - self.tolerance / 2):
            yield finding("warn", typical, between)
        elif max(drifts) > 2 * limit:
            yield finding("warn", max(drifts), 2 * limit, "up to ")
        elif control > self.tolerance + _TIMES_NOISE * noise:
            both = finding("warn", typical, self.tolerance)
            both.reason += "; text drifts as well, so images are not the cause"
            yield both

    def _witness(self, reply: ProbeReply) -> tuple[str, BaselineReply] | None:
        """Someone who reads this very prompt every time."""
        if self.baseline and (theirs := self.theirs.get(reply.key)) and theirs.read:
            return f"{self.baseline.name} reads", theirs
        for other in self.asked:
            same_prompt = other.index == reply.echo or other.echo == reply.index
            if other.scene == reply.scene and same_prompt and self.own[other.key].read:
                return "asked another way, this server reads", self.own[other.key]
        return None

    def _leak(self, reply: ProbeReply) -> str | None:
        for word in measures.foreign_words(reply):
            for other in self.asked:
                if other.scene == reply.scene and word in other.shown:
                    return (
                        f"{word} leaked from the image of request {other.index} into {reply.index}"
                    )
        return None

    def _known_answers(self, case: str) -> Iterator[_Finding]:
        asked = [reply for reply in self.asked if reply.case == case]
        missed = [reply for reply in asked if not self.own[reply.key].read]
        lost = []
        for reply in missed:
            attempts, witness = self.attempts[reply.key], self._witness(reply)
            twice = len(attempts) > 1 and not any(map(measures.is_read, attempts))
            if witness and twice and not measures.is_near_tie(witness[1].steps, reply.steps):
                lost.append((reply, witness[0]))
        # A race leaks into another request each time, so any request will do on each attempt.
        again = [later for reply in missed for later in self.attempts[reply.key][1:]]
        leaks = [next(filter(None, map(self._leak, side)), None) for side in (missed, again)]
        if lost:
            reply, who = lost[0]
            leak = f" ({found})" if (found := self._leak(reply)) else ""
            reason = (
                f"{who} {' '.join(reply.expected)[:60]}, and it said {_quote(reply)} twice{leak}"
            )
            reason = f"{case} are misread: {reason}; {len(lost)} of {len(asked)}"
            yield _Finding(verdict="fail", reason=reason, scene=reply.scene)
        elif all(leaks):
            reason = f"{case} are mixed up, on both attempts: {leaks[0]}"
            yield _Finding(verdict="fail", reason=reason, scene=missed[0].scene)
        elif missed:
            theirs = self.theirs.get(missed[0].key)
            why = (
                "but not twice, or by a near tie" if self._witness(missed[0])
                else "and neither does the baseline, which may share a bug" if theirs
                else "and no baseline shows that it should"
            )  # fmt: skip
            reason = f"{case}: it does not read {len(missed)} of {len(asked)}, {why}"
            yield _Finding(verdict="warn", reason=reason, scene=missed[0].scene)

    def _acceptance(self) -> Iterator[_Finding]:
        """Drafts can go bad on image prompts alone. That costs speed, so it only warns."""
        pairs = [
            (reply.accept_length - 1, theirs.accept_length - 1)
            for reply in self.asked
            if reply.probe == "long-answer" and reply.shown and reply.accept_length
            if (theirs := self.theirs.get(reply.key)) and theirs.accept_length
        ]
        if pairs and all(ours < _ACCEPTANCE_KEPT * theirs for ours, theirs in pairs):
            ours, before = (1 + statistics.fmean(side) for side in zip(*pairs, strict=True))
            reason = f"draft acceptance on image prompts fell from {before:.2f} to {ours:.2f}"
            yield _Finding(verdict="warn", reason=reason)

    def _gaps(self) -> Iterator[_Finding]:
        if failed := [reply for reply in self.replies if reply.error]:
            reason = f"{len(failed)} requests failed, the first with {failed[0].error}"
            yield _Finding(verdict="error", reason=reason)
        if not any(reply.steps for reply in self.asked):
            reason = "the server returns no log-probabilities, so drift was not measured"
            yield _Finding(verdict="warn", reason=reason)
        elif self.baseline and (lacking := len(self.asked) - len(self._drifts(self.asked, True))):
            reason = (
                f"{self.baseline.name} has no log-probabilities for {lacking} of these requests"
            )
            yield _Finding(verdict="warn", reason=reason)


def _quote(reply: ProbeReply) -> str:
    return repr(" ".join(reply.text.split())[:60])
