"""FlashInfer's wrapper for attention to a paged latent cache."""

import itertools
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu import attending
from graphgate_cpu.gpu.attending import Operands, Result, Scoring
from graphgate_cpu.gpu.flashinfer_plans import Schedule, Wrapper
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels.recorder import kept_whole


@stands_in("flashinfer.BatchMLAPagedAttentionWrapper")
class BatchMLAPagedAttentionWrapper(Wrapper):
    """Its kernel takes every length and start from the host's plan, and reads only the pages."""

    def __init__(
        self,
        float_workspace_buffer: Tensor,
        use_cuda_graph: bool = False,
        qo_indptr: Tensor | None = None,
        kv_indptr: Tensor | None = None,
        kv_indices: Any = None,
        kv_len_arr: Tensor | None = None,
        backend: str = "auto",
    ) -> None:
        super().__init__(float_workspace_buffer, use_cuda_graph, backend)
        self._qo_indptr_buf = qo_indptr
        self._kv_indptr_buf = kv_indptr
        self._kv_indices_buf = kv_indices
        self._kv_len_arr_buf = kv_len_arr

    def plan(
        self,
        qo_indptr: Tensor,
        kv_indptr: Tensor,
        kv_indices: Tensor,
        kv_len_arr: Tensor,
        num_heads: int,
        head_dim_ckv: int,
        head_dim_kpe: int,
        page_size: int,
        causal: bool,
        sm_scale: float,
        q_data_type: torch.dtype,
        kv_data_type: torch.dtype,
    ) -> None:
        self._qo_indptr_buf = self._held(self._qo_indptr_buf, qo_indptr)
        self._kv_indptr_buf = self._held(self._kv_indptr_buf, kv_indptr)
        self._kv_indices_buf = self._held(self._kv_indices_buf, kv_indices)
        self._kv_len_arr_buf = self._held(self._kv_len_arr_buf, kv_len_arr)
        self._plan_types(q_data_type, kv_data_type)
        self._causal = causal
        self._page_size = page_size
        self._sm_scale = sm_scale
        self._schedule(qo_indptr, kv_indptr, kv_len_arr)

    def run(
        self,
        q_nope: Tensor,
        q_pe: Tensor,
        ckv_cache: Tensor,
        kpe_cache: Tensor,
        out: Tensor | None = None,
        *,
        return_lse: bool = False,
    ) -> Any:
        self._check_types(q_nope, ckv_cache)
        self._check_types(q_pe, kpe_cache)
        operands = Operands(q_pe, kpe_cache[:, :, None], ckv_cache[:, :, None], q_nope)
        scoring = Scoring(self._sm_scale, self._causal)
        result = attending.new_result(operands, out, with_log_sums=return_lse)
        pages = self._kv_indices_buf
        _attend(result, operands, scoring, pages, self._page_size, self._cached_module)
        return attending.in_base_2(result)


@kept_whole
def _attend(
    result: Result,
    operands: Operands,
    scoring: Scoring,
    pages: Tensor,
    page_size: int,
    schedule: Schedule,
) -> None:
    for request, (start, end) in enumerate(itertools.pairwise(schedule.query_starts)):
        its_pages = pages[schedule.page_starts[request] :]
        key_rows = attending.in_pages(its_pages, page_size, schedule.key_counts[request])
        attending.attend(result, operands, scoring, slice(start, end), key_rows)
