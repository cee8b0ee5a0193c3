"""The processes that make up a variant's server: which run where, and how they find each other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from graphgate.engine.settings import Settings
from graphgate.suite import layout
from graphgate.suite.load import Variant
from graphgate.suite.values import ArgValue

ROUTER = "router"
# How far these two ports lie above the one on which the process answers.
_BOOTSTRAP = 2
_RENDEZVOUS = 3
_ROLE_FLAGS: dict[str | None, dict[str, ArgValue]] = {
    "encoder": {"encoder-only": True},
    "prefill": {"disaggregation-mode": "prefill"},
    "decode": {"disaggregation-mode": "decode"},
}
# Probes pin their DP rank. Without this, prefill fails a request unless its rank is the one that
# follows from the router's random number, and decode looks for it only there.
_WITH_PINNED_RANKS = {"SGLANG_DISAGGREGATION_FORCE_QUERY_PREFILL_DP_RANK": "1"}
# The flags that graphgate sets itself, so that a variant with nodes or roles may not.
SET_FOR_NODES = ("nnodes", "node-rank", "dist-init-addr")
SET_FOR_ROLES = (
    "encoder-only",
    "language-only",
    "encoder-urls",
    "encoder-bootstrap-port",
    "disaggregation-mode",
    "disaggregation-bootstrap-port",
)


@dataclass(frozen=True)
class Process:
    """One launch of SGLang: a role's server, or its part on one node."""

    role: str | None
    rank: int  # among the nodes of its role
    variant: Variant  # with plain flags and variables, and no addresses yet
    node: int = 0
    first_gpu: int = 0

    @property
    def name(self) -> str:
        """Such as `server`, `node-1`, `prefill` or `prefill-node-1`."""
        if not self.rank:
            return self.role or "server"
        if not self.role:
            return f"node-{self.rank}"
        return f"{self.role}-node-{self.rank}"

    @property
    def gpus(self) -> int:
        return Settings(self.variant.args).gpus


@dataclass(frozen=True)
class Address:
    """Where a process is reached."""

    host: str
    port: int

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"


def of(variant: Variant) -> list[Process]:
    """List a variant's processes, not placed yet. The one that reads the prompt comes first."""
    processes = []
    for role in layout.servers(variant.args):
        of_role = _as_a_role_has_it(variant, role)
        nodes = layout.nodes(variant.args, role)
        for rank in range(nodes):
            args = dict(of_role.args)
            if nodes > 1:
                args["nnodes"] = str(nodes)
                args["node-rank"] = str(rank)
            processes.append(Process(role, rank, replace(of_role, args=args)))
    return processes


def _as_a_role_has_it(variant: Variant, role: str | None) -> Variant:
    """Return the variant with one role's flags and variables, and those that give it the role."""
    args = layout.plain(variant.args, role) | _ROLE_FLAGS.get(role, {})
    if role in layout.FRONT_ROLES and "encoder" in layout.roles(variant.args):
        args["language-only"] = True
    env = layout.plain(variant.env, role)
    if role in ("prefill", "decode") and Settings(variant.args).dp_ranks > 1:
        env = _WITH_PINNED_RANKS | env
    return replace(variant, args=args, env=env, places=layout.plain(variant.places, role))


def on_one_machine(processes: list[Process]) -> list[Process]:
    """Give each process the GPUs after those of the one before it."""
    placed = []
    used = 0
    for process in processes:
        placed.append(replace(process, first_gpu=used))
        used += process.gpus
    return placed


def on_nodes(processes: list[Process], gpus_per_node: int | None) -> list[Process]:
    """Put each process on the first node with room. If the room is not known, each has its own."""
    placed: list[Process] = []
    for process in processes:
        for node in range(len(processes)):
            neighbours = [other for other in placed if other.node == node]
            used = sum(other.gpus for other in neighbours)
            has_room = used + process.gpus <= (gpus_per_node or 0)
            has_its_role = any(other.role == process.role for other in neighbours)
            if not neighbours or (has_room and not has_its_role):
                placed.append(replace(process, node=node, first_gpu=used))
                break
    return placed


def addressed(process: Process, at: Mapping[str, Address]) -> dict[str, ArgValue]:
    """Return a process's flags, with those by which it finds the others.

    `at` has the address of every process, by name.
    """
    args = dict(process.variant.args)
    has_several_nodes = replace(process, rank=1).name in at
    if has_several_nodes:
        head = at[replace(process, rank=0).name]
        args["dist-init-addr"] = f"{head.host}:{head.port + _RENDEZVOUS}"
    if process.role in layout.FRONT_ROLES and "encoder" in at:
        args["encoder-urls"] = at["encoder"].url
        args["encoder-bootstrap-port"] = str(at["encoder"].port + _BOOTSTRAP)
    if process.role in ("prefill", "decode"):
        args["disaggregation-bootstrap-port"] = str(at["prefill"].port + _BOOTSTRAP)
    return args


def router_words(at: Mapping[str, Address]) -> list[str]:
    """Return the flags for SGLang's small Python router, which passes on every field."""
    prefill = ["--prefill", at["prefill"].url, str(at["prefill"].port + _BOOTSTRAP)]
    return ["--pd-disaggregation", "--mini-lb", *prefill, "--decode", at["decode"].url]
