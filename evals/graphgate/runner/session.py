"""One variant: its steps, and its server, which is launched only when a step wants it."""

import asyncio
import functools
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from graphgate.common import diff, secrets
from graphgate.errors import GraphgateError
from graphgate.launch.server import Server
from graphgate.launch.slurm import Node
from graphgate.model import files as model_files
from graphgate.plan import Plan
from graphgate.runner.launching import Launcher
from graphgate.runner.progress import Progress
from graphgate.steps.step import Context, Step
from graphgate.store import request_fields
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
    """Asks one variant the steps that its folder lists, and stores how that went."""

    def __init__(
        self, plan: Plan, folder: VariantFolder, progress: Progress, nodes: Sequence[Node] = ()
    ) -> None:
        """`nodes` are those of the Slurm job that this runs in, if it runs in one."""
        self.folder = folder
        self.variant = plan.variants[folder.name]
        self.launcher = Launcher(plan, folder, self._say, nodes)
        # The scheduler replaces this where the other build is asked at the same time.
        self.other_build_ended = asyncio.Event()
        self.other_build_ended.set()
        self._plan = plan
        self._progress = progress
        self._is_on_a_login_node = plan.slurm is not None and not nodes
        self._placement: Mapping[str, str] = {}  # the variables that confine it to its GPUs
        self._tried: set[str] = set()  # each name is asked once in a run, however that ends
        self._asking: list[str] = []  # the names of the step that is under way
        self._is_ready = False
        self._is_past: dict[str, asyncio.Event] = defaultdict(asyncio.Event)  # by step
        self._clear_earlier_ending()

    def _clear_earlier_ending(self) -> None:
        """Forget how an earlier attempt ended. A variant that can't run here ends at once."""
        state = self.folder.state
        unsupported = self._plan.unsupported.get(self.variant.name)
        if state.error and state.error != unsupported:
            state.earlier_errors.append(state.error)
        state.error = unsupported
        state.shortage = None
        state.misfit = None
        state.stopped = None
        state.crashed_in = None
        if self.folder.lost_lines():
            state.done = []  # so that each step looks for what it lacks

    async def do(
        self, steps: list[Step], baseline: "Session | None", placement: Mapping[str, str]
    ) -> None:
        """Ask all that is listed and not done. What goes wrong ends this variant, and no other."""
        self._placement = placement
        started = time.monotonic()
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

    async def do_and_stop(
        self, steps: list[Step], baseline: "Session | None", placement: Mapping[str, str]
    ) -> None:
        """Call `do`, and then stop the server: gently if all went well."""
        try:
            await self.do(steps, baseline, placement)
            await self.launcher.stop(gently=not self.folder.state.error)
        finally:
            await self.launcher.stop()

    def give_up(self, error: GraphgateError) -> None:
        """Record the error that ends this variant, and whether it was a crash of SGLang's."""
        state = self.folder.state
        state.error = str(error)
        state.shortage = getattr(error, "shortage", None)
        state.misfit = getattr(error, "misfit", None)
        state.failed_process = getattr(error, "process", None)
        is_starved = state.shortage and self.launcher.found_gpus_busy
        if error.is_crash and not is_starved:
            state.crashed_in = self._asking if self._is_ready else []
        self._say(state.error)

    async def _ask(self, step: Step) -> None:
        """Ask those of a step's listed names that have no whole answer in the folder."""
        to_ask = []
        for name in step.listed(self.folder):
            if name not in self._tried and not step.is_done(name, self.folder):
                to_ask.append(name)
            self._tried.add(name)
        if not to_ask:
            return
        state = self.folder.state
        state.done = [name for name in state.done if name not in to_ask]
        if step.is_timed:
            self.launcher.stop_recording()
        context = Context(
            plan=self._plan,
            variant=self.variant,
            folder=self.folder,
            server=self._server,
            say=self._say,
            score=self._score,
            begin=functools.partial(self._progress.begin, self.variant.name),
            other_build_ended=self.other_build_ended,
        )
        self._asking = to_ask
        await step.ask(to_ask, context)
        if self.launcher.server:
            client = self.launcher.server.client
            request_fields.note(self.folder, client.description.chat_fields, client.sent_fields)
        self.folder.state.done += to_ask
        self.folder.save()

    async def _is_ended_by(self, step: Step, baseline: "Session | None") -> bool:
        """Say whether this step's verdict makes the later steps not worth their time."""
        if not (step.listed(self.folder) and step.ends_variant(self.folder.manifest.fast)):
            return False
        if baseline:  # side by side, it may be a little behind
            await baseline._is_past[step.name].wait()
        await self.other_build_ended.wait()
        return ends_variant(step, self.folder, judge_step(step, self.folder, resolve(self.folder)))

    def _say(self, text: str) -> None:
        self._progress.say(f"{self.variant.name}: {text}")

    def _score(self, name: str, right: int | None, answered: int, planned: int) -> None:
        self._progress.score(f"{self.variant.name} {name}", right, answered, planned)

    async def _server(self) -> Server:
        """Return the variant's server, and launch it first if it is not up."""
        if self.launcher.server:
            return self.launcher.server
        if self._is_on_a_login_node:
            raise NeedsJobError
        server = await self.launcher.start(self._placement)
        resolved = self._resolved_settings(server)
        self._check_same_server(server, resolved)
        state = self.folder.state
        state.sglang_version = server.info.version
        state.resolved = resolved
        state.kv_tokens = server.info.max_total_num_tokens
        self._is_ready = True
        self._say("ready")
        if not server.info.is_sglang and _NOT_SGLANG not in state.notes:
            state.notes.append(_NOT_SGLANG)
        self.folder.save()
        return server

    def _resolved_settings(self, server: Server) -> dict[str, Any]:
        """Return the part of the variant's fingerprint that only a live server can give."""
        resolved: dict[str, Any] = secrets.hide_in(server.info.lasting_settings())
        downloaded = model_files.local_copy(self._plan.model)  # the server may have just done that
        if downloaded and str(downloaded) != self._plan.model:
            resolved["revision"] = downloaded.name
        return resolved

    def _check_same_server(self, server: Server, resolved: dict[str, Any]) -> None:
        """Raise GraphgateError if the stored answers came from a server with other settings."""
        state = self.folder.state
        then = state.resolved or {"version": state.sglang_version or server.info.version}
        changed = diff.describe(then, {flag: resolved.get(flag) for flag in then})
        if changed and self.folder.holds_replies:
            raise GraphgateError(f"its stored answers are another server's: {'; '.join(changed)}")
