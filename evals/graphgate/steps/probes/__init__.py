"""Short, aimed requests that expose graph, cache and chunk faults. See docs/reference/probes.md.

probe.py says what a probe is, and table.py lists them all. fixed/ and traffic/ hold the probes.
prober.py asks them, with the help of asking/, and judging.py judges them, with that of judge/.
explain/ finds out more about a fail.
"""

import asyncio
import functools
from dataclasses import replace
from typing import Any

from graphgate.engine.flags import CPU_LAUNCHER
from graphgate.errors import Problem, suggest
from graphgate.plan import Plan
from graphgate.plan.outline import Outline
from graphgate.steps.probes import agreement, counting, drift, measures, older_sides, records, table
from graphgate.steps.probes.asking import oracle
from graphgate.steps.probes.early_stop import EarlyStop, FailWatch
from graphgate.steps.probes.explain import examples, tracing
from graphgate.steps.probes.judge.evidence import VariantEvidence
from graphgate.steps.probes.judge.their_replies import TheirReplies
from graphgate.steps.probes.judging import judge_probes
from graphgate.steps.probes.probe import Probe
from graphgate.steps.probes.prober import Prober
from graphgate.steps.probes.records import ProbeSettings, ProbeState
from graphgate.steps.probes.scene import Scene
from graphgate.steps.step import Context, Example, Inquiry, Judgement, Load, Step
from graphgate.store.result import Check, ProbeResult
from graphgate.store.sides import OF_BASELINE, Side, resolve
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant


class Probes(Step):
    """The step that asks and judges all of a suite's probes."""

    name = records.STEP
    section = "probes"
    result = ProbeResult
    is_quick = True

    def __init__(self) -> None:
        self._oracle_turn = asyncio.Lock()
        self._early_stop = EarlyStop()

    def catalogue(self) -> dict[str, str]:
        return {name: probe.finds for name, probe in table.PROBES.items()}

    def problems(self, plan: Outline) -> list[Problem]:
        problems = []
        for name in plan.probes:
            if name not in table.PROBES and plan.probes != [table.ALL]:
                fix = suggest(name, [*table.PROBES, table.ALL, "none"])
                place = plan.suite.place("probes")
                problems.append(Problem(f"there is no probe `{name}`", place, fix))
        return problems

    def checks(self, plan: Outline) -> list[str]:
        return [probe.name for probe in table.chosen(plan.probes)]

    def planned(self, plan: Outline, variant: Variant) -> list[str]:
        return [self.name] if plan.probes else []

    def load(self, plan: Outline, variant: Variant) -> Load:
        return counting.before_the_launch(plan, variant)

    def settings(self, plan: Outline) -> dict[str, Any]:
        tolerance = plan.suite.spec.drift_tolerance
        between_servers = None
        if plan.twin and not tolerance:
            tolerance = drift.TWIN_TOLERANCE
            between_servers = drift.BETWEEN_SERVERS
        settings = ProbeSettings(
            probes=self.checks(plan),
            drift_tolerance=tolerance,
            tolerance_between_servers=between_servers,
            known_answers=plan.known_answers,
            traffic=plan.suite.spec.traffic,
            are_rehearsed=plan.rehearsal is not None,
        )
        return settings.model_dump(exclude_defaults=True)

    def is_done(self, name: str, variant: VariantFolder) -> bool:
        if name not in variant.state.done:
            return False
        if agreement.lacks_the_oracle(variant):
            return False
        replies = records.current_replies(variant)
        if any(reply.error for reply in replies):
            return False
        state = variant.read(ProbeState)
        asked = {reply.probe for reply in replies}
        for probe in table.chosen(variant.settings(ProbeSettings).probes):
            if probe.name not in asked and probe.name not in state.probes_left_out:
                return False
            if variant.is_baseline:  # it answers for variants whose flags may have been fixed since
                needed = {scene.key for scene in _scenes_of(probe, variant)}
                if not needed.issubset(state.probe_scenes):
                    return False
        return True

    async def ask(self, names: list[str], context: Context) -> None:
        server = await context.server()
        context.folder.oracle_file.unlink(missing_ok=True)  # it may lack what is asked now
        probes = table.chosen(context.plan.probes)
        ask_oracle = functools.partial(self._ask_oracle, context)
        watch = FailWatch(context, self._early_stop, ask_oracle)
        await Prober(context, server, watch).ask(probes)
        await context.other_build_ended.wait()
        if not agreement.lacks_the_oracle(context.folder):
            return
        await ask_oracle(context.folder)
        sides = resolve(context.folder)
        if context.folder.manifest.only_the_change and sides.other_build and sides.of("build"):
            await ask_oracle(sides.other_build)  # which tells a fix, and a fault that both have

    async def _ask_oracle(self, context: Context, variant: VariantFolder) -> None:
        """Store the oracle's replies to a variant's probes, on either build, if it has none."""
        if not context.plan.suite.spec.oracle or variant.oracle_file.exists():
            return
        compared = [probe for probe in table.chosen(context.plan.probes) if probe.needs_other_side]
        may_refuse = {probe.name: probe.oracle_may_refuse for probe in compared}
        async with self._oracle_turn:  # the first variant's answers serve the next
            await oracle.ask(replace(context, folder=variant), may_refuse)

    def judge(self, variant: VariantFolder) -> dict[str, Judgement]:
        judged = judge_probes(VariantEvidence(variant, None))
        trace = tracing.stored_trace(variant)
        if trace and trace.probe in judged:
            judged[trace.probe].follow_ups["fail"] = [trace.as_finding()]
        return judged

    def compare(self, variant: VariantFolder, other: Side) -> dict[str, Judgement]:
        if other.role in OF_BASELINE and other.role != self._speaker_for_baseline(variant):
            return {}
        return judge_probes(VariantEvidence(variant, other))

    def _speaker_for_baseline(self, variant: VariantFolder) -> str:
        """Return "baseline", or "reference" if the baseline is not there or has no replies."""
        for side in resolve(variant).usable:
            if side.role == "baseline" and side.read(TheirReplies, self.name):
                return "baseline"
        return "reference"

    async def explain(self, inquiry: Inquiry, checks: dict[str, Check]) -> None:
        """Look into the first probe that failed, if new servers are cheap."""
        if not _servers_are_cheap(inquiry.plan):
            return
        for name, check in checks.items():
            if check.verdict == "fail":
                assert isinstance(check, ProbeResult)
                await _let_it_explain(table.PROBES[name], inquiry, check)
                await tracing.trace(inquiry, name, check)
                return

    def examples(self, variant: VariantFolder, checks: dict[str, Check]) -> list[Example]:
        return examples.of_failed_probes(variant, checks)

    def for_reference(self, variant: VariantFolder) -> dict[str, Any]:
        replies = measures.as_baseline(variant.name, records.replies(variant))
        provenance = {
            "tokenizer": variant.read(ProbeState).tokenizer,
            "known_probes": list(table.PROBES),  # so that a later release can tell which are new
        }
        return {"probes": replies, "provenance": provenance}


def _servers_are_cheap(plan: Plan) -> bool:
    """Say whether the plan serves a twin on the CPU, which starts in seconds."""
    return bool(plan.twin) and plan.launcher == CPU_LAUNCHER


def _scenes_of(probe: Probe, variant: VariantFolder) -> list[Scene]:
    """Return the probe's scenes for a server that was measured earlier."""
    state = variant.read(ProbeState)
    if not state.sizes:
        return []
    scenes, _ = probe.scenes_for(state.sizes.for_probes_of(variant), state)
    return [older_sides.as_stored(scene, state.probe_scenes) for scene in scenes]


async def _let_it_explain(probe: Probe, inquiry: Inquiry, check: Check) -> None:
    """Give a probe that can explain its fails the first of them, with the scene that shows it."""
    failure = check.first("fail")
    if not (probe.explain and failure and failure.request):
        return
    for scene in _scenes_of(probe, inquiry.folder):
        if scene.key == failure.request.scene:
            await probe.explain(inquiry, scene, failure)
