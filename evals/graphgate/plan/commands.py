"""The command and the variables of each process of a variant's server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from graphgate.engine import flags, variables
from graphgate.engine.settings import Settings
from graphgate.plan import processes
from graphgate.plan.outline import Outline
from graphgate.plan.processes import ROUTER, Address, Process
from graphgate.suite.load import Variant

_VISIBLE = "CUDA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class ProcessCommand:
    """How one process of a server is started, and where it is then found."""

    name: str
    words: list[str]
    variant: Variant  # as this process has it
    address: Address  # at which graphgate reaches it
    node: int = 0
    is_head: bool = True  # the other nodes of a role answer no requests


def of(
    outline: Outline,
    variant: Variant,
    hosts: Sequence[str],
    new_port: Callable[[], int],
    version: str | None = None,
) -> list[ProcessCommand]:
    """Return the variant's commands. That of the process which reads the prompt comes first.

    `hosts` has each node's address. With a `version`, they are for that release of SGLang.
    """
    placed = outline.processes(variant)
    is_spread = any(process.node for process in placed)
    addresses = {}
    for process in placed:
        host = hosts[process.node] if is_spread else flags.HOST
        addresses[process.name] = Address(host, new_port())

    commands = []
    for process in placed:
        args = processes.addressed(process, addresses)
        if outline.uses_gpus and _must_skip_gpus(process, placed):
            args["base-gpu-id"] = str(Settings(args).count("base-gpu-id") + process.first_gpu)
        address = addresses[process.name]
        if not process.role:  # only roles speak HTTP to each other, so this stays on loopback
            address = replace(address, host=flags.HOST)
        its_variant = _respelt(outline, replace(process.variant, args=args), version)
        words = flags.at(outline.command(its_variant, version), address.host, address.port)
        is_head = process.rank == 0
        commands.append(
            ProcessCommand(process.name, words, its_variant, address, process.node, is_head)
        )
    if "prefill" in addresses:
        address = Address(flags.HOST, new_port())
        words = [*flags.router(outline.launcher), *processes.router_words(addresses)]
        words += ["--host", address.host, "--port", str(address.port)]
        commands.append(ProcessCommand(ROUTER, words, Variant(variant.name, {}, {}), address))
    return commands


def _respelt(outline: Outline, variant: Variant, version: str | None) -> Variant:
    """Return the variant with variables in place of the flags that its SGLang spells that way."""
    args = dict(variant.args)
    env = dict(variant.env)
    for flag, value in variant.args.items():
        in_its_place = variables.standing_for(flag, value)
        if in_its_place and _sglang_lacks(flag, outline, variant, version):
            del args[flag]
            env |= in_its_place
    return replace(variant, args=args, env=env)


def _sglang_lacks(flag: str, outline: Outline, variant: Variant, version: str | None) -> bool:
    """Say whether the variant's SGLang lacks a flag: by its parser if we run it, else by tables."""
    engine = outline.engine(variant)
    if version or not engine:
        return flags.came_after(flag, version)
    if outline.runs_installed_sglang:
        return engine.lacks(flag)
    return flags.came_after(flag, engine.version)


def _must_skip_gpus(process: Process, placed: list[Process]) -> bool:
    """Say whether a process sees the same GPUs as others on its node, which take the first ones."""
    if not (process.first_gpu and process.gpus):
        return False
    visible = [other.variant.env.get(_VISIBLE) for other in placed if other.node == process.node]
    has_its_own_list = any(visible) and visible.count(process.variant.env.get(_VISIBLE)) == 1
    return not has_its_own_list
