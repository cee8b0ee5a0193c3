"""Gives a draft model on a CPU the graph runners and the scheduling that it has on a GPU."""

from typing import Any

from graphgate_cpu.feature import Feature
from graphgate_cpu.features import draft_models, draft_trees
from graphgate_cpu.features._shared import PLATFORM_CLASS
from graphgate_cpu.patching.patches import Patch, Replace, Uses
from graphgate_cpu.patching.sites import Site

_SPECULATIVE = "sglang.srt.speculative"
_DRAFT_RUNNER = f"{_SPECULATIVE}.eagle_draft_cuda_graph_runner:EAGLEDraftCudaGraphRunner"
_EXTEND_RUNNER = (
    f"{_SPECULATIVE}.eagle_draft_extend_cuda_graph_runner:EAGLEDraftExtendCudaGraphRunner"
)
_NAMING = "a platform has to name the graph runners that a GPU's draft gets"


def _runner_of_a_gpu(_platform: Any, algorithm: str, phase: str) -> Any:
    runners = {"draft_decode": _DRAFT_RUNNER, "draft_extend": _EXTEND_RUNNER}
    return Site.find(runners[phase]).current


def _patches() -> list[Patch]:
    return [
        Replace(f"{PLATFORM_CLASS}.get_speculative_graph_runner_cls", _NAMING, _runner_of_a_gpu),
        Uses(_DRAFT_RUNNER, _NAMING),
        Uses(_EXTEND_RUNNER, _NAMING),
        Replace(
            f"{PLATFORM_CLASS}.supports_speculative_draft_attention_backend",
            "a platform has to say that it does",
            lambda platform, algorithm, backend: True,
        ),
        Replace(
            "sglang.srt.arg_groups.speculative_hook:_disable_overlap_schedule_for_cpu",
            "a GPU schedules the next batch while it verifies, and a CPU would not",
            lambda server_args: None,
        ),
        Replace("torch.cuda:synchronize", "MTP waits for a GPU", lambda device=None: None),
    ]


FEATURE = Feature(
    __name__,
    applies=draft_models.FEATURE.applies,
    requires=(draft_trees.FEATURE,),
    patches=_patches,
)
