"""What SGLang needs of our platform where it is shown the CPU itself."""

from graphgate_cpu.feature import Feature, always
from graphgate_cpu.features._shared import PINNING, PLATFORM_CLASS
from graphgate_cpu.patching.patches import Patch, Replace


def _patches() -> list[Patch]:
    return [
        Replace("torch:Tensor.pin_memory", PINNING, lambda tensor: tensor),
        Replace(
            f"{PLATFORM_CLASS}.get_default_attention_backend",
            "a platform has to name one",
            lambda platform: "torch_native",
        ),
        Replace(
            f"{PLATFORM_CLASS}.support_mamba_cache_extra_buffer",
            "a recurrent model is to cache its states as it does on a GPU",
            lambda platform: True,
        ),
    ]


FEATURE = Feature(__name__, applies=always, patches=_patches)
