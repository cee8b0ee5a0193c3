"""A run folder's verdict, and each variant's."""

from collections.abc import Iterable

from graphgate.engine import memory_log
from graphgate.engine.settings import Settings
from graphgate.judge import paired
from graphgate.judge.features import judge_features, judge_regression
from graphgate.judge.gate import Gate
from graphgate.judge.memory import judge_largest_image, judge_long_prompts
from graphgate.judge.probes import judge_probes
from graphgate.judge.results import Check, ProbeResult, Result, VariantResult, worst
from graphgate.probes import measures
from graphgate.store.folder import RunFolder
from graphgate.store.records import (
    FEATURES,
    LARGEST_IMAGE,
    LONG_PROMPTS,
    PROBES,
    Baseline,
    VariantRecord,
    VariantState,
)

_SKIPPED = Check(verdict="skip", reason="not asked, as the variant had its verdict")


class Judge:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.manifest = folder.manifest()
        self.settings = self.manifest.settings
        self.reference = folder.reference() if self.settings.reference_hash else None

    def result(self) -> Result:
        variants = {name: self.variant(name) for name in self.manifest.steps}
        for name in self.settings.evals:
            compared = (v.evals[name].comparison for v in variants.values() if name in v.evals)
            paired.correct_together([comparison for comparison in compared if comparison])
        checks = [Check(verdict="error", reason=problem) for problem in self.manifest.problems]
        checks += [Check(verdict=v.verdict, reason=f"{n}: {v.reason}") for n, v in variants.items()]
        overall = worst(checks or [Check(verdict="error", reason="no variant ran")])
        live = next(filter(None, (variant.sglang_version for variant in variants.values())), None)
        return Result(
            verdict=overall.verdict,
            reason=_held(variants.values()) if overall.verdict == "pass" else overall.reason,
            suite=self.manifest.suite,
            model=self.settings.model,
            baseline=self.settings.baseline,
            commit=self.manifest.commit,
            versions=self.settings.versions | ({"sglang": live} if live else {}),
            variants=variants,
            weights_estimate=self.manifest.weights_estimate,
            notes=self.manifest.notes + self.manifest.problems,
        )

    def baseline_for(self, name: str) -> Baseline | None:
        """The probe replies to hold a variant against: this run's, borrowed, or the reference's."""
        recorded = self.reference.probes if self.reference else None
        if recorded:
            recorded = recorded.model_copy(update={"name": "the reference"})
        if name == self.settings.baseline:
            return recorded
        own = self.folder.variant(self.settings.baseline)
        if PROBES in own.state().done:
            return measures.as_baseline(self.settings.baseline, own.probe_replies())
        return self.folder.borrowed_baseline() or recorded

    def probes(self, name: str, state: VariantState, unfinished: Check) -> dict[str, ProbeResult]:
        replies, baseline = self.folder.variant(name).probe_replies(), self.baseline_for(name)
        return judge_probes(name, self.settings, state, replies, baseline, unfinished)

    def variant(self, name: str) -> VariantResult:
        folder, steps = self.folder.variant(name), self.manifest.steps[name]
        state, record = folder.state(), self.settings.variants[name]
        result = VariantResult(
            verdict="pass",
            command=state.command,
            sglang_version=state.sglang_version,
            differs=_differs(record, self.settings.variants[self.settings.baseline]),
            regressions={file: judge_regression(run) for file, run in state.regressions.items()},
            headroom=state.headroom,
            notes=list(state.notes),
        )
        if folder.log.is_file():
            log = folder.log.read_text(errors="replace").split("\n")
            result.memory = memory_log.read(log, state.device_bytes)
        unfinished = Check(verdict="error", reason=state.error or state.stopped or "not finished")
        if any(check.verdict == "fail" for check in result.regressions.values()):
            unfinished = _SKIPPED
        answers = {step: folder.answers(step) for step in steps if step in self.settings.evals}
        if FEATURES in steps:
            result.features = judge_features(record.expect, state, answers)
            if not state.evidence:
                result.features = {FEATURES: unfinished}
        if (
            self.manifest.fast
            and state.evidence
            and worst(result.features.values()).verdict == "error"
        ):
            unfinished = _SKIPPED
        if PROBES in steps:
            result.probes = self.probes(name, state, unfinished)
            result.probes_against = theirs.name if (theirs := self.baseline_for(name)) else None
            if name != self.settings.baseline and not theirs and PROBES in state.done:
                result.notes.append("no baseline at hand, so the probes were not compared with it")
        if self.manifest.fast and worst(result.probes.values()).verdict == "fail":
            unfinished = _SKIPPED
        for step, own in answers.items():
            gate = Gate(step, self.manifest, self.reference, own.values())
            result.evals[step] = gate.result(unfinished)
            if name != (baseline := self.settings.baseline) and baseline in self.manifest.steps:
                before = self.folder.variant(baseline).answers(step)
                questions = self.folder.questions(step)
                result.evals[step].comparison = paired.compare(baseline, before, own, questions)
        self._memory_checks(name, state, result, unfinished)
        return _conclude(result, state)

    def _memory_checks(
        self, name: str, state: VariantState, result: VariantResult, unfinished: Check
    ) -> None:
        for step in (LONG_PROMPTS, LARGEST_IMAGE):
            if step in self.manifest.steps[name]:
                result.checks[step] = unfinished
        if state.sweep:
            baseline = self.settings.baseline
            theirs = self.folder.variant(baseline).state().sweep if name != baseline else None
            layouts = {Settings(self.settings.variants[v].args).layout for v in (name, baseline)}
            result.checks[LONG_PROMPTS] = judge_long_prompts(
                state.sweep, theirs, result.memory, len(layouts) == 1
            )
        if state.headroom and self.settings.largest_image:
            margin = self.settings.largest_image["margin_mib"]
            result.checks[LARGEST_IMAGE] = judge_largest_image(state.headroom, margin)


def _held(variants: Iterable[VariantResult]) -> str:
    count = sum(check.verdict == "warn" for variant in variants for _, _, check in variant.parts())
    return "every gate held" + (f", with {count} warning{'s' * (count > 1)}" if count else "")


def _measured_something(result: VariantResult) -> bool:
    if result.evals or result.checks or (result.features and not result.probes):
        return True
    return any(probe.read or probe.drift or probe.noise for probe in result.probes.values())


def _conclude(result: VariantResult, state: VariantState) -> VariantResult:
    checks = [Check(verdict="error", reason=state.error)] if state.error else []
    for kind, name, check in result.parts():
        label = name if kind in ("eval", "memory") else f"{kind} {name}"
        reason = f"{check.reason} ({label})" if kind == "probe" else f"{label}: {check.reason}"
        checks.append(Check(verdict=check.verdict, reason=reason))
    gravest = worst(checks)
    if gravest.verdict in ("fail", "error"):
        result.verdict, result.reason = gravest.verdict, gravest.reason
    elif not _measured_something(result):
        result.verdict, result.reason = "error", f"nothing could be checked: {gravest.reason}"
    else:
        result.reason = _held([result])
    if state.stopped and state.stopped not in result.reason:
        result.notes.append(f"the run ended early: {state.stopped}")
    return result


def _differs(variant: VariantRecord, baseline: VariantRecord) -> dict[str, object]:
    ours, theirs = (
        {**side.args, **{f"${name}": value for name, value in side.env.items()}}
        for side in (variant, baseline)
    )
    return {key: ours.get(key) for key in ours | theirs if ours.get(key) != theirs.get(key)}
