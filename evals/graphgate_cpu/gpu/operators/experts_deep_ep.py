"""DeepEP, which sends each token to the ranks of its experts, and brings their outputs back."""

import functools
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu import table
from graphgate_cpu.gpu.operators import experts_exchange as exchange
from graphgate_cpu.gpu.placement import mark
from graphgate_cpu.kernels import local_sum

_NAME = "deep_ep.Buffer"
_DONE = SimpleNamespace(current_stream_wait=lambda: None)  # an event
_TUNING = SimpleNamespace(
    get_nvl_buffer_size_hint=lambda hidden_bytes, num_ranks: 0,
    get_rdma_buffer_size_hint=lambda hidden_bytes, num_ranks: 0,
)
_operator = functools.partial(table.as_operator, _NAME)


@dataclass(frozen=True)
class _Route:
    """The handle of a normal dispatch. Tokens are numbered over all ranks, in their order."""

    is_received: Tensor  # for each token
    sent: slice  # this rank's tokens


def _arriving(result: Tensor, waits_for_hook: bool) -> tuple[Tensor, Any]:
    """Return a result and its hook. If there is one, the result is zeros until that is called."""
    if not waits_for_hook:
        return mark(result), None
    late = mark(torch.zeros_like(result))
    return late, functools.partial(late.copy_, result)


@table.stands_in(_NAME)
class Buffer:
    """The ranks of one machine, in the normal mode and in that of low latency.

    Events and tuning only decide when a GPU does the work, so they are taken and left unused.
    """

    num_sms = 20

    def __init__(
        self,
        group: Any,
        num_nvl_bytes: int = 0,
        num_rdma_bytes: int = 0,
        low_latency_mode: bool = False,
        num_qps_per_rank: int = 24,
        allow_mnnvl: bool = False,
    ) -> None:
        self._ranks = local_sum.ranks_of(group)
        self.group_size = self._ranks.size
        self.low_latency_mode = low_latency_mode

    @staticmethod
    def capture() -> Any:
        return _DONE

    @staticmethod
    def get_dispatch_config(num_ranks: int) -> Any:
        return _TUNING

    get_combine_config = get_dispatch_config

    @staticmethod
    def get_low_latency_rdma_size_hint(*_sizes: int) -> int:
        return 0

    def clean_low_latency_buffer(self, *_sizes: int) -> None:
        """Do nothing, as the two modes share no memory here."""

    @_operator
    def get_dispatch_layout(
        self,
        topk_idx: Tensor,
        num_experts: int,
        previous_event: Any = None,
        async_finish: bool = False,
        allocate_on_comm_stream: bool = False,
    ) -> tuple[Any, ...]:
        """Count this rank's tokens for each rank and each expert, and say which go where."""
        is_for_expert = (topk_idx[..., None] == torch.arange(num_experts)).any(1)
        is_for_rank = is_for_expert.unflatten(1, (self.group_size, -1)).any(2)
        return is_for_rank.sum(0).int(), None, is_for_expert.sum(0).int(), is_for_rank, _DONE

    @_operator
    def dispatch(
        self,
        x: Tensor | tuple[Tensor, Tensor],
        *,
        topk_idx: Tensor,
        topk_weights: Tensor,
        num_tokens_per_rank: Tensor,
        num_tokens_per_rdma_rank: None,
        is_token_in_rank: Tensor,
        num_tokens_per_expert: Tensor,
        expert_alignment: int = 1,
        config: Any = None,
        previous_event: Any = None,
        async_finish: bool = False,
        allocate_on_comm_stream: bool = False,
    ) -> tuple[Any, ...]:
        """Send each token once to each rank that it needs, where experts are numbered from 0."""
        ranks = self._ranks
        is_received = exchange.rows_of_all(ranks, is_token_in_rank)[:, ranks.rank]
        counts = ranks.sum(num_tokens_per_expert).view(ranks.size, -1)[ranks.rank]
        experts = exchange.received(ranks, topk_idx, is_received) - ranks.rank * len(counts)
        is_remote = (experts < 0) | (experts >= len(counts))
        weights = exchange.received(ranks, topk_weights, is_received)
        rows: Any
        if isinstance(x, Tensor):
            rows = exchange.received(ranks, x, is_received)
        else:
            rows = (
                exchange.received(ranks, x[0], is_received),
                exchange.received(ranks, x[1], is_received),
            )
        return (
            mark(rows),
            mark(experts.masked_fill(is_remote, -1)),
            mark(weights.masked_fill(is_remote, 0)),
            (counts + -counts % expert_alignment).tolist(),
            _Route(is_received, exchange.sent(ranks, len(topk_idx))),
            _DONE,
        )

    @_operator
    def combine(
        self,
        x: Tensor,
        handle: _Route,
        *,
        config: Any = None,
        previous_event: Any = None,
        async_finish: bool = False,
        allocate_on_comm_stream: bool = False,
    ) -> tuple[Any, ...]:
        """Add up, with no weights, what each rank has made of this rank's tokens."""
        total = x.new_zeros(len(handle.is_received), x.shape[1])
        total[handle.is_received] = x
        return self._ranks.sum(total)[handle.sent].clone(), None, _DONE

    @_operator
    def low_latency_dispatch(
        self,
        x: Tensor,
        topk_idx: Tensor,
        num_max_dispatch_tokens_per_rank: int,
        num_experts: int,
        *,
        use_fp8: bool = True,
        round_scale: bool = False,
        use_ue8m0: bool = False,
        async_finish: bool = False,
        return_recv_hook: bool = False,
    ) -> tuple[Any, ...]:
        """Send each token to each of its experts. Their rows come as [expert, row, cell]."""
        if len(x) > num_max_dispatch_tokens_per_rank:
            raise RuntimeError(f"{len(x)} tokens are more than DeepEP's buffer holds")
        shape = (num_experts // self.group_size, num_max_dispatch_tokens_per_rank * self.group_size)
        rows: Any = x.new_empty(*shape, x.shape[1])
        counts = torch.empty(shape[0], dtype=torch.int32)
        tokens = torch.empty(shape, dtype=torch.long)
        exchange.send_to_experts(self._ranks, x, topk_idx, rows, counts, tokens)
        if use_fp8:
            rows = exchange.quantised(rows, counts, round_scale, use_ue8m0)
        arrived, hook = _arriving(counts, return_recv_hook)
        return mark(rows), arrived, (counts, tokens), _DONE, hook

    @_operator
    def low_latency_combine(
        self,
        x: Tensor,
        topk_idx: Tensor,
        topk_weights: Tensor,
        handle: tuple[Tensor, Tensor],
        *,
        async_finish: bool = False,
        return_recv_hook: bool = False,
    ) -> tuple[Any, ...]:
        """Add up, with the router's weights, what the experts have made of this rank's tokens."""
        out = x.new_empty(len(topk_idx), x.shape[2])
        exchange.bring_back(self._ranks, out, x, (topk_idx, topk_weights), handle)
        arrived, hook = _arriving(out, return_recv_hook)
        return arrived, _DONE, hook
