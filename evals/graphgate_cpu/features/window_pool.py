"""Models whose layers with a sliding window have a KV pool of their own, such as Gemma 4.

`torch_native` writes such a layer's rows to that pool's slots, and reads them from the slots of
the full pool. The backends of a GPU translate the slots both times, and here so does this one.
"""

import functools
import inspect
import re
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, cast

from graphgate.model.files import sliding_window
from graphgate_cpu.feature import Feature
from graphgate_cpu.features._shared import Function
from graphgate_cpu.patching.patches import Patch, Wrap

_BACKEND = "sglang.srt.layers.attention.torch_native_backend:TorchNativeAttnBackend"
_TRANSLATION = re.compile(r"\.(ids_in|read_table|read_source|translate_loc_from_full_to_swa)\b")


@dataclass(frozen=True)
class _WindowSlots:
    """The table of each request's slots, as the window pool numbers them."""

    full_slots: Any
    translate: Function

    def __getitem__(self, place: Any) -> Any:
        return self.translate(self.full_slots[place])


@functools.cache
def _translates_its_reads(backend_class: type) -> bool:
    """Say whether a build has mended the backend, which has only one translation, for writing."""
    return len(_TRANSLATION.findall(inspect.getsource(backend_class))) > 1


def _translation(backend: Any, layer_id: int) -> Function | None:
    """Return what SGLang translates this layer's slots with, or None if it needs nothing."""
    backend_class: type = type(backend)
    if not backend.use_sliding_window_kv_pool or _translates_its_reads(backend_class):
        return None
    if hasattr(backend, "runner_ids"):
        layer = backend.kv_layers.layer(layer_id)
        if layer.owner:
            return None
        return functools.partial(backend.runner_ids.ids_in, layer.route.sub_pool)
    pool = backend.token_to_kv_pool  # to 0.5.23
    _, is_in_the_window_pool = pool.layers_mapping[layer_id]
    if not is_in_the_window_pool:
        return None
    return cast(Function, pool.translate_loc_from_full_to_swa)


def _reading_window_slots(attend: Function) -> Function:
    def translated(self: Any, q: Any, k: Any, v: Any, layer: Any, *args: Any, **kwargs: Any) -> Any:
        requests = self.req_to_token_pool
        translate = _translation(self, layer.layer_id)
        if translate:
            slots = _WindowSlots(requests.req_to_token, translate)
            self.req_to_token_pool = SimpleNamespace(req_to_token=slots)
        try:
            return attend(self, q, k, v, layer, *args, **kwargs)
        finally:
            self.req_to_token_pool = requests

    return translated


def _patches() -> list[Patch]:
    reason = "it reads the window pool at the slots of the full pool"
    return [
        Wrap(f"{_BACKEND}.forward_extend", reason, _reading_window_slots),
        Wrap(f"{_BACKEND}.forward_decode", reason, _reading_window_slots),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: bool(sliding_window(launch.config)),
    patches=_patches,
)
