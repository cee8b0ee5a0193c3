"""What FlashInfer's wrappers for attention have in common.

A wrapper plans a batch on the host, keeps the batch's indices in buffers on the GPU, and runs each
layer on both. SGLang's own quick plans write to its private fields, so these keep their names.
"""

import itertools
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from graphgate_cpu.gpu import attending, placement, table
from graphgate_cpu.gpu.attending import NO_LIMIT, Operands, Result, Scoring
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole

DataType: TypeAlias = torch.dtype | str  # a plan takes a type, or its name in torch
DEFAULT_TYPE = "float16"


class Schedule:
    """The plan that the host makes for a batch. A graph reads the latest one at each replay."""

    def __init__(self) -> None:
        self.query_starts: list[int] = []
        self.page_starts: list[int] = []
        self.key_counts: list[int] = []
        self.has_window = False  # the kernel is compiled with or without one

    def plan(self, *arguments: Any) -> None:
        """Take the arguments of the compiled `plan`. The first three are workspaces."""
        query_starts, page_starts, key_counts = arguments[3:6]
        self.query_starts = query_starts.tolist()
        self.page_starts = page_starts.tolist()
        self.key_counts = key_counts.tolist()


class Wrapper:
    """The base of every wrapper's stand-in."""

    _cached_q_data_type: DataType | None = None
    _cached_kv_data_type: DataType | None = None

    def __init__(self, workspace: Tensor, use_cuda_graph: bool, backend: str) -> None:
        table.note_call(f"flashinfer.{type(self).__name__}")
        self.device = workspace.device
        self.is_cuda_graph_enabled = use_cuda_graph
        self._backend = backend
        self._cached_module = Schedule()
        self._float_workspace_buffer = workspace
        self._int_workspace_buffer = None
        self._pin_memory_int_workspace_buffer = None

    def __init_subclass__(cls) -> None:
        """Make each public method an operator, which refuses the calls that it does not take."""
        for name, method in list(vars(cls).items()):
            if not name.startswith("_"):
                setattr(cls, name, table.as_operator(f"flashinfer.{cls.__name__}", method))

    def _schedule(self, query_starts: Tensor, page_starts: Tensor, key_counts: Tensor) -> None:
        self._cached_module.plan(None, None, None, query_starts, page_starts, key_counts)

    def _plan_types(self, of_queries: DataType, of_keys: DataType | None) -> None:
        """Note the types that the kernel is compiled for. By default, keys have the queries'."""
        self._cached_q_data_type = _as_dtype(of_queries)
        self._cached_kv_data_type = _as_dtype(of_keys or of_queries)

    def _check_types(self, queries: Tensor, keys: Tensor) -> None:
        """Raise an error, as FlashInfer does, if a run has other types than its plan."""
        planned = (self._cached_q_data_type, self._cached_kv_data_type)
        given = (queries.dtype, keys.dtype)
        if given != planned:
            raise ValueError(f"FlashInfer was planned for the types {planned}, and got {given}")

    def _held(self, buffer: Any, given: Tensor) -> Any:
        """Return the tensor that the kernel is to read. Under a graph, it is always one buffer."""
        if self.is_cuda_graph_enabled:
            buffer[: len(given)].copy_(given)
            return buffer
        if placement.is_on_gpu(given):
            return given
        return given.clone()


class _Batch(NamedTuple):
    """The buffers that a kernel reads."""

    query_starts: Tensor
    page_starts: Tensor
    pages: Tensor
    last_page_lengths: Tensor
    mask_bits: Tensor | None
    mask_starts: Any  # in bytes


class HeadsWrapper(Wrapper):
    """The base of the wrappers for keys and values that are stored by head."""

    _qo_indptr_buf: Any = None
    _paged_kv_indptr_buf: Any = None
    _paged_kv_indices_buf: Any = None
    _paged_kv_last_page_len_buf: Any = None
    _custom_mask_buf: Any = None
    _mask_indptr_buf: Any = None
    _window_left = NO_LIMIT
    _heads: tuple[int, ...] = ()  # as planned: those of queries, those of keys, and their size

    def _plan(
        self,
        query_starts: Tensor,
        page_starts: Tensor,
        pages: Tensor,
        last_page_lengths: Tensor,
        page_size: int,
        window_left: int = NO_LIMIT,
    ) -> None:
        self._qo_indptr_buf = self._held(self._qo_indptr_buf, query_starts)
        self._paged_kv_indptr_buf = self._held(self._paged_kv_indptr_buf, page_starts)
        self._paged_kv_indices_buf = self._held(self._paged_kv_indices_buf, pages)
        lengths = self._held(self._paged_kv_last_page_len_buf, last_page_lengths)
        self._paged_kv_last_page_len_buf = lengths
        self._window_left = window_left
        self._cached_module.has_window = window_left >= 0
        self._schedule(query_starts, page_starts, key_counts_of(page_starts, lengths, page_size))

    def _hold_mask(self, mask: Tensor | None) -> None:
        """Pack the planned batch's mask into bits, each request's from a new byte."""
        if mask is None:
            if not self.is_cuda_graph_enabled:
                self._custom_mask_buf = None
            return
        schedule = self._cached_module
        sizes = np.diff(schedule.query_starts) * schedule.key_counts
        parts = []
        for part in mask.flatten()[: sizes.sum()].split(sizes.tolist()):
            parts.append(torch.from_numpy(np.packbits(part.numpy(), bitorder="little")))
        starts = torch.tensor([0, *itertools.accumulate(len(part) for part in parts)])
        self._custom_mask_buf = self._held(self._custom_mask_buf, torch.cat(parts))
        self._mask_indptr_buf = self._held(self._mask_indptr_buf, starts)

    def _run(
        self,
        q: Tensor,
        paged_kv_cache: tuple[Tensor, Tensor],
        sm_scale: float,
        causal: bool = False,
        k_scale: float | None = None,
        v_scale: float | None = None,
        window_left: int = NO_LIMIT,
        logits_soft_cap: float | None = None,
        return_lse: bool = False,
    ) -> Any:
        refuse_if(logits_soft_cap, "a soft cap that FlashInfer's plan was not told of")
        self._window_left = window_left
        keys, values = paged_kv_cache
        if keys.ndim == 3:  # pages of one token
            keys = keys[:, None]
            values = values[:, None]
        heads = (q.shape[1], keys.shape[2], q.shape[2])
        if heads != self._heads:
            raise ValueError(f"FlashInfer was planned for heads of {self._heads}, and got {heads}")
        self._check_types(q, keys)
        operands = Operands(q, keys, values)
        batch = _Batch(
            self._qo_indptr_buf,
            self._paged_kv_indptr_buf,
            self._paged_kv_indices_buf,
            self._paged_kv_last_page_len_buf,
            self._custom_mask_buf,
            self._mask_indptr_buf,
        )
        causal = causal and batch.mask_bits is None  # a mask takes its place
        scale = sm_scale * (k_scale or 1.0)
        scoring = Scoring(scale, causal, window_left, value_scale=v_scale or 1.0)
        result = attending.new_result(operands, None, with_log_sums=return_lse)
        _attend(result, operands, scoring, batch, self._cached_module)
        return attending.in_base_2(result)


def _as_dtype(data_type: DataType) -> Any:
    """Return the type that a plan names."""
    if isinstance(data_type, str):
        return getattr(torch, data_type)
    return data_type


def key_counts_of(page_starts: Tensor, last_page_lengths: Tensor, page_size: int) -> Tensor:
    """Return how many keys each request has."""
    pages = page_starts.diff()
    return torch.where(pages > 0, (pages - 1) * page_size + last_page_lengths, 0)


@kept_whole
def _attend(
    result: Result, operands: Operands, scoring: Scoring, batch: _Batch, schedule: Schedule
) -> None:
    page_size = operands.keys.shape[1]
    key_counts = key_counts_of(batch.page_starts, batch.last_page_lengths, page_size).tolist()
    if key_counts != schedule.key_counts:
        raise ValueError(
            f"FlashInfer was planned for requests of {schedule.key_counts} keys, but they have "
            f"{key_counts}, so a GPU would split them wrongly"
        )
    hides_keys = 0 <= scoring.left < max(key_counts) - 1
    refuse_if(hides_keys and not schedule.has_window, "a window that FlashInfer's plan lacks")
    for request, (start, end) in enumerate(itertools.pairwise(batch.query_starts.tolist())):
        count = key_counts[request]
        key_rows = attending.in_pages(batch.pages[batch.page_starts[request] :], page_size, count)
        mask = None
        if batch.mask_bits is not None:
            packed = batch.mask_bits[batch.mask_starts[request] :].numpy()
            bits = np.unpackbits(packed, count=(end - start) * count, bitorder="little")
            mask = torch.from_numpy(bits).bool().view(end - start, count)
        attending.attend(result, operands, scoring, slice(start, end), key_rows, mask)
