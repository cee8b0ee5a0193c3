"""The graphs from which decoder replay runs its late layers, over the tail of a prompt.

SGLang captures one for each multiple of 128 rows.
"""

from types import SimpleNamespace

from graphgate.engine.settings import DECODER_REPLAY
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import graph
from graphgate_cpu.patching.patches import Patch, Rewrite

_TAIL = "sglang.srt.models.deepseek_v4_replay_tail:DecoderReplayTail"
_RUNNER = "sglang.srt.model_executor.runner.row_bucket_graph_runner:RowBucketGraphRunner"
_SINCE = "0.5.23"


def _applies(launch: Launch) -> bool:
    return launch.settings.on(DECODER_REPLAY) and graph.FEATURE.applies(launch)


def _patches() -> list[Patch]:
    import torch

    device = SimpleNamespace(
        current_stream=torch.cpu.current_stream,
        synchronize=torch.cpu.synchronize,
        graph_pool_handle=lambda: (0, 0),
        mem_get_info=lambda: (0, 0),
        empty_cache=lambda: None,
    )
    driver = "it calls a GPU's driver"
    return [
        Rewrite(
            f"{_TAIL}.maybe_create",
            "only CUDA gets these graphs",
            "_is_cuda",
            True,
            formerly_spelt="is_cuda()",
            since=_SINCE,
        ),
        Rewrite(f"{_TAIL}._ids_global_buffer", driver, "'cuda'", "cpu", since=_SINCE),
        Rewrite(f"{_RUNNER}._capture", driver, "torch.cuda", device, since=_SINCE),
        Rewrite(f"{_RUNNER}._record", driver, "torch.cuda", device, since=_SINCE),
        Rewrite(
            f"{_RUNNER}._record",
            driver,
            "get_or_create_global_graph_capture_stream",
            torch.cpu.Stream,
            since=_SINCE,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=_applies,
    requires=(graph.FEATURE,),
    # SGLang's 2,048 for each is past a twin's chunk. With these, a twin gets to both sides of both.
    env={
        "SGLANG_DSV4_DECODER_TAIL_GRAPH_MAX_ROWS": "256",  # a longer tail runs eagerly
        "SGLANG_DSV4_DECODER_TAIL_GRAPH_MIN_PREFILL_TOKENS": "512",  # a smaller graph holds its own
    },
    patches=_patches,
)
