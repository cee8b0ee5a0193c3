"""The command and the variables of each process of a variant's server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from graphgate.engine import flags
from graphgate.engine.settings import Settings
from graphgate.plan import processes
from graphgate.plan.outline import Outline
from graphgate.plan.processes import ROUTER, Address
from graphgate.suite.load import Variant

_VISIBLE = "CUDA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class Command:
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
) -> list[Command]:
    """`hosts` has each node's address. The one that reads the prompt comes first."""
    placed = outline.processes(variant)
    is_spread = any(process.node for process in placed)
    at = {p.name: Address(hosts[p.node] if is_spread else flags.HOST, new_port()) for p in placed}
    commands = []
    for process in placed:
        args = processes.addressed(process, at)
        # It may share a list of GPUs with the others, and then takes its own part of that.
        visible = [one.variant.env.get(_VISIBLE) for one in placed if one.node == process.node]
        has_its_own = visible.count(process.variant.env.get(_VISIBLE)) == 1 and any(visible)
        if process.first_gpu and outline.uses_gpus and process.gpus and not has_its_own:
            args["base-gpu-id"] = str(Settings(args).count("base-gpu-id") + process.first_gpu)
        # Only roles speak HTTP to each other, so any other server stays on loopback.
        address = at[process.name] if process.role else replace(at[process.name], host=flags.HOST)
        own = replace(process.variant, args=args)
        words = flags.at(outline.command(own, version), address.host, address.port)
        commands.append(Command(process.name, words, own, address, process.node, not process.rank))
    if "prefill" in at:
        address = Address(flags.HOST, new_port())
        words = [*flags.router(outline.launcher), *processes.router_words(at)]
        words += ["--host", address.host, "--port", str(address.port)]
        commands.append(Command(ROUTER, words, Variant(variant.name, {}, {}), address))
    return commands
