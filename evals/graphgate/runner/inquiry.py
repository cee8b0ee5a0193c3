"""After a fail, lets the steps look for its cause, on servers that are launched for that alone."""

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from graphgate.engine.builds import Build
from graphgate.errors import GraphgateError
from graphgate.launch.server import Server
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.preflight.other_build import on_build
from graphgate.runner.launching import Launcher
from graphgate.runner.progress import Progress
from graphgate.steps import all_steps
from graphgate.steps.step import Inquiry
from graphgate.store.folder import RunFolder
from graphgate.store.result import VariantResult
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder


async def explain(
    plan: Plan, failed: VariantFolder, result: VariantResult, progress: Progress
) -> None:
    """Let each step store what may explain a variant's fail. If that breaks, the verdict stands."""
    if plan.base_url:
        return

    def say(text: str) -> None:
        progress.say(f"{failed.name}: {text}")

    try:
        async with contextlib.AsyncExitStack() as exits:
            servers = _SideServers(plan, failed, exits)
            inquiry = Inquiry(plan.of(failed.name), failed, servers.launch, servers.can_launch, say)
            for step in all_steps():
                await step.explain(inquiry, getattr(result, step.section))
    except GraphgateError as error:
        say(f"the cause could not be traced: {error}")


class _SideServers:
    """Launches a failed variant again, or a side that it was compared with, until `exits` ends."""

    def __init__(self, plan: Plan, failed: VariantFolder, exits: contextlib.AsyncExitStack) -> None:
        self._plan = plan
        self._failed = failed
        self._exits = exits

    def can_launch(self, side: Side) -> bool:
        """Say whether this run can serve that side. It can't serve a reference or a stored run."""
        if side.role == "baseline":
            return self._plan.suite.baseline in self._plan.variants
        return side.role == "build" and isinstance(self._plan.builds.against, Build)

    async def launch(self, side: Side | None, env: Mapping[str, str]) -> Server:
        """Launch a side, or with None the variant itself. Its logs go to a scratch folder."""
        assert side is None or self.can_launch(side)
        name = self._failed.name
        if side and side.role == "baseline":
            name = self._plan.suite.baseline
        # With no other build beside it, it records no changed lines.
        plan = self._plan.derive(variants=[self._plan.variants[name]], stands_alone=True)
        against = self._plan.builds.against
        if side and side.role == "build" and isinstance(against, Build):
            plan = on_build(plan, Builds(against))
        scratch = RunFolder(Path(self._exits.enter_context(tempfile.TemporaryDirectory())))
        folder = VariantFolder(scratch, self._failed.manifest, name)
        launcher = Launcher(plan.of(name), folder, say=lambda _: None)
        self._exits.push_async_callback(launcher.wait_released)
        self._exits.push_async_callback(launcher.stop)
        return await launcher.start(env)
