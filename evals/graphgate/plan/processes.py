"""The processes that make up a variant's server: which run where, and how they find each other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from graphgate.engine.settings import Settings
from graphgate.suite import layout
from graphgate.suite.load import Variant
from graphgate.suite.values import ArgValue

ROUTER = "router"
_BOOTSTRAP, _RENDEZVOUS = 2, 3  # their ports lie so far above that of the process
_ROLE_FLAGS: dict[str | None, dict[str, ArgValue]] = {
    "encoder": {"encoder-only": True},
    "prefill": {"disaggregation-mode": "prefill"},
    "decode": {"disaggregation-mode": "decode"},
}
# Probes pin their DP rank. Without this, prefill fails a request unless its rank is the one that
# follows from the router's random number, and decode looks for it only there.
_WITH_PINNED_RANKS = {"SGLANG_DISAGGREGATION_FORCE_QUERY_PREFILL_DP_RANK": "1"}
SET_FOR_NODES = ("nnodes", "node-rank", "dist-init-addr")
SET_FOR_ROLES = (
    *("encoder-only", "language-only", "encoder-urls", "encoder-bootstrap-port"),
    *("disaggregation-mode", "disaggregation-bootstrap-port"),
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
        words = [self.role or "", f"node-{self.rank}" if self.rank else ""]
        return "-".join(filter(None, words)) or "server"

    @property
    def gpus(self) -> int:
        return Settings(self.variant.args).gpus


@dataclass(frozen=True)
class Address:
    host: str  # at which other processes reach it
    port: int

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"


def of(variant: Variant) -> list[Process]:
    """The one that reads the prompt comes first. They are not placed yet."""
    roles = layout.roles(variant.args)
    found = []
    for role in layout.servers(variant.args):
        args = layout.plain(variant.args, role) | _ROLE_FLAGS.get(role, {})
        if role in layout.FRONT_ROLES and "encoder" in roles:
            args["language-only"] = True
        env, places = layout.plain(variant.env, role), layout.plain(variant.places, role)
        if role in ("prefill", "decode") and Settings(variant.args).dp_ranks > 1:
            env = _WITH_PINNED_RANKS | env
        count = layout.nodes(variant.args, role)
        for rank in range(count):
            of_node = {"nnodes": str(count), "node-rank": str(rank)} if count > 1 else {}
            own = replace(variant, args=args | of_node, env=env, places=places)
            found.append(Process(role, rank, own))
    return found


def on_one_machine(processes: list[Process]) -> list[Process]:
    placed, used = [], 0
    for process in processes:
        placed.append(replace(process, first_gpu=used))
        used += process.gpus
    return placed


def on_nodes(processes: list[Process], gpus_per_node: int | None) -> list[Process]:
    """Each goes on the first node with room. Where the room is not known, each has its own."""
    placed: list[Process] = []
    for process in processes:
        for node in range(len(processes)):
            there = [other for other in placed if other.node == node]
            used, has_its_role = sum(o.gpus for o in there), process.role in [o.role for o in there]
            if not there or (not has_its_role and used + process.gpus <= (gpus_per_node or 0)):
                placed.append(replace(process, node=node, first_gpu=used))
                break
    return placed


def addressed(process: Process, at: Mapping[str, Address]) -> dict[str, ArgValue]:
    """Its flags, with those by which it finds the others. `at` has every process, by name."""
    args, head = dict(process.variant.args), at[replace(process, rank=0).name]
    if replace(process, rank=1).name in at:
        args["dist-init-addr"] = f"{head.host}:{head.port + _RENDEZVOUS}"
    if process.role in layout.FRONT_ROLES and "encoder" in at:
        args["encoder-urls"] = at["encoder"].url
        args["encoder-bootstrap-port"] = str(at["encoder"].port + _BOOTSTRAP)
    if process.role in ("prefill", "decode"):
        args["disaggregation-bootstrap-port"] = str(at["prefill"].port + _BOOTSTRAP)
    return args


def router_words(at: Mapping[str, Address]) -> list[str]:
    """Its small Python router, which passes every field of a request on."""
    prefill = ["--prefill", at["prefill"].url, str(at["prefill"].port + _BOOTSTRAP)]
    return ["--pd-disaggregation", "--mini-lb", *prefill, "--decode", at["decode"].url]
