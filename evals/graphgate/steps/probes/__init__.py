"""Short, aimed requests that expose graph, cache and chunk faults. See docs/probes.md."""

from typing import Any

from graphgate.plan import Plan
from graphgate.steps.probes import judge, records, sizes
from graphgate.steps.probes.ask import Prober
from graphgate.steps.probes.probe_replies import baseline_for
from graphgate.steps.probes.records import PROBES, ProbeSettings
from graphgate.steps.step import Outcome, Step, Visit
from graphgate.store.result import Finding, Verdict
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant


class Probes(Step):
    name, section = PROBES, "probes"
    compares = True

    def planned(self, plan: Plan, variant: Variant) -> list[str]:
        return [self.name] if plan.probes else []

    def settings(self, plan: Plan) -> dict[str, Any]:
        return ProbeSettings(
            probes=plan.probes,
            drift_tolerance=plan.suite.spec.drift_tolerance,
            known_answers=plan.known_answers,
        ).model_dump(exclude_defaults=True)

    def is_done(self, name: str, corner: VariantFolder) -> bool:
        failed = any(reply.error for reply in records.current_replies(corner))
        return name in corner.state.done and not failed and sizes.are_met(corner)

    def ends_variant(self, fast: bool) -> set[Verdict]:
        return {"fail"} if fast else set()

    async def ask(self, names: list[str], visit: Visit) -> None:
        server = await visit.server()
        await server.guard(Prober(visit, server).run())

    def judge(self, corner: VariantFolder, unfinished: Finding) -> Outcome:
        return judge.all_probes(corner, baseline_for(corner), unfinished)
