"""Short, aimed requests that expose graph, cache and chunk faults. See docs/reference/probes.md."""

import asyncio
from typing import Any

from graphgate.engine.flags import CPU_LAUNCHER
from graphgate.errors import ServerError
from graphgate.plan import Plan
from graphgate.plan.outline import Outline
from graphgate.steps.probes import drift, examples, measures, oracle, records, tracing
from graphgate.steps.probes.ask import Prober
from graphgate.steps.probes.judge import ProbeJudge
from graphgate.steps.probes.probe_replies import TheirReplies
from graphgate.steps.probes.records import TRAFFIC, ProbeSettings, ProbeState
from graphgate.steps.probes.traffic import catalogue
from graphgate.steps.probes.traffic.driver import note_crash
from graphgate.steps.probes.traffic.explain import shrink_failure
from graphgate.steps.step import Context, Example, Inquiry, Judgement, Step
from graphgate.store.result import Check, ProbeRequest, ProbeResult
from graphgate.store.sides import OF_BASELINE, Side, resolve
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant


class Probes(Step):
    name, section, result, is_quick = records.STEP, "probes", ProbeResult, True

    def __init__(self) -> None:
        self._oracle_turn = asyncio.Lock()

    def planned(self, plan: Outline, variant: Variant) -> list[str]:
        return [self.name] if plan.probes else []

    def settings(self, plan: Plan) -> dict[str, Any]:
        usual = drift.TWIN_TOLERANCE if plan.twin else None
        return ProbeSettings(
            probes=plan.probes,
            drift_tolerance=plan.suite.spec.drift_tolerance or usual,
            known_answers=plan.known_answers,
            traffic=plan.suite.spec.traffic,
        ).model_dump(exclude_defaults=True)

    def is_done(self, name: str, own: VariantFolder) -> bool:
        state = own.read(ProbeState)
        if state.sizes and own.is_baseline:  # a variant's flags may have been fixed since
            all_sizes = state.sizes.for_probes_of(own)
            for probe in own.settings(ProbeSettings).probes:
                needed, _ = catalogue.for_probe(
                    probe, all_sizes, state.sees_images, state.is_sglang
                )
                if any(scene.key not in state.probe_scenes for scene in needed):
                    return False
        if own.manifest.settings.oracle and not own.oracle_file.exists():
            return False
        replies = records.current_replies(own)
        seen = {reply.probe for reply in replies}.union(state.probes_left_out)
        is_whole = seen.issuperset(own.settings(ProbeSettings).probes)
        return name in own.state.done and is_whole and not any(reply.error for reply in replies)

    async def ask(self, names: list[str], context: Context) -> None:
        server = await context.server()
        context.folder.oracle_file.unlink(missing_ok=True)  # it may lack what is asked now
        try:
            await server.guard(Prober(context, server).run())
        except ServerError as error:
            note_crash(context.folder, error)
            raise
        if context.plan.suite.spec.oracle:
            async with self._oracle_turn:  # the first variant's answers serve the next
                await oracle.ask(context)

    def judge(self, own: VariantFolder) -> dict[str, Judgement]:
        judged = _typed(ProbeJudge(own).all_probes(), None)
        if traced := tracing.cause(own):
            judged.get(traced[0], Judgement()).follow_ups.setdefault("fail", []).append(traced[1])
        return judged

    def compare(self, own: VariantFolder, other: Side) -> dict[str, Judgement]:
        """The reference stands in for a baseline that is not there, or that has no replies."""
        if other.role in OF_BASELINE:
            able = [side for side in resolve(own).usable if side.read(TheirReplies, self.name)]
            has_baseline = any(side.role == "baseline" for side in able)
            if has_baseline != (other.role == "baseline"):
                return {}
        return _typed(ProbeJudge(own, other).all_probes(), other)

    async def explain(self, inquiry: Inquiry, checks: dict[str, Check]) -> None:
        """Only for a tiny model, whose servers cost seconds."""
        name = next((name for name, check in checks.items() if check.verdict == "fail"), None)
        if not (name and inquiry.plan.twin and inquiry.plan.launcher == CPU_LAUNCHER):
            return
        probe = checks[name]
        assert isinstance(probe, ProbeResult)
        if name == TRAFFIC:
            await shrink_failure(inquiry, next(f for f in probe.findings if f.verdict == "fail"))
        await tracing.trace(inquiry, name, probe)

    def examples(self, own: VariantFolder, checks: dict[str, Check]) -> list[Example]:
        return examples.of_failed_probes(own, checks)

    def for_reference(self, own: VariantFolder) -> dict[str, Any]:
        replies = measures.as_baseline(own.name, records.replies(own))
        return {"probes": replies, "provenance": {"tokenizer": own.read(ProbeState).tokenizer}}


def _typed(judged: dict[str, Judgement], other: Side | None) -> dict[str, Judgement]:
    """Set each finding's typed fields from its facts."""
    for judgement in judged.values():
        for one in judgement.findings + judgement.if_uncompared:
            facts = dict(one.facts)
            if facts.pop("against", None) and other:
                one.side = other.role
            if "scene" in facts:
                one.request = ProbeRequest(
                    scene=facts.pop("scene"),
                    case=facts.pop("case", ""),
                    index=facts.pop("index", None),
                )
            one.is_known_gap = facts.pop("is_known", False)
            one.may_be_either_side = facts.pop("either_side", False)
            values = list(facts.values())
            one.sizes = tuple(value for value in values if isinstance(value, float))
            one.symptom = tuple(str(value) for value in values if not isinstance(value, float))
    return judged
