"""DeepSeek-V4.1's bounded replay, in the decoder or in the encoder."""

import inspect
from typing import Any

from graphgate_cpu.feature import Feature
from graphgate_cpu.features._shared import Function
from graphgate_cpu.patching.patches import Patch, Rewrite, Wrap
from graphgate_cpu.patching.sites import MisfitError, Site

IS_CUDA = "get_platform().is_cuda"
_BACKEND = "sglang.srt.layers.attention.deepseek_v4_backend:DeepseekV4AttnBackend"
_ALL_ROWS_OR_NONE = "hoisted_pos.shape[0] == positions.shape[0]"


class _WhereItCrashes(Wrap):
    """Fits only the code that has the fault, so that it hides no fault of a later release."""

    def locate(self, target: str) -> Site:
        site = Site.find(target)
        if _ALL_ROWS_OR_NONE not in inspect.getsource(site.original):
            raise MisfitError(target, "changed", f"it no longer has `{_ALL_ROWS_OR_NONE}`")
        return site


def _with_live_rows(forward: Function) -> Function:
    """Cut the padding off the tail's lists of requests and positions, as later releases do."""

    def forward_live_rows(backend: Any, *args: Any, **kwargs: Any) -> None:
        metadata = backend.forward_metadata
        if metadata.late_layer_tail is None:
            forward(backend, *args, **kwargs)
            return
        requests = metadata.low_ratio_req_indices
        positions = metadata.low_ratio_pos_i64
        live = len(kwargs["positions"])
        metadata.low_ratio_req_indices = requests[:live]
        metadata.low_ratio_pos_i64 = positions[:live]
        forward(backend, *args, **kwargs)
        metadata.low_ratio_req_indices = requests
        metadata.low_ratio_pos_i64 = positions

    return forward_live_rows


def _patches() -> list[Patch]:
    return [
        Rewrite(
            "sglang.srt.arg_groups.deepseek_v4_hook:validate_deepseek_v41_features",
            "encoder replay, and decoder replay under DP attention, are refused off CUDA",
            IS_CUDA,
            True,
        ),
        _WhereItCrashes(
            f"{_BACKEND}.forward_low_ratio_sources",
            "under the prefill graph, 0.5.22 takes a padded tail only on Blackwell",
            _with_live_rows,
            until="0.5.22",
        ),
    ]


FEATURE = Feature(__name__, applies=lambda launch: launch.settings.replays, patches=_patches)
