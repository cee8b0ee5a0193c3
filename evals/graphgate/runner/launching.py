"""Starts a variant's server the way that SGLang's own tests start theirs."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence

from graphgate.common import ci, files
from graphgate.engine import flags
from graphgate.engine.client import Client
from graphgate.engine.settings import Settings
from graphgate.errors import ServerError
from graphgate.launch import gpus, ports, slurm
from graphgate.launch.process import Tree, wait_until
from graphgate.launch.server import Server
from graphgate.model import files as model_files
from graphgate.plan import Plan, commands
from graphgate.plan.commands import Command
from graphgate.plan.processes import ROUTER
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite import layout
from graphgate.suite.load import Variant

API_KEY_VARIABLES = ("GRAPHGATE_API_KEY", "OPENAI_API_KEY")
IDLE_SECONDS_IN_CI, IDLE_SECONDS = 180, 10
_OFFLINE = "HF_HUB_OFFLINE"
_NEEDS_THE_HUB = re.compile(r"lora|revision|tokenizer-path|draft-model|download-dir")
_LACKED_A_FILE = re.compile(r"offline|LocalEntryNotFound|outgoing traffic|cached files", re.I)


def client_for(base_url: str, variant: Variant, workers: Mapping[str, str] | None = None) -> Client:
    from_environment = next(filter(None, map(os.environ.get, API_KEY_VARIABLES)), "")
    client = Client(base_url, (Settings(variant.args).api_key or from_environment).strip(), workers)
    client.adapter = str(variant.args.get(layout.ADAPTER, ""))
    return client


class Launcher:
    """Holds the server from its first moment, so that whatever goes wrong, it can be stopped."""

    def __init__(
        self,
        plan: Plan,
        folder: VariantFolder,
        say: Callable[[str], None],
        nodes: Sequence[slurm.Node] = (),
    ) -> None:
        self._nodes = nodes  # those of the Slurm job that this runs in, if any
        self._plan, self._folder, self._say = plan, folder, say
        self._variant, self._spec = plan.variants[folder.name], plan.suite.spec.server
        self._gpus_before: list[gpus.Gpu] = []
        self.server: Server | None = None
        self.found_gpus_busy = False
        self.launches, self._ports = 0, list[int]()
        change = plan.builds.change if plan.build_of(self._variant) else None
        self._watched = change.watched() if change else {}

    async def start(self, placement: Mapping[str, str]) -> Server:
        """`placement` has the variables that confine it to its GPUs. Raises GraphgateError."""
        plan = self._plan
        if plan.base_url:
            self.server = Server(client_for(plan.base_url, self._variant), self._spec.stall_timeout)
            await self.server.wait_ready(plan.model, self._spec.startup_timeout, may_detach=True)
            return self.server
        if not self._may_go_offline(self._variant.env):
            return await self._launch(placement)
        try:
            return await self._launch({**placement, _OFFLINE: "1"})
        except ServerError as error:
            if not _LACKED_A_FILE.search(str(error)):
                raise
        self._say("its cached copy of the model lacks a file; trying again, online")
        await self.stop()
        await self.wait_released()
        return await self._launch(placement)

    def _may_go_offline(self, env: Mapping[str, str]) -> bool:
        """A fleet of runners shares one quota of requests to the Hub."""
        if _OFFLINE in {*env, *os.environ} or any(map(_NEEDS_THE_HUB.search, self._variant.args)):
            return False
        return ci.is_in_ci() and model_files.is_cached_whole(self._plan.model)

    async def _launch(self, more: Mapping[str, str]) -> Server:
        plan, variant, folder = self._plan, self._variant, self._folder
        env, count = layout.plain(plan.env(variant)) | dict(more), plan.gpus(variant)
        # SGLang takes the first ones. On the others, memory that goes is someone else's.
        count = 0 if Settings(variant.args).on_later_gpus else count
        await self._wait_for_idle(env, count)
        self._gpus_before = gpus.visible(env)[: count or None]
        listed = self._commands(on_gpus=bool(count))
        folder.state.command = listed[0].words
        self._say(f"launching; its log is {folder.log}")
        folder.save()
        self.launches += 1
        self.server = server = self._new_server(listed)
        server.env, recording = env, self._start_recording()
        for command in listed:
            log = folder.fresh_log(command.name) if server.trees else folder.fresh_log()
            words, own_env = command.words, {**plan.env(command.variant), **more, **recording}
            if command.node and self._nodes:
                words = slurm.on_node(self._nodes[command.node], words)
            server.trees[command.name] = await Tree.start(words, own_env, log, plan.working_folder)
        may_detach = not plan.runs_installed_sglang
        await server.wait_ready(plan.model, self._spec.startup_timeout, may_detach=may_detach)
        for name, tree in server.trees.items():
            build = plan.build_of(variant) if name != ROUTER else None
            if build and (why := build.why_not_imported(tree.lines())):
                raise ServerError(f"the {name} does not run {build.record.ref}: {why}")
        folder.state.records_lines |= folder.lines_log.exists()
        taken = gpus.taken_since(self._gpus_before, env)
        server.devices, folder.state.device_bytes = list(taken), list(taken.values())
        return server

    def _commands(self, on_gpus: bool) -> list[Command]:
        def new_port() -> int:
            self._ports.append(ports.free_port())
            return self._ports[-1]

        # Outside a job, as when a tiny model's failure is traced, all of them run here.
        hosts = [node.address for node in self._nodes]
        hosts = hosts or [flags.HOST] * len(self._plan.processes(self._variant))
        listed = commands.of(self._plan, self._variant, hosts, new_port)
        for command in listed if on_gpus and ports.are_scarce() else ():
            settings = Settings(command.variant.args)
            if command.name != ROUTER and settings.replicas == 1 and not settings.on("nccl-port"):
                command.words.extend(["--nccl-port", str(command.address.port + 1)])
        return listed

    def _new_server(self, listed: list[Command]) -> Server:
        heads = {command.name: command.address for command in listed if command.is_head}
        front = heads.get(ROUTER, listed[0].address)
        helpers = [heads.pop(name).url for name in ("encoder", ROUTER) if name in heads]
        workers = {name: address.url for name, address in heads.items()}
        client = client_for(front.url, self._variant, workers)
        server = Server(client, self._spec.stall_timeout, front.port)
        server.helpers = helpers
        return server

    def _start_recording(self) -> dict[str, str]:
        """Gives the variable that tells the server's processes which lines to watch."""
        if not self._watched:
            return {}
        orders = {"log": str(self._folder.lines_log.absolute()), "marks": self._watched}
        files.write_atomic(self._folder.watched, json.dumps(orders))
        return {"GRAPHGATE_WATCH": str(self._folder.watched.absolute())}

    def stop_recording(self) -> None:
        """For good, in this launch and in any later one."""
        self._watched = {}
        self._folder.watched.unlink(missing_ok=True)

    async def _wait_for_idle(self, env: Mapping[str, str], count: int) -> None:
        """A leftover process would show as this variant's out-of-memory error."""
        if not (busy := gpus.busy(env, count)):
            return
        self._say(f"waiting for idle GPUs: {busy}")
        patience = IDLE_SECONDS_IN_CI if ci.is_in_ci() else IDLE_SECONDS
        await wait_until(lambda: not gpus.busy(env, count), patience)
        if busy := gpus.busy(env, count):
            if ci.is_in_ci():
                raise ServerError(f"it was not launched, as its GPUs are busy: {busy}")
            self.found_gpus_busy = True
            self._folder.state.notes.append(f"its GPUs were busy at the launch: {busy}")

    async def stop(self, *, gently: bool = False) -> None:
        """Memory can be held for minutes after a kill, so a GPU server that is done gets time."""
        if self.server:
            self._folder.watched.unlink(missing_ok=True)  # what runs in a shutdown is not tested
            await self.server.stop(gently=gently and bool(self.server.devices))

    async def wait_released(self) -> None:
        """So that the next launch finds the machine as this one did."""
        server, self.server = self.server, None
        if server:
            await server.port_released()
            while self._ports:
                ports.release(self._ports.pop())
            ours = [gpu for gpu in self._gpus_before if gpu.index in server.devices]
            if not await gpus.memory_returned(ours or self._gpus_before, server.env):
                self._say("its GPU memory has still not been freed; going on")
