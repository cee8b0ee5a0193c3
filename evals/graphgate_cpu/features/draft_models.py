"""EAGLE, EAGLE3, MTP and DFLASH, which have a draft model. A twin brings its own."""

from pathlib import Path
from typing import Any

from graphgate.twins import drafts
from graphgate_cpu import checkpoint
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import draft_trees
from graphgate_cpu.features._shared import PLATFORM_CLASS
from graphgate_cpu.patching.patches import Patch, Replace, Uses
from graphgate_cpu.patching.sites import Site

_SPECULATIVE = "sglang.srt.speculative"
_DRAFT_RUNNER = f"{_SPECULATIVE}.eagle_draft_cuda_graph_runner:EAGLEDraftCudaGraphRunner"
_EXTEND_RUNNER = (
    f"{_SPECULATIVE}.eagle_draft_extend_cuda_graph_runner:EAGLEDraftExtendCudaGraphRunner"
)
_NAMING = "a platform has to name the graph runners that a GPU's draft gets"


def _algorithm(launch: Launch) -> str:
    return launch.settings.text("speculative-algorithm") or ""


def _applies(launch: Launch) -> bool:
    return draft_trees.FEATURE.applies(launch) and _algorithm(launch).upper() != "NGRAM"


def twins_draft(launch: Launch) -> Path | None:
    """Return the folder of the twin's own draft, if the launch needs one and names none."""
    name = drafts.for_algorithm(_algorithm(launch), launch.family)
    if not (name and launch.twin) or launch.settings.on(drafts.PATH_FLAG):
        return None
    return checkpoint.part_folder(launch.twin, drafts.PART) / name


def _path(launch: Launch) -> str | None:
    folder = twins_draft(launch)
    return str(folder) if folder else None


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
    applies=_applies,
    requires=(draft_trees.FEATURE,),
    flags={drafts.PATH_FLAG: _path},
    patches=_patches,
)
