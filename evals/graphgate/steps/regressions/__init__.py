"""A variant's paired CPU regressions run before its launch, so that a known bug costs no GPU."""

from pydantic import BaseModel

from graphgate.common import project
from graphgate.engine import flags
from graphgate.launch.regressions import RegressionRun, judge_run, run_file
from graphgate.steps.step import UNFINISHED, WHOLE_VARIANT, Context, Judgement, Step
from graphgate.store.result import Verdict, finding
from graphgate.store.variant_folder import VariantFolder


class RegressionState(BaseModel):
    """This step's key of state.json."""

    regressions: dict[str, RegressionRun] = {}  # by file


class Regressions(Step):
    """Runs the test files that a variant names, once for all variants on one copy of SGLang."""

    name = "regressions"
    section = "regressions"
    supporting = True

    def __init__(self) -> None:
        self._runs: dict[tuple[str, str], RegressionRun] = {}  # by file and PYTHONPATH

    def listed(self, folder: VariantFolder) -> list[str]:
        """Go with whatever else is asked of the variant, as run.json never lists this step."""
        if folder.variant.regressions:
            return [self.name]
        return []

    def ends_variant(self, fast: bool) -> set[Verdict]:
        return {"fail"}

    async def ask(self, names: list[str], context: Context) -> None:
        plan = context.plan
        if not plan.runs_installed_sglang:
            return
        state = context.folder.read(RegressionState)
        env = plan.env(context.variant)
        for file in context.variant.regressions:
            if file in state.regressions:
                continue
            key = (file, env.get("PYTHONPATH", ""))
            if key not in self._runs:
                path = project.registered_file(file, plan.suite.path)
                assert path, "preflight has found it"
                context.say(f"running {file}")
                self._runs[key] = await run_file(path, env, plan.working_folder)
            state.regressions[file] = self._runs[key]
            context.folder.write(state)

    def judge(self, folder: VariantFolder) -> dict[str, Judgement]:
        if folder.manifest.base_url or tuple(folder.launcher) not in flags.LAUNCHERS:
            return {WHOLE_VARIANT: Judgement([finding("note", "regressions_left_out")])}
        runs = folder.read(RegressionState).regressions
        judged = {}
        for file in folder.variant.regressions:
            if file in runs:
                judged[file] = Judgement([judge_run(file, runs[file])])
            else:
                judged[file] = Judgement([UNFINISHED])
        return judged
