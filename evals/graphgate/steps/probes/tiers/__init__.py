"""The `tiers` probe: prefixes that were pushed out of the KV pool, and are then asked for again."""

from graphgate.steps.probes.probe import Probe, ServerNeed
from graphgate.steps.probes.tiers.judge import TiersJudge
from graphgate.steps.probes.tiers.scenes import scenes, tiers_to_reach

_SMALL_POOLS = ServerNeed(
    "it needs a server of graphgate's own, with HiCache or a small KV pool",
    lambda sizes, _server: bool(tiers_to_reach(sizes)),
)

PROBE = Probe(
    name="tiers",
    finds="a prefix that is wrong after eviction, or from HiCache's host pool or store",
    scenes=scenes,
    needs=(_SMALL_POOLS,),
    judge=TiersJudge,
    needs_other_side=False,
    is_occasional=True,
)
