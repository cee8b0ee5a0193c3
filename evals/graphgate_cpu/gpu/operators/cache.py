"""Writes to the KV cache."""

from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels.recorder import kept_whole


@stands_in("jit.kvcache.store_cache")
@kept_whole
def store_cache(
    _template: tuple[str, ...],
    k: Tensor,
    v: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    indices: Tensor,
    size_limit: int,
    reserved_skip_index: int,
) -> None:
    is_stored = indices != reserved_skip_index
    for rows, cache in ((k, k_cache), (v, v_cache)):
        cache[indices[is_stored]] = rows[is_stored].reshape(-1, *cache.shape[1:])
