"""One variant: its steps, and its server, which is launched only when a step wants it."""

import asyncio
import functools
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from graphgate.common import diff, secrets
from graphgate.errors import GraphgateError
from graphgate.launch.server import Server
from graphgate.launch.slurm import Node
from graphgate.model import files as model_files
from graphgate.plan import Plan
from graphgate.runner.launching import Launcher
from graphgate.runner.progress import Progress
from graphgate.steps.step import Context, Step
from graphgate.store.sides import resolve
from graphgate.store.variant_folder import VariantFolder
from graphgate.verdict.variants import ends_variant, judge_step

_NOT_SGLANG = (
    "it is not SGLang, so it got none of SGLang's own request fields unless the suite set them. "
    "Without those, graphgate can't turn thinking off, or keep a request out of the prefix cache"
)


class NeedsJobError(Exception):
    """On a login node: a step wants the server. What needed none has been done here."""


class Session:
    def __init__(
        self, plan: Plan, folder: VariantFolder, progress: Progress, nodes: Sequence[Node] = ()
    ) -> None:
        self._is_on_a_login_node = plan.slurm is not None and not nodes
        self.folder, self.variant = folder, plan.variants[folder.name]
        self._plan, self._progress = plan, progress
        self._placement: Mapping[str, str] = {}  # the variables that confine it to its GPUs
        self.launcher = Launcher(plan, folder, self._say, nodes)
        self._tried: set[str] = set()
        self._asking: list[str] = []  # the names of the step that is under way
        self._is_ready = False
        self._is_past: dict[str, asyncio.Event] = defaultdict(asyncio.Event)  # by step
        self._take_up_again()

    def _take_up_again(self) -> None:
        state, unsupported = self.folder.state, self._plan.unsupported.get(self.variant.name)
        if state.error and state.error != unsupported:
            state.earlier_errors.append(state.error)
        state.error, state.shortage, state.stopped = unsupported, None, None
        state.misfit = None
        state.crashed_in = None
        if self.folder.lost_lines():
            state.done = []  # so that each step looks for what it lacks

    async def do(
        self, steps: list[Step], baseline: "Session | None", placement: Mapping[str, str]
    ) -> None:
        """All that is listed and not done. Whatever goes wrong ends this variant, and no other."""
        self._placement, started = placement, time.monotonic()
        try:
            for step in steps:
                if self.folder.state.error:
                    break
                await self._ask(step)
                self._is_past[step.name].set()
                if await self._is_ended_by(step, baseline):
                    break
        except GraphgateError as error:
            self.give_up(error)
        finally:
            for step in steps:
                self._is_past[step.name].set()
            if self.launcher.server:
                self.folder.state.seconds += time.monotonic() - started
            self.folder.save()

    def give_up(self, error: GraphgateError) -> None:
        state = self.folder.state
        state.error, state.shortage = str(error), getattr(error, "shortage", None)
        state.misfit = getattr(error, "misfit", None)
        state.failed_process = getattr(error, "process", None)
        is_starved = state.shortage and self.launcher.found_gpus_busy
        if error.is_crash and not is_starved:
            state.crashed_in = self._asking if self._is_ready else []
        self._say(state.error)

    async def _ask(self, step: Step) -> None:
        untried = [name for name in step.listed(self.folder) if name not in self._tried]
        self._tried.update(untried)
        if todo := [name for name in untried if not step.is_done(name, self.folder)]:
            self.folder.state.done = [name for name in self.folder.state.done if name not in todo]
            if step.is_timed:
                self.launcher.stop_recording()
            plan, variant = self._plan, self.variant
            begin = functools.partial(self._progress.begin, variant.name)
            context = Context(plan, variant, self.folder, self._up, self._say, self._score, begin)
            self._asking = todo
            await step.ask(todo, context)
            self.folder.state.done += todo
            self.folder.save()

    async def _is_ended_by(self, step: Step, baseline: "Session | None") -> bool:
        if not (step.listed(self.folder) and step.ends_variant(self.folder.manifest.fast)):
            return False
        if baseline:  # side by side, it may be a little behind
            await baseline._is_past[step.name].wait()
        return ends_variant(step, self.folder, judge_step(step, self.folder, resolve(self.folder)))

    def _say(self, text: str) -> None:
        self._progress.say(f"{self.variant.name}: {text}")

    def _score(self, name: str, right: int | None, answered: int, planned: int) -> None:
        self._progress.score(f"{self.variant.name} {name}", right, answered, planned)

    async def _up(self) -> Server:
        if self.launcher.server:
            return self.launcher.server
        if self._is_on_a_login_node:
            raise NeedsJobError
        server, state = await self.launcher.start(self._placement), self.folder.state
        # The part of its fingerprint that only a live server can give. It may have downloaded, too.
        resolved = secrets.hide_in(server.info.lasting_settings())
        if (copy := model_files.local_copy(self._plan.model)) and str(copy) != self._plan.model:
            resolved["revision"] = copy.name
        then = state.resolved or {"version": state.sglang_version or server.info.version}
        changed = diff.describe(then, {flag: resolved.get(flag) for flag in then})
        if changed and self.folder.holds_replies:
            raise GraphgateError(f"its stored answers are another server's: {'; '.join(changed)}")
        state.sglang_version, state.resolved = server.info.version, resolved
        state.kv_tokens = server.info.max_total_num_tokens
        self._is_ready = True
        self._say("ready")
        if not (server.info.is_sglang or _NOT_SGLANG in state.notes):
            state.notes.append(_NOT_SGLANG)
        self.folder.save()
        return server
