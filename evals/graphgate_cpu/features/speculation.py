"""What every kind of speculative decoding needs."""

from graphgate_cpu.feature import Feature
from graphgate_cpu.features._shared import GPU_KERNEL, PLATFORM_CLASS, never_pinned
from graphgate_cpu.patching.patches import Patch, Replace, Supply

XPU_HAS_TRITON = "its kernels are CUDA's, and Intel's GPUs get the same in Triton"


def _of_sampling() -> list[Patch]:
    """Return the patches by which drafts are verified for a request that samples."""
    from graphgate_cpu.kernels import verifying

    renorm = "sglang.kernels.ops.sampling.renorm"
    return [
        Supply(f"{renorm}:top_k_renorm_prob", GPU_KERNEL, verifying.keep_top_k, since="0.5.23"),
        Supply(f"{renorm}:top_p_renorm_prob", GPU_KERNEL, verifying.keep_top_p, since="0.5.23"),
        Supply(
            "sglang.kernels.ops.speculative.verify_sampling:tree_speculative_sampling_target_only",
            GPU_KERNEL,
            verifying.sample_along_tree,
            since="0.5.23",
        ),
        Replace(
            "sglang.srt.speculative.dflash_utils:_DFLASH_SAMPLING_VERIFY_AVAILABLE",
            "without a GPU's kernel, a request that samples would be verified greedily",
            True,
            since="0.5.23",
        ),
    ]


def _patches() -> list[Patch]:
    import torch

    return [
        *_of_sampling(),
        never_pinned("tensor"),
        Replace("torch:Tensor.record_stream", "a CPU has no streams", lambda tensor, stream: None),
        Replace(
            "sglang.srt.utils.device:async_d2h",
            "on a CPU it copies nothing, so the next step would overwrite a step's result",
            lambda tensor: torch.clone(tensor),
            formerly="sglang.srt.utils.common:async_d2h",
        ),
        Replace(
            f"{PLATFORM_CLASS}.supports_speculative_algorithm",
            "a platform has to say that it does",
            lambda platform, algorithm: True,
        ),
        Replace("sglang.kernels.ops.speculative.cache_locs:_is_xpu", XPU_HAS_TRITON, True),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.on("speculative-algorithm"),
    patches=_patches,
)
