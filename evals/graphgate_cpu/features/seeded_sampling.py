"""Requests with a seed, which any server may get."""

from graphgate_cpu.feature import Feature, always
from graphgate_cpu.patching.patches import Patch, Replace


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels.noise import murmur_hash

    return [
        Replace(
            "sglang.kernels.ops.sampling.murmur_hash:murmur_hash32",
            "on a CPU it calls a compiled operator of sgl_kernel",
            murmur_hash,
        ),
    ]


FEATURE = Feature(__name__, applies=always, patches=_patches)
