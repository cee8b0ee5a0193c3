"""One variant: its steps, and its server, which is launched only when a step wants it."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping

from graphgate import verdict
from graphgate.engine import flags
from graphgate.engine.client import Client
from graphgate.engine.settings import Settings
from graphgate.errors import GraphgateError
from graphgate.launch import gpus
from graphgate.launch.process import Tree
from graphgate.launch.server import Server, free_port
from graphgate.plan import Plan
from graphgate.runner.progress import Progress
from graphgate.steps.step import Step, Visit
from graphgate.store.corner import Corner
from graphgate.suite.load import Variant

API_KEY_VARIABLES = ("GRAPHGATE_API_KEY", "OPENAI_API_KEY")


def client_for(base_url: str, variant: Variant) -> Client:
    from_environment = next(filter(None, map(os.environ.get, API_KEY_VARIABLES)), "")
    return Client(base_url, (Settings(variant.args).api_key or from_environment).strip())


class Session:
    def __init__(self, plan: Plan, corner: Corner, progress: Progress) -> None:
        self.corner, self.variant = corner, plan.variants[corner.name]
        self._plan, self._progress, self._state = plan, progress, corner.state
        self._placement: Mapping[str, str] = {}  # the variables that confine it to its GPUs
        self._server: Server | None = None
        self._gpus_before: list[gpus.Gpu] = []
        self.launches = 0
        self._tried: set[str] = set()
        self._is_past: dict[str, asyncio.Event] = defaultdict(asyncio.Event)  # by step
        self._take_up_again()

    def _take_up_again(self) -> None:
        state, unsupported = self._state, self._plan.unsupported.get(self.variant.name)
        if state.error and state.error != unsupported:
            state.earlier_errors.append(state.error)
        state.error, state.shortage, state.stopped = unsupported, None, None
        if self.corner.lost_lines():
            state.done = []  # so that each step looks for what it lacks

    async def do(
        self, steps: list[Step], baseline: "Session | None", placement: Mapping[str, str]
    ) -> None:
        """All that is listed and not done. Whatever goes wrong ends this variant, and no other."""
        self._placement = placement
        try:
            for step in steps:
                if self._state.error:
                    break
                await self._ask(step)
                self._is_past[step.name].set()
                if await self._is_ended_by(step, baseline):
                    break
        except GraphgateError as error:
            self._state.error = str(error)
            self._state.shortage = getattr(error, "shortage", None)
            self._say(self._state.error)
        finally:
            for step in steps:
                self._is_past[step.name].set()
            self.corner.save()

    async def _ask(self, step: Step) -> None:
        untried = [name for name in step.listed(self.corner) if name not in self._tried]
        self._tried.update(untried)
        if todo := [name for name in untried if not step.is_done(name, self.corner)]:
            self._state.done = [name for name in self._state.done if name not in todo]
            visit = Visit(self._plan, self.variant, self.corner, self._up, self._say, self._score)
            await step.ask(todo, visit)
            self._state.done += todo
            self.corner.save()

    async def _is_ended_by(self, step: Step, baseline: "Session | None") -> bool:
        if not (step.listed(self.corner) and step.ends_variant(self.corner.manifest.fast)):
            return False
        if baseline:  # side by side, it may be a little behind
            await baseline._is_past[step.name].wait()
        unfinished = verdict.unfinished(self.corner)
        return verdict.outcome_of(step, self.corner, unfinished).ends(step, self.corner, unfinished)

    def _say(self, text: str) -> None:
        self._progress.say(f"{self.variant.name}: {text}")

    def _score(self, name: str, right: int | None, answered: int, planned: int) -> None:
        self._progress.score(f"{self.variant.name} {name}", right, answered, planned)

    async def _up(self) -> Server:
        if self._server:
            return self._server
        plan, state, spec = self._plan, self._state, self._plan.suite.spec.server
        if plan.base_url:
            self._server = Server(client_for(plan.base_url, self.variant), spec.stall_timeout)
        else:
            self._server = await self._launch()
        server, may_detach = self._server, not plan.runs_installed_sglang
        await server.wait_ready(plan.model, spec.startup_timeout, may_detach=may_detach)
        build = plan.build_of(self.variant)
        if build and server.tree and (why := build.why_not_imported(server.tree.lines())):
            raise GraphgateError(f"the server does not run {build.record.ref}: {why}")
        then, now = state.sglang_version, server.info.version
        if then and then != now:
            raise GraphgateError(f"its stored answers are from SGLang {then}, not {now}")
        state.sglang_version, state.kv_tokens = now, server.info.max_total_num_tokens
        taken = gpus.taken_since(self._gpus_before, server.env)
        server.devices, state.device_bytes = list(taken), list(taken.values())
        self._say("ready")
        self.corner.save()
        return server

    async def _launch(self) -> Server:
        plan, port, env = (
            self._plan,
            free_port(),
            self._plan.env(self.variant) | dict(self._placement),
        )
        self.launches += 1
        command = self._state.command = flags.on_port(plan.command(self.variant), port)
        # SGLang takes the first ones. On the others, memory that goes is someone else's.
        count = 0 if Settings(self.variant.args).on_later_gpus else plan.gpus(self.variant)
        self._gpus_before = gpus.visible(env)[: count or None]
        self._say(f"launching; its log is {self.corner.log}")
        self.corner.save()
        tree = await Tree.start(command, env, self.corner.fresh_log(), plan.working_folder)
        client = client_for(f"http://{flags.HOST}:{port}", self.variant)
        server = Server(client, plan.suite.spec.server.stall_timeout, tree, port)
        server.env = env
        return server

    async def stop(self) -> None:
        if self._server:
            await self._server.stop()

    async def wait_released(self) -> None:
        """So that the next launch finds the machine as this one did."""
        server, self._server = self._server, None
        if server:
            await server.port_released()
            ours = [gpu for gpu in self._gpus_before if gpu.index in server.devices]
            if not await gpus.memory_returned(ours or self._gpus_before, server.env):
                self._say("its GPU memory has still not been freed; going on")
