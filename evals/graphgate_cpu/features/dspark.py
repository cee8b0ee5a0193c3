"""DSPARK, in which DeepSeek-V4.1's own draft model proposes a block of tokens at once."""

from typing import Any

from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import speculation
from graphgate_cpu.features._shared import Function
from graphgate_cpu.patching.patches import Patch, Replace, Rewrite, Wrap

_DRAFT = "sglang.srt.models.deepseek_v4_dspark"
_WORKER = "sglang.srt.speculative.dspark_components.dspark_worker_v2:DSparkWorkerV2"
_METADATA_GRAPH = "sglang.srt.model_executor.runner.metadata_glue_graph:MetadataGlueGraph.run"


def _applies(launch: Launch) -> bool:
    return (launch.settings.text("speculative-algorithm") or "").upper() == "DSPARK"


def _widening(load: Function) -> Function:
    """Before the weights are loaded, give the part that is always bfloat16 the draft's type."""

    def widen_and_load(draft: Any, *args: Any, **kwargs: Any) -> None:
        for stage in draft.stages:
            stage.self_attn.wo_a.to(stage.self_attn.wo_b.weight.dtype)
        load(draft, *args, **kwargs)

    return widen_and_load


def _of_the_draft() -> list[Patch]:
    from graphgate_cpu.kernels.noise import philox

    return [
        Replace(
            "sglang.kernels.ops.speculative.dspark.markov_sample:_philox",
            "it is a part of a GPU kernel, and its PyTorch is a third of a step's operators",
            philox,
            only_for_speed=True,
        ),
        Replace(
            f"{_DRAFT}:_PAD_NUM_HEADS",
            "the attention kernel wants 64 heads, and its stand-in takes any number",
            0,
        ),
        Wrap(
            f"{_DRAFT}:DeepseekV4ForCausalLMDSpark.load_weights",
            "one part is bfloat16 whatever --dtype says, whose rounding would change some drafts",
            _widening,
        ),
    ]


def _of_the_worker() -> list[Patch]:
    return [
        Rewrite(
            "sglang.srt.arg_groups.speculative_hook:_handle_dspark",
            "DSPARK is refused on a CPU",
            "cfg.device",
            "cuda",
        ),
    ]


def _of_the_graphs() -> list[Patch]:
    from graphgate_cpu.kernels import recorder

    on_a_stream = "the graph for the draft's metadata is captured on a GPU's stream"
    return [
        Rewrite(
            f"{_WORKER}.__init__",
            "only a GPU accepts and commits drafts inside the graph that verifies them",
            "is_cuda_alike()",
            True,
        ),
        Replace(
            "torch.cuda:is_current_stream_capturing",
            "it needs a GPU's driver",
            recorder.is_capturing,
        ),
        Rewrite(_METADATA_GRAPH, on_a_stream, "torch.cuda.Stream", lambda **_: None),
        Rewrite(_METADATA_GRAPH, on_a_stream, "torch.cuda.graph", recorder.capture),
    ]


FEATURE = Feature(
    __name__,
    applies=_applies,
    requires=(speculation.FEATURE,),
    # SGLang's own switches.
    env={
        "SGLANG_DSPARK_OPT_MARKOV_W2_BF16": "0",  # its rounding would change some drafts
        "SGLANG_DSPARK_NVLINK_VOCAB_GATHER": "0",
    },
    patches=lambda: _of_the_draft() + _of_the_worker() + _of_the_graphs(),
)
