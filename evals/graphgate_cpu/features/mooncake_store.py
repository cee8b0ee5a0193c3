"""A Mooncake store, behind HiCache or linked straight to the KV pool. Mooncake does not run."""

from graphgate.engine.tiers import LINKER, STORE
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import hicache
from graphgate_cpu.patching.patches import Patch, Provide

_NO_SERVICE = "the real store is a service, which listens on every interface"


def _applies(launch: Launch) -> bool:
    settings = launch.settings
    if settings.on(LINKER):
        return settings.text("unified-cache-external-linker-backend") in (None, "mooncake")
    return settings.text(STORE) == "mooncake"


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels.mooncake_store import ReplicateConfig, Store

    return [
        Provide("mooncake.store:MooncakeDistributedStore", _NO_SERVICE, Store),
        Provide("mooncake.store:ReplicateConfig", _NO_SERVICE, ReplicateConfig),
    ]


FEATURE = Feature(
    __name__,
    applies=_applies,
    requires=(hicache.FEATURE,),
    env={
        "MOONCAKE_MASTER": "none",  # SGLang wants an address, which only the store would use
        "MOONCAKE_CHECK_SERVER": "0",
        "SGLANG_HICACHE_MOONCAKE_REUSE_TE": "0",  # or SGLang starts Mooncake's transfer engine
    },
    patches=_patches,
)
