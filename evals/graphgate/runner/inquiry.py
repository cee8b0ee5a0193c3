"""After a fail, lets the steps look for its cause, on servers that are launched for that alone."""

import contextlib
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from graphgate.engine.builds import Build
from graphgate.errors import GraphgateError
from graphgate.launch.server import Server
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.runner.launching import Launcher
from graphgate.runner.progress import Progress
from graphgate.steps import all_steps
from graphgate.steps.step import Inquiry
from graphgate.store.folder import RunFolder
from graphgate.store.result import VariantResult
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder


async def explain(
    plan: Plan, own: VariantFolder, result: VariantResult, progress: Progress
) -> None:
    """Whatever goes wrong here, the verdict stands."""

    def say(text: str) -> None:
        progress.say(f"{own.name}: {text}")

    async def launch(side: Side | None, env: Mapping[str, str]) -> Server:
        served = _serving(plan, own.name, side)
        assert served
        scratch = RunFolder(Path(exits.enter_context(tempfile.TemporaryDirectory())))
        folder = VariantFolder(scratch, own.manifest, served[1])
        launcher = Launcher(served[0], folder, lambda _: None)
        exits.push_async_callback(launcher.wait_released)
        exits.push_async_callback(launcher.stop)
        return await launcher.start(env)

    def can_launch(side: Side) -> bool:
        return bool(_serving(plan, own.name, side))

    try:
        async with contextlib.AsyncExitStack() as exits:
            inquiry = Inquiry(plan.of(own.name), own, launch, can_launch, say)
            for step in all_steps() if not plan.base_url else ():
                await step.explain(inquiry, getattr(result, step.section))
    except GraphgateError as error:
        say(f"the cause could not be traced: {error}")


def _serving(plan: Plan, name: str, side: Side | None) -> tuple[Plan, str] | None:
    """The plan and the variant that serve as this side, or as the variant itself."""
    build, other = plan.builds.engine, plan.builds.against
    if side and side.role == "baseline" and plan.suite.baseline in plan.variants:
        name = plan.suite.baseline
    elif side and side.role == "build" and isinstance(other, Build):
        build = other
    elif side:
        return None
    return replace(plan, builds=Builds(build)).of(name), name
