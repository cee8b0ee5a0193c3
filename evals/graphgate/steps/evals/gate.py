"""One eval's findings from the answers in hand. The runner stops on them, and the judge gives them.

Each holds whatever the missing answers would say. Where that is not so yet, it is UNFINISHED.
"""

import numpy as np

from graphgate.stats import loss
from graphgate.steps.evals.paired import PairedTest, Rival
from graphgate.steps.evals.sequential import ReferenceTest
from graphgate.steps.evals.tally import Tally
from graphgate.steps.step import UNFINISHED, Judgement
from graphgate.store import answers
from graphgate.store.answers import Answers
from graphgate.store.result import Finding, Role, Verdict
from graphgate.store.sides import OF_BASELINE, Side, resolve
from graphgate.store.variant_folder import VariantFolder

_BESIDE_SEQUENTIAL = 1 / 3  # of the false-alarm budget: what the sequential test leaves


class Gate:
    """Holds one eval of one variant to its threshold, its limits and each other side."""

    def __init__(self, folder: VariantFolder, name: str) -> None:
        self.name = name
        self.record = folder.evals[name]
        self.tally = Tally(name, self.record, answers.read(answers.file(folder, name)).values())
        self._folder = folder
        self._sides = resolve(folder)
        self._rivals: dict[Role, Rival | None] = {}

        manifest = folder.manifest
        self._budget = manifest.settings.false_alarm_budget / manifest.gates
        if manifest.against:  # the comparison with the other build has half
            self._budget /= 2
        self._reference_test: ReferenceTest | None = None
        if folder.reference and name in folder.reference.evals:
            self._reference_test = ReferenceTest(folder.reference, self.tally, self._budget)
        # Under --fast, that test takes the place of the threshold.
        self._deciding_test = self._reference_test if manifest.fast else None

    @property
    def _has_threshold(self) -> bool:
        if self.record.threshold == 0:  # that only reports a score, which likelihoods do not have
            return self.tally.scoring.has_score
        return self.record.threshold is not None

    @property
    def is_only_rehearsed(self) -> bool:
        """Whether this is a score of a rehearsal, which gates nothing and is no evidence."""
        return bool(self._folder.manifest.twin_of) and self.tally.scoring.has_score

    def judge(self) -> Judgement:
        """Judge the answers by themselves."""
        tally = self.tally
        judgement = Judgement()
        if not tally.missing:
            all_answers = list(tally.answers.values())
            judgement = tally.scoring.judge(all_answers, self.record, tally.progress)
        elif tally.scoring.is_quick:  # the rest costs too little to go without
            judgement.findings.append(UNFINISHED)
        judgement.findings += tally.limits()
        if self._has_threshold and not self._deciding_test:
            judgement.findings.append(tally.threshold())
        elif tally.missing:
            judgement.if_uncompared.append(UNFINISHED)
        else:
            judgement.if_uncompared.append(self._uncompared())
        return judgement

    def _uncompared(self) -> Finding:
        """Judge a whole set of answers that has no threshold, and no side to be compared with."""
        progress = self.tally.progress
        if self.is_only_rehearsed:
            return progress.finding("skip", "rehearsed")
        if self._folder.is_baseline and self._is_a_yardstick():
            return progress.finding("pass", "yardstick")
        if not self._folder.is_baseline and self.record.threshold is None:
            return progress.finding("error", "not_compared")
        return progress.finding("skip", "not_compared")

    def _is_a_yardstick(self) -> bool:
        """Say whether another run or another variant is compared with this baseline's answers."""
        if self._folder.manifest.for_comparison:
            return True
        for other in VariantFolder.all_in(self._folder.run, self._folder.manifest).values():
            is_asked = self.name in other.listed and not other.is_baseline
            if is_asked and other.evals[self.name].margin is not None:
                return True
        return False

    def rival(self, side: Side) -> Rival | None:
        """Return that side's answers, read once. None if it was not asked this eval."""
        if side.role not in self._rivals:
            self._rivals[side.role] = None
            theirs = side.read(Answers, self.name)
            if theirs:
                credits = theirs.means("credit", self.record.ids)
                self._rivals[side.role] = Rival(side, theirs, credits)
        return self._rivals[side.role]

    def compare(self, side: Side) -> list[Finding]:
        """Judge the answers beside one side. There is no finding if that side does not gate."""
        findings = self._compare(side)
        for finding in findings:
            if finding != UNFINISHED:
                finding.side = side.role
        return findings

    def _compare(self, side: Side) -> list[Finding]:
        if side.role == "reference" and self._deciding_test:
            return [self._deciding_test.decide()]
        findings = []
        rival = self.rival(side)
        if rival and self.record.margin is not None:
            false_alarm = self._false_alarm(side.role)
            test = PairedTest(self._folder, self.tally, rival, false_alarm, self._has_threshold)
            paired = test.decide() or self._undecided(rival)
            if paired == UNFINISHED and side.role == "baseline" and self._reference_will_do(rival):
                return []
            findings.append(paired)
        if side.role == "reference" and self._reference_test:
            sequential = self._reference_test.decide()
            if sequential == UNFINISHED or sequential.verdict == "fail":
                findings.append(sequential)
        return findings

    def _false_alarm(self, role: Role) -> float:
        """Return the share of the budget that the paired test with a side of this role has."""
        if role == "build":
            return self._budget
        budget = self._budget
        if self._reference_test:
            budget *= _BESIDE_SEQUENTIAL
        sharing = sum(side.role in OF_BASELINE for side in self._sides.usable)
        return budget / max(1, sharing)

    def _undecided(self, rival: Rival) -> Finding:
        """Judge a comparison that missing answers leave open."""
        if self.tally.missing:
            return UNFINISHED
        verdict: Verdict = "error"
        # A baseline with no pass already stops this run, so a threshold will do in its place.
        if rival.side.role == "baseline" and self._has_threshold and self._baseline_is_broken():
            verdict = "warn"
        lacking = int(np.isnan(rival.credits).sum())
        return self.tally.progress.finding(
            verdict, "rival_unfinished", against=rival.side.label, count=lacking
        )

    def _baseline_is_broken(self) -> bool:
        """Say whether the baseline is in this run, and gets no pass there."""
        baseline = self._sides.baseline
        if not baseline or baseline.run != self._folder.run:
            return False
        verdict = Gate(baseline, self.name).so_far().verdict
        return verdict in ("fail", "error") or bool(baseline.state.error)

    def _reference_will_do(self, baseline: Rival) -> bool:
        """Say whether it is enough, under --fast, to be like the reference.

        It is if the reference would itself pass against the baseline.
        """
        if not self._deciding_test:
            return False
        at_worst = np.nan_to_num(baseline.credits, nan=1) - self._deciding_test.credits()
        return loss.p_value(at_worst, self.record.margin or 0) > self._false_alarm("baseline")

    def so_far(self) -> Judgement:
        """Judge the answers in hand, by themselves and beside every side."""
        comparisons = []
        for side in self._sides.usable:
            findings = self.compare(side)
            if findings:
                comparisons.append(Judgement(findings))
        return self.judge().combined(comparisons)

    def order(self) -> list[int]:
        """Return the indices of the questions, in the order in which to ask them."""
        if self._deciding_test:
            return self._deciding_test.most_telling_first()
        if self._reference_test:  # a long answer that is asked for last makes a long tail
            return self._reference_test.longest_first()
        return list(range(self.tally.total))

    @property
    def is_finished(self) -> bool:
        """Say whether there is nothing more to ask. A failed request is always asked again."""
        if not self.tally.missing:
            return True
        return not self.tally.errors and self.may_stop()

    @property
    def is_awaited(self) -> bool:
        """Say whether another side has yet to be compared with these answers."""
        if len(self._folder.manifest.settings.variants) < 2 or self.record.margin is None:
            return False
        has_baseline = any(side.role in OF_BASELINE for side in self._sides.usable)
        if has_baseline and not self._folder.is_baseline:
            return False
        return self.so_far().verdict != "fail"

    def may_stop(self) -> bool:
        """Say whether --fast may leave the rest unasked.

        The verdict must be settled. If these answers are awaited, the missing ones must also be
        too few to decide that comparison.
        """
        if not self._folder.manifest.fast:
            return False
        so_far = self.so_far()
        if so_far.verdict != "fail" and UNFINISHED in so_far.findings:
            return False
        if_all_lost = np.isnan(self.tally.credits).astype(float)
        p_value = loss.p_value(if_all_lost, self.record.margin or 0)
        return p_value > self._false_alarm("baseline") or not self.is_awaited
