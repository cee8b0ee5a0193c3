"""SGLang's default backend for LoRA, `csgmv`, with stand-ins for its two slow kernels."""

from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features._shared import SLOW_KERNEL
from graphgate_cpu.features.lora import DENSE_KERNELS
from graphgate_cpu.patching.patches import Patch
from graphgate_cpu.patching.triton_kernels import KernelShortcut


def _applies(launch: Launch) -> bool:
    return launch.settings.has_lora and not launch.settings.on("lora-backend")


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import lora

    return [
        KernelShortcut(
            f"{DENSE_KERNELS}.chunked_sgmv_shrink:_chunked_lora_shrink_kernel",
            SLOW_KERNEL,
            lora.shrink,
            only_for_speed=True,
        ),
        KernelShortcut(
            f"{DENSE_KERNELS}.chunked_sgmv_expand:_chunked_lora_expand_kernel",
            SLOW_KERNEL,
            lora.expand,
            only_for_speed=True,
        ),
    ]


FEATURE = Feature(__name__, applies=_applies, patches=_patches)
