"""One buffer for all of a hybrid model's pools, which take pages from each other as they fill."""

from graphgate_cpu.feature import Feature
from graphgate_cpu.features import kv_transfer, triton_attention
from graphgate_cpu.patching.patches import Patch, Rewrite


def _patches() -> list[Patch]:
    return [
        Rewrite(
            "sglang.srt.mem_cache.kv_cache_configurator:KVCacheConfigurator._init_pools",
            "it refuses this pool to a platform that SGLang does not ship",
            "reject_out_of_tree_path",
            lambda platform, *, subsystem: None,
        ),
        kv_transfer.stream_of_the_cpu(),  # 0.5.23 waits on it before it moves pages
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.on("enable-unified-memory"),
    requires=(triton_attention.FEATURE,),  # `torch_native` does not translate its slots
    patches=_patches,
)
