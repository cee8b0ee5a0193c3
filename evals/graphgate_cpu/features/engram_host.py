"""Engram's tables in host memory. SGLang's own code maps, shards, loads and addresses them."""

from graphgate.twins.devices import BOTH
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features._shared import GPU_KERNEL, PINNING
from graphgate_cpu.patching.patches import Patch, Replace, Rewrite

_ENGRAM = "sglang.srt.layers.engram"
_SUCCESS = 0


def _applies(launch: Launch) -> bool:
    """Say whether the tables may be on the host. Up to 0.5.23, a variable asks for that."""
    settings = launch.settings
    return settings.on("engram-config") or "SGLANG_ENABLE_DSV41_ENGRAM_HOST_TABLE" in settings.env


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import engram

    return [
        Rewrite(
            f"{_ENGRAM}:_HostTable.__init__",
            PINNING,
            "torch.cuda.cudart().cudaHostRegister",
            lambda address, size, flags: _SUCCESS,
        ),
        Rewrite(
            f"{_ENGRAM}:EngramEmbedding._init_host_table",
            "it asks a GPU's driver whether to read rows in order, which a GB300 need not",
            "_sorted_host_reads(torch.cuda.current_device())",
            False,
            since="0.5.23",
        ),
        Replace(
            "sglang.kernels.ops.embeddings.engram_gather:engram_gather", GPU_KERNEL, engram.gather
        ),
    ]


FEATURE = Feature(__name__, applies=_applies, devices=BOTH, patches=_patches)
