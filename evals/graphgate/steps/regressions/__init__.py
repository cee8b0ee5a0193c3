"""A variant's paired CPU regressions run before its launch, so that a known bug costs no GPU."""

from pydantic import BaseModel

from graphgate.common import project
from graphgate.engine import flags
from graphgate.launch.regressions import RegressionRun, judge_run, run_file
from graphgate.steps.step import UNFINISHED, WHOLE_VARIANT, Context, Judgement, Step
from graphgate.store.result import Verdict, finding
from graphgate.store.variant_folder import VariantFolder


class _State(BaseModel):
    regressions: dict[str, RegressionRun] = {}


class Regressions(Step):
    name, section, supporting = "regressions", "regressions", True

    def __init__(self) -> None:
        self._runs: dict[tuple[str, str], RegressionRun] = {}  # by file and copy of SGLang

    def listed(self, own: VariantFolder) -> list[str]:
        """They go with whatever else is asked of the variant, and so are never listed."""
        return [self.name] if own.variant.regressions else []

    def ends_variant(self, fast: bool) -> set[Verdict]:
        return {"fail"}

    async def ask(self, names: list[str], context: Context) -> None:
        if not context.plan.runs_installed_sglang:
            return
        state, env = context.folder.read(_State), context.plan.env(context.variant)
        for file in context.variant.regressions:
            key = file, env.get("PYTHONPATH", "")
            path = project.registered_file(file, context.plan.suite.path)
            assert path, "preflight has found it"
            if file in state.regressions:
                continue
            if key not in self._runs:
                context.say(f"running {file}")
                self._runs[key] = await run_file(path, env, context.plan.working_folder)
            state.regressions[file] = self._runs[key]
            context.folder.write(state)

    def judge(self, own: VariantFolder) -> dict[str, Judgement]:
        if own.manifest.base_url or tuple(own.launcher) not in flags.LAUNCHERS:
            return {WHOLE_VARIANT: Judgement([finding("note", "regressions_left_out")])}
        runs, judged = own.read(_State).regressions, {}
        for file in own.variant.regressions:
            judged[file] = Judgement([judge_run(file, runs[file]) if file in runs else UNFINISHED])
        return judged
