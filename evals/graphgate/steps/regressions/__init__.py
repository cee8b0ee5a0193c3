"""A variant's paired CPU regressions run before its launch, so that a known bug costs no GPU."""

from pydantic import BaseModel

from graphgate.common import project
from graphgate.engine import flags
from graphgate.launch.regressions import RegressionRun, judge_run, run_file
from graphgate.plan import Plan
from graphgate.steps.step import Outcome, Step, Visit
from graphgate.store.result import Check, Finding, Verdict, finding
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant


class _State(BaseModel):
    regressions: dict[str, RegressionRun] = {}


class Regressions(Step):
    name, section, supporting = "regressions", "regressions", True

    def __init__(self) -> None:
        self._runs: dict[tuple[str, str], RegressionRun] = {}  # by file and copy of SGLang

    def planned(self, plan: Plan, variant: Variant) -> list[str]:
        return []

    def listed(self, corner: VariantFolder) -> list[str]:
        """They go with whatever else is asked of the variant, and so are never listed."""
        return [self.name] if corner.variant.regressions else []

    def ends_variant(self, fast: bool) -> set[Verdict]:
        return {"fail"}

    async def ask(self, names: list[str], visit: Visit) -> None:
        if not visit.plan.runs_installed_sglang:
            return
        state, env = visit.corner.read(_State), visit.plan.env(visit.variant)
        for file in visit.variant.regressions:
            key = file, env.get("PYTHONPATH", "")
            path = project.registered_file(file, visit.plan.suite.path)
            assert path, "preflight has found it"
            if file in state.regressions:
                continue
            if key not in self._runs:
                visit.say(f"running {file}")
                self._runs[key] = await run_file(path, env, visit.plan.working_folder)
            state.regressions[file] = self._runs[key]
            visit.corner.write(state)

    def judge(self, corner: VariantFolder, unfinished: Finding) -> Outcome:
        manifest = corner.manifest
        if manifest.base_url or tuple(corner.launcher) not in flags.LAUNCHERS:
            return Outcome(findings=[finding("note", "regressions_left_out")])
        runs, checks = corner.read(_State).regressions, {}
        for file in corner.variant.regressions:
            checks[file] = judge_run(file, runs[file]) if file in runs else Check.of(unfinished)
        return Outcome(checks)
