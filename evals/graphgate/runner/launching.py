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
from graphgate.plan.commands import ProcessCommand
from graphgate.plan.processes import ROUTER
from graphgate.runner import watching
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite import layout
from graphgate.suite.load import Variant

API_KEY_VARIABLES = ("GRAPHGATE_API_KEY", "OPENAI_API_KEY")
IDLE_SECONDS = 10  # how long to wait for busy GPUs
IDLE_SECONDS_IN_CI = 180
_OFFLINE = "HF_HUB_OFFLINE"
_NEEDS_THE_HUB = re.compile(r"lora|revision|tokenizer-path|draft-model|download-dir")
_LACKED_A_FILE = re.compile(r"offline|LocalEntryNotFound|outgoing traffic|cached files", re.I)


def client_for(base_url: str, variant: Variant, workers: Mapping[str, str] | None = None) -> Client:
    """Make a client with the variant's API key and adapter."""
    client = Client(base_url, _api_key(variant).strip(), workers)
    client.adapter = str(variant.args.get(layout.ADAPTER, ""))
    return client


def _api_key(variant: Variant) -> str:
    """Return the key in the variant's flags, or else the first in the environment."""
    in_flags = Settings(variant.args).api_key
    if in_flags:
        return in_flags
    for name in API_KEY_VARIABLES:
        if os.environ.get(name):
            return os.environ[name]
    return ""


class Launcher:
    """Holds the server from its first moment, so that whatever goes wrong, it can be stopped."""

    def __init__(
        self,
        plan: Plan,
        folder: VariantFolder,
        say: Callable[[str], None],
        nodes: Sequence[slurm.Node] = (),
    ) -> None:
        self.server: Server | None = None
        self.launches = 0
        self.found_gpus_busy = False
        self._plan = plan
        self._folder = folder
        self._say = say
        self._nodes = nodes  # those of the Slurm job that this runs in, if any
        self._variant = plan.variants[folder.name]
        self._spec = plan.suite.spec.server
        self._gpus_before: list[gpus.Gpu] = []
        self._ports: list[int] = []
        self._is_recording = True

    async def start(self, placement: Mapping[str, str]) -> Server:
        """Launch the server, or connect to the running one. Raises GraphgateError.

        `placement` has the variables that confine it to its GPUs.
        """
        plan = self._plan
        if plan.base_url:
            self.server = Server(client_for(plan.base_url, self._variant), self._spec.stall_timeout)
            await self.server.wait_ready(plan.model, self._spec.startup_timeout, may_detach=True)
            return self.server
        if not self._may_go_offline():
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

    def _may_go_offline(self) -> bool:
        """Say whether to launch without the Hub, whose quota a whole fleet of runners shares."""
        if _OFFLINE in self._variant.env or _OFFLINE in os.environ:
            return False
        if any(_NEEDS_THE_HUB.search(flag) for flag in self._variant.args):
            return False
        return ci.is_in_ci() and model_files.is_cached_whole(self._plan.model)

    async def _launch(self, more_env: Mapping[str, str]) -> Server:
        """Start each of the server's processes, and wait until it answers."""
        plan = self._plan
        folder = self._folder
        env = layout.plain(plan.env(self._variant)) | dict(more_env)
        # SGLang takes the first GPUs. On the others, memory that goes is someone else's.
        gpu_count = 0 if Settings(self._variant.args).on_later_gpus else plan.gpus(self._variant)
        await self._wait_for_idle(env, gpu_count)
        self._gpus_before = gpus.visible(env)[: gpu_count or None]
        if plan.uses_gpus is False:  # or another user's memory would make this a run on GPUs
            self._gpus_before = []
        to_start = self._commands(on_gpus=bool(gpu_count))
        folder.state.command = to_start[0].words
        self._say(f"launching; its log is {folder.log}")
        folder.save()

        self.launches += 1
        server = self._new_server(to_start)
        server.env = env
        self.server = server
        more_env = {**more_env, **self._start_recording()}
        for command in to_start:
            log = folder.fresh_log(command.name) if server.trees else folder.fresh_log()
            words = command.words
            if command.node and self._nodes:
                words = slurm.on_node(self._nodes[command.node], words)
            its_env = {**plan.env(command.variant), **more_env}
            server.trees[command.name] = await Tree.start(words, its_env, log, plan.working_folder)
        may_detach = not plan.runs_installed_sglang
        await server.wait_ready(plan.model, self._spec.startup_timeout, may_detach=may_detach)

        self._check_build(server)
        folder.state.records_lines |= folder.lines_log.exists()
        taken = gpus.taken_since(self._gpus_before, env)
        server.devices = list(taken)
        folder.state.device_bytes = list(taken.values())
        return server

    def _check_build(self, server: Server) -> None:
        """Raise ServerError if a process has imported another SGLang than the chosen build."""
        build = self._plan.build_of(self._variant)
        if not build:
            return
        for name, tree in server.trees.items():
            if name == ROUTER:
                continue
            why_not = build.why_not_imported(tree.lines())
            if why_not:
                raise ServerError(f"the {name} does not run {build.record.ref}: {why_not}")

    def _commands(self, on_gpus: bool) -> list[ProcessCommand]:
        """Return the command of each process, with free ports."""
        hosts = [node.address for node in self._nodes]
        if not hosts:  # outside a job, as when a twin's failure is traced, all of them run here
            hosts = [flags.HOST] * len(self._plan.processes(self._variant))
        to_start = commands.of(self._plan, self._variant, hosts, self._new_port)
        if on_gpus and ports.are_scarce():
            for command in to_start:
                _fix_nccl_port(command)
        return to_start

    def _new_port(self) -> int:
        self._ports.append(ports.free_port())
        return self._ports[-1]

    def _new_server(self, to_start: list[ProcessCommand]) -> Server:
        """Make the server's record. Requests go to the router, or else to the first process."""
        heads = {command.name: command.address for command in to_start if command.is_head}
        front = heads.get(ROUTER, to_start[0].address)
        workers = {}
        helpers = []
        for name, address in heads.items():
            if name in ("encoder", ROUTER):
                helpers.append(address.url)
            else:
                workers[name] = address.url
        client = client_for(front.url, self._variant, workers)
        server = Server(client, self._spec.stall_timeout, front.port)
        server.helpers = helpers
        return server

    def _start_recording(self) -> dict[str, str]:
        """Return the variable that tells the server's processes which lines to watch."""
        watching.note_hooked_files(self._folder)
        orders = watching.orders_for(self._plan, self._variant, self._folder.manifest)
        if not (orders and self._is_recording):
            return {}
        orders["log"] = str(self._folder.lines_log.absolute())
        files.write_atomic(self._folder.watched, json.dumps(orders))
        return {"GRAPHGATE_WATCH": str(self._folder.watched.absolute())}

    def stop_recording(self) -> None:
        """Stop recording changed lines, in this launch and in any later one."""
        self._is_recording = False
        self._folder.watched.unlink(missing_ok=True)

    async def _wait_for_idle(self, env: Mapping[str, str], count: int) -> None:
        """Wait for busy GPUs, as a leftover process would show as our out-of-memory error."""
        busy = gpus.busy(env, count)
        if not busy:
            return
        self._say(f"waiting for idle GPUs: {busy}")
        patience = IDLE_SECONDS_IN_CI if ci.is_in_ci() else IDLE_SECONDS
        await wait_until(lambda: not gpus.busy(env, count), patience)
        busy = gpus.busy(env, count)
        if not busy:
            return
        if ci.is_in_ci():
            raise ServerError(f"it was not launched, as its GPUs are busy: {busy}")
        self.found_gpus_busy = True
        self._folder.state.notes.append(f"its GPUs were busy at the launch: {busy}")

    async def stop(self, *, gently: bool = False) -> None:
        """Stop the server. `gently` gives one on GPUs time, as a kill can hold memory for long."""
        if self.server:
            self._folder.watched.unlink(missing_ok=True)  # what runs in a shutdown is not tested
            await self.server.stop(gently=gently and bool(self.server.devices))

    async def wait_released(self) -> None:
        """Wait for the stopped server's ports and GPU memory, which the next launch may need."""
        server = self.server
        if not server:
            return
        self.server = None
        await server.port_released()
        while self._ports:
            ports.release(self._ports.pop())
        ours = [gpu for gpu in self._gpus_before if gpu.index in server.devices]
        if not await gpus.memory_returned(ours or self._gpus_before, server.env):
            self._say("its GPU memory has still not been freed; going on")


def _fix_nccl_port(command: ProcessCommand) -> None:
    """Give NCCL the port after the server's own, where one that SGLang picks may be taken."""
    settings = Settings(command.variant.args)
    if command.name != ROUTER and settings.replicas == 1 and not settings.on("nccl-port"):
        command.words.extend(["--nccl-port", str(command.address.port + 1)])
