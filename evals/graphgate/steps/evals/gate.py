"""One eval's findings from the answers in hand. The runner stops on them, and the judge gives them.

Each holds whatever the missing answers would say. Where that is not so yet, it is UNFINISHED.
"""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from graphgate.engine.settings import REPLAY_WINDOW
from graphgate.stats import comparison, loss
from graphgate.steps.evals.tally import Tally
from graphgate.steps.probes import drift
from graphgate.steps.step import UNFINISHED, Judgement
from graphgate.store import answers
from graphgate.store.answers import Answers
from graphgate.store.result import Finding, Verdict, finding
from graphgate.store.sides import OF_BASELINE, Side, resolve
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import DEFAULT_MARGIN

if TYPE_CHECKING:
    from graphgate.stats.sequential import SequentialTest

_BESIDE_SEQUENTIAL = 1 / 3  # of the false-alarm budget: what that test leaves
_GROSS = 0.5  # of the other side's score: a comparison that would miss such a loss shows nothing
_SUSPECT = 0.025  # a p-value under this warns


class Gate:
    def __init__(self, own: VariantFolder, name: str) -> None:
        self.own, self.name, self.record = own, name, own.evals[name]
        self.tally = Tally(name, self.record, answers.read(answers.file(own, name)).values())
        self.sides, manifest = resolve(own), own.manifest
        self._budget = manifest.settings.false_alarm_budget / manifest.gates
        self._budget /= 2 if manifest.against else 1  # the other build has the other half
        self._recorded = own.reference.evals.get(name) if own.reference else None
        self._is_sequential = bool(self._recorded and manifest.fast)  # in place of the threshold
        # Likelihoods have no score for a threshold of 0 to report.
        has_score, threshold = self.tally.scoring.has_score, self.record.threshold
        self._has_threshold = bool(threshold) or (threshold == 0 and has_score)
        self._theirs: dict[str, tuple[Answers | None, loss.Floats]] = {}

    def judge(self) -> Judgement:
        tally, judgement = self.tally, Judgement()
        if not tally.missing:
            judgement = tally.scoring.judge(list(tally.answers.values()), self.record)
        elif tally.scoring.is_quick:  # the rest costs too little to go without
            judgement.findings.append(UNFINISHED)
        judgement.findings += tally.limits()
        if self._has_threshold and not self._is_sequential:
            judgement.findings.append(tally.threshold())
        else:
            judgement.if_uncompared.append(UNFINISHED if tally.missing else self._uncompared())
        tally.about(*judgement.findings, *judgement.if_uncompared)
        for follow_ups in judgement.follow_ups.values():
            tally.about(*follow_ups)
        return judgement

    def _uncompared(self) -> Finding:
        manifest = self.own.manifest
        if not self.own.is_baseline:
            return finding("error" if self.record.threshold is None else "skip", "not_compared")
        is_used = manifest.for_comparison
        for other in VariantFolder.all_in(self.own.run, manifest).values():
            if self.name in other.listed and not other.is_baseline:
                is_used |= other.evals[self.name].margin is not None
        return finding("pass", "yardstick") if is_used else finding("skip", "not_compared")

    def read(self, other: Side) -> tuple[Answers | None, loss.Floats]:
        """Its answers, and their credits in the order of our questions."""
        if other.label not in self._theirs:
            theirs = other.read(Answers, self.name)
            credits = (theirs or Answers({})).means("credit", self.record.ids)
            self._theirs[other.label] = theirs, credits
        return self._theirs[other.label]

    def compare(self, other: Side) -> list[Finding]:
        """Empty if that side does not gate this eval."""
        findings, (theirs, _) = [], self.read(other)
        if other.role == "reference" and self._is_sequential:
            return self.tally.about(self._sequential())
        if theirs and self.record.margin is not None:
            findings.append(self._paired(other, theirs))
        if other.role == "reference" and self._recorded:
            sequential = self._sequential()
            if sequential == UNFINISHED or sequential.verdict == "fail":
                findings.append(sequential)
        if findings == [UNFINISHED] and other.role == "baseline" and self._reference_matches(other):
            return []
        return self.tally.about(*findings)

    def _false_alarm(self, role: str) -> float:
        if role == "build":
            return self._budget
        others = sum(side.role in OF_BASELINE for side in self.sides.usable)
        return self._budget * (_BESIDE_SEQUENTIAL if self._recorded else 1) / max(1, others)

    def _paired(self, other: Side, theirs: Answers) -> Finding:
        record, tally, (_, credits) = self.record, self.tally, self.read(other)
        margin, false_alarm, ours = record.margin or 0, self._false_alarm(other.role), tally.credits
        is_random = not (tally.scoring.has_score or record.known_answers)
        if not (tally.scoring.has_score or is_random):
            counted = tally.scoring.beside(Answers.of(tally.answers.values()), theirs)
            ours = counted.means("credit", record.ids)
        at_best = np.nan_to_num(credits, nan=0) - np.nan_to_num(ours, nan=1)
        at_worst = np.nan_to_num(credits, nan=1) - np.nan_to_num(ours, nan=0)
        facts = {"against": other.label, "margin": margin, "loss": float(at_best.mean())}
        p_value = loss.p_value(at_best, margin)
        if p_value <= false_alarm:
            return finding("fail", "worse", **facts, p_value=p_value)
        is_partial = bool((at_best < at_worst).any())
        if is_random:
            return self._open(other) if is_partial else self._divergence(other, theirs)
        if not theirs.by_id or loss.p_value(at_worst, margin) <= false_alarm:
            return self._open(other)
        visible = loss.visible(at_worst, margin, false_alarm)
        score = float(np.nan_to_num(credits).mean())
        if not self._has_threshold and (visible or 1) > _GROSS * score:
            too_few = finding("error", "too_few_to_compare", **facts, visible=visible, score=score)
            return self._open(other) if is_partial else too_few
        if p_value <= _SUSPECT:
            return finding("warn", "looks_worse", **facts, visible=visible, p_value=p_value)
        return finding("pass", "no_worse", **facts, visible=visible)

    def _open(self, other: Side) -> Finding:
        """A baseline with no pass already stops this run, so a threshold will do in its place."""
        if self.tally.missing:
            return UNFINISHED
        baseline = self.sides.baseline
        verdict: Verdict = "error"
        is_in_run = other.role == "baseline" and baseline and baseline.run == self.own.run
        if baseline and is_in_run and self._has_threshold:
            is_broken = Gate(baseline, self.name).so_far().verdict in ("fail", "error")
            verdict = "warn" if is_broken or baseline.state.error else "error"
        lacking = int(np.isnan(self.read(other)[1]).sum())
        return finding(verdict, "rival_unfinished", against=other.label, count=lacking)

    def _divergence(self, other: Side, theirs: Answers) -> Finding:
        """With random weights the right option means nothing, but any change in them does."""
        ours, limits = Answers.of(self.tally.answers.values()), drift.limits(self.own)
        apart = comparison.compare("", theirs, ours, [])
        assert apart and apart.divergence is not None
        # That is of the options' shares, which stay the same if all of them lose alike.
        then, now = (side.means("mass", self.record.ids).sum() + 1e-9 for side in (theirs, ours))
        divergence = max(apart.divergence, math.log(then / now) if then > 2 * now else 0)
        are_long = all(one.prompt_tokens > REPLAY_WINDOW for one in self.tally.answers.values())
        limit = limits.of_long_prompts if are_long else limits.tolerance
        facts = {"against": other.label, "divergence": divergence, "limit": limit}
        if divergence > limit:
            return finding(limits.gated("fail"), "diverges", **facts, either_side=True)
        return finding("pass", "no_divergence", **facts)

    @cached_property
    def _test(self) -> "SequentialTest":
        from graphgate.stats.sequential import SequentialTest  # SciPy is slow to load

        assert self._recorded and self.own.reference
        # It can hardly tell the usual margin from none, and to allow for that costs it power.
        margin = self.record.margin or 0
        margin = margin if margin > DEFAULT_MARGIN else 0
        successes, lengths = self._recorded.columns(self.record.ids)
        return SequentialTest(successes, lengths, self.own.reference.repeats, self._budget, margin)

    def _sequential(self) -> Finding:
        reference = self.own.reference
        assert reference
        match self._test.decide(self.tally.credits):
            case None:
                return UNFINISHED
            case "fail":
                return finding("fail", "worse_than_reference")
            case "too few":
                return finding("error", "too_few")
        if reference.misses(self.name, self.record.threshold):
            return finding("error", "weak_reference", score=float(reference.score(self.name)))
        return finding("pass", "like_reference", visible=round(self._test.ruled_out, 3))

    def _reference_matches(self, baseline: Side) -> bool:
        """If the reference would itself pass, then under --fast it is enough to be like it."""
        if not (self._is_sequential and self._recorded and self.own.reference):
            return False
        recorded = np.array(self._recorded.columns(self.record.ids)[0]) / self.own.reference.repeats
        at_worst = np.nan_to_num(self.read(baseline)[1], nan=1) - recorded
        return loss.p_value(at_worst, self.record.margin or 0) > self._false_alarm("baseline")

    def order(self) -> list[int]:
        """In which to ask. A long answer that is asked for last makes a long tail."""
        if self._is_sequential:
            return self._test.order
        order = list(range(len(self.record.ids)))
        if self._recorded:
            _, lengths = self._recorded.columns(self.record.ids)
            order.sort(key=lambda index: -lengths[index])
        return order

    def so_far(self) -> Judgement:
        compared = filter(None, map(self.compare, self.sides.usable))
        return self.judge().combined([Judgement(findings) for findings in compared])

    @property
    def is_finished(self) -> bool:
        """Whether there is nothing more to ask. A failed request is always worth asking again."""
        return not self.tally.missing or (not self.tally.errors and self.may_stop())

    @property
    def is_awaited(self) -> bool:
        """Whether another side has yet to be compared with these answers."""
        has_others = len(self.own.manifest.settings.variants) > 1
        is_alone = all(side.role not in OF_BASELINE for side in self.sides.usable)
        is_needed = has_others and (self.own.is_baseline or is_alone)
        return is_needed and self.record.margin is not None and self.so_far().verdict != "fail"

    def may_stop(self) -> bool:
        """Under --fast. Answers that are awaited must be too few to decide a comparison."""
        if not self.own.manifest.fast:
            return False
        so_far = self.so_far()
        if so_far.verdict != "fail" and UNFINISHED in so_far.findings:
            return False
        if_all_lost = np.isnan(self.tally.credits).astype(float)
        p_value = loss.p_value(if_all_lost, self.record.margin or 0)
        return p_value > self._false_alarm("baseline") or not self.is_awaited
