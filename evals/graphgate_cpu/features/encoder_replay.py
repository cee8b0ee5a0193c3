"""DeepSeek-V4.1's bounded replay in the encoder, for which each request has a window of its own."""

from graphgate.engine.settings import ENCODER_REPLAY
from graphgate_cpu.feature import Feature
from graphgate_cpu.features import bounded_replay
from graphgate_cpu.features._shared import GPU_KERNEL
from graphgate_cpu.patching.patches import Patch, Replace, Rewrite, Wrap

_COPIES = "sglang.kernels.ops.kvcache.dsv4_request_window_copy"


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import deepseek_v4 as kernels

    no_images = "under encoder replay, images are refused off CUDA"
    return [
        Rewrite(
            "sglang.srt.managers.tokenizer_manager:TokenizerManager._validate_one_request",
            no_images,
            bounded_replay.IS_CUDA,
            True,
        ),
        Rewrite(
            "sglang.srt.managers.schedule_batch:ScheduleBatch.prepare_for_extend",
            no_images,
            bounded_replay.IS_CUDA,
            True,
        ),
        Wrap(
            "sglang.srt.mem_cache.dsv41_request_window:RequestWindow.__init__",
            "from 1.0.1 a request's window has bytes of its own, and the stand-ins keep float32",
            kernels.with_float_window,
        ),
        Replace(f"{_COPIES}:copy_packed_rows", GPU_KERNEL, kernels.copy_rows),
        Replace(f"{_COPIES}:commit_packed_rows", GPU_KERNEL, kernels.commit_rows),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.on(ENCODER_REPLAY),
    requires=(bounded_replay.FEATURE,),
    patches=_patches,
)
