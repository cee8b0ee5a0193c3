"""FlashInfer's wrappers for attention. Their log-sums are in base 2."""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu import attending
from graphgate_cpu.gpu.attending import NO_LIMIT, TO_BASE_2
from graphgate_cpu.gpu.flashinfer_plans import DEFAULT_TYPE, DataType, HeadsWrapper, key_counts_of
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if

# These arguments of a plan only choose a kernel, or spread the work over a GPU.
_TUNING = {"non_blocking", "fixed_split_size", "disable_split_kv", "uniform_q_len"}


def _refuse_others(options: dict[str, Any]) -> None:
    for name, value in options.items():
        is_given = torch.is_tensor(value) or value
        refuse_if(is_given and name not in _TUNING, f"FlashInfer's plan with {name}")


@stands_in("flashinfer.BatchPrefillWithPagedKVCacheWrapper")
class BatchPrefillWithPagedKVCacheWrapper(HeadsWrapper):
    _max_total_num_rows = None

    def __init__(
        self,
        float_workspace_buffer: Tensor,
        kv_layout: str = "NHD",
        use_cuda_graph: bool = False,
        qo_indptr_buf: Tensor | None = None,
        paged_kv_indptr_buf: Tensor | None = None,
        paged_kv_indices_buf: Tensor | None = None,
        paged_kv_last_page_len_buf: Tensor | None = None,
        custom_mask_buf: Tensor | None = None,
        mask_indptr_buf: Tensor | None = None,
        backend: str = "auto",
    ) -> None:
        refuse_if(kv_layout != "NHD", f"FlashInfer's layout {kv_layout}")
        super().__init__(float_workspace_buffer, use_cuda_graph, backend)
        self._qo_indptr_buf = qo_indptr_buf
        self._paged_kv_indptr_buf = paged_kv_indptr_buf
        self._paged_kv_indices_buf = paged_kv_indices_buf
        self._paged_kv_last_page_len_buf = paged_kv_last_page_len_buf
        self._custom_mask_buf = custom_mask_buf
        self._mask_indptr_buf = mask_indptr_buf

    def begin_forward(
        self,
        qo_indptr: Tensor,
        paged_kv_indptr: Tensor,
        paged_kv_indices: Tensor,
        paged_kv_last_page_len: Tensor,
        num_qo_heads: int,
        num_kv_heads: int,
        head_dim_qk: int,
        page_size: int,
        *,
        custom_mask: Tensor | None = None,
        causal: bool = False,  # `forward` has the last word
        window_left: int = NO_LIMIT,
        q_data_type: DataType = DEFAULT_TYPE,
        kv_data_type: DataType | None = None,
        **options: Any,
    ) -> None:
        _refuse_others(options)
        self._plan_types(q_data_type, kv_data_type)
        self._heads = (num_qo_heads, num_kv_heads, head_dim_qk)
        pages = (paged_kv_indptr, paged_kv_indices, paged_kv_last_page_len, page_size)
        self._plan(qo_indptr, *pages, window_left)
        self._hold_mask(custom_mask)

    def forward(self, q: Tensor, paged_kv_cache: tuple[Tensor, Tensor], **scoring: Any) -> Any:
        return self._run(q, paged_kv_cache, **scoring)

    def forward_return_lse(
        self, q: Tensor, paged_kv_cache: tuple[Tensor, Tensor], **scoring: Any
    ) -> Any:
        return self._run(q, paged_kv_cache, **scoring, return_lse=True)


@stands_in("flashinfer.BatchPrefillWithRaggedKVCacheWrapper")
class BatchPrefillWithRaggedKVCacheWrapper(HeadsWrapper):
    """Keys that are laid end to end are pages of one token, in order."""

    def __init__(
        self, float_workspace_buffer: Tensor, kv_layout: str = "NHD", *, backend: str = "auto"
    ) -> None:
        refuse_if(kv_layout != "NHD", f"FlashInfer's layout {kv_layout}")
        super().__init__(float_workspace_buffer, False, backend)

    def begin_forward(
        self,
        qo_indptr: Tensor,
        kv_indptr: Tensor,
        num_qo_heads: int,
        num_kv_heads: int,
        head_dim_qk: int,
        head_dim_vo: int | None = None,
        *,
        causal: bool = False,  # `forward` has the last word
        window_left: int = NO_LIMIT,
        q_data_type: DataType = DEFAULT_TYPE,
        kv_data_type: DataType | None = None,
        **options: Any,
    ) -> None:
        _refuse_others(options)
        self._plan_types(q_data_type, kv_data_type)
        self._heads = (num_qo_heads, num_kv_heads, head_dim_qk)
        pages = torch.arange(int(kv_indptr[-1]))
        self._plan(qo_indptr, kv_indptr, pages, torch.ones_like(kv_indptr[1:]), 1, window_left)

    def forward(self, q: Tensor, k: Tensor, v: Tensor, **scoring: Any) -> Any:
        return self._run(q, (k, v), **scoring)

    def forward_return_lse(self, q: Tensor, k: Tensor, v: Tensor, **scoring: Any) -> Any:
        return self._run(q, (k, v), **scoring, return_lse=True)


@stands_in("flashinfer.BatchDecodeWithPagedKVCacheWrapper")
class BatchDecodeWithPagedKVCacheWrapper(HeadsWrapper):
    def __init__(
        self,
        float_workspace_buffer: Tensor,
        kv_layout: str = "NHD",
        use_cuda_graph: bool = False,
        use_tensor_cores: bool = False,
        paged_kv_indptr_buffer: Any = None,
        paged_kv_indices_buffer: Tensor | None = None,
        paged_kv_last_page_len_buffer: Tensor | None = None,
        backend: str = "auto",
    ) -> None:
        refuse_if(kv_layout != "NHD", f"FlashInfer's layout {kv_layout}")
        super().__init__(float_workspace_buffer, use_cuda_graph, backend)
        self._paged_kv_indptr_buf = paged_kv_indptr_buffer
        self._paged_kv_indices_buf = paged_kv_indices_buffer
        self._paged_kv_last_page_len_buf = paged_kv_last_page_len_buffer
        if use_cuda_graph:
            self._qo_indptr_buf = torch.arange(len(paged_kv_indptr_buffer))

    def begin_forward(
        self,
        indptr: Tensor,
        indices: Tensor,
        last_page_len: Tensor,
        num_qo_heads: int,
        num_kv_heads: int,
        head_dim: int,
        page_size: int,
        *,
        q_data_type: DataType = DEFAULT_TYPE,
        kv_data_type: DataType | None = None,
        data_type: DataType | None = None,
        **options: Any,
    ) -> None:
        _refuse_others(options)
        self._plan_types(q_data_type, kv_data_type or data_type)
        self._heads = (num_qo_heads, num_kv_heads, head_dim)
        self._plan(torch.arange(len(indptr)), indptr, indices, last_page_len, page_size)

    def forward(self, q: Tensor, paged_kv_cache: tuple[Tensor, Tensor], **scoring: Any) -> Any:
        return self._run(q, paged_kv_cache, **scoring)


@stands_in("flashinfer.fast_decode_plan")
def fast_decode_plan(
    wrapper: BatchDecodeWithPagedKVCacheWrapper,
    indptr: Tensor,
    indices: Tensor,
    last_page_len: Tensor,
    num_qo_heads: int,
    num_kv_heads: int,
    head_dim: int,
    page_size: int,
    *,
    global_override_indptr_cpu: Tensor | None = None,
    # FlashInfer keeps the types of the wrapper's last whole plan, whatever these say.
    q_data_type: DataType | None = None,
    kv_data_type: DataType | None = None,
    data_type: DataType | None = None,
    **options: Any,
) -> None:
    """Plan a graph's batch, and copy nothing: the caller has written to the wrapper's buffers."""
    _refuse_others(options)
    refuse_if(not wrapper.is_cuda_graph_enabled, "FlashInfer's quick plan without a graph")
    wrapper._heads = (num_qo_heads, num_kv_heads, head_dim)
    if global_override_indptr_cpu is not None:
        indptr = global_override_indptr_cpu
    key_counts = key_counts_of(indptr, last_page_len, page_size)
    wrapper._schedule(torch.arange(len(indptr)), indptr, key_counts)


@stands_in("flashinfer.merge_state")
def merge_state(v_a: Tensor, s_a: Tensor, v_b: Tensor, s_b: Tensor) -> tuple[Tensor, Tensor]:
    out, log_sums = attending.merge(v_a, s_a / TO_BASE_2, v_b, s_b / TO_BASE_2)
    return out, log_sums * TO_BASE_2
