"""Plain PyTorch in the place of the slow kernels of `triton_v2`, SGLang's LoRA for experts too.

A pair is a token with one of its experts, and a bucket is an adapter's slot with an expert.
SGLang's own routes say which pair is in which bucket, and its own plans say where each result goes.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import silu

from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole

_NO_BUCKET = -1


class Route(NamedTuple):
    """Pairs in blocks, of which each has one bucket. A graph can tell the tensors in a tuple."""

    pairs: Tensor  # padded with the count of pairs
    buckets: Tensor  # by block
    padded_count: Tensor
    block_size: int
    pair_count: int
    pairs_per_token: int = 1
    buckets_per_slot: int = 1

    @staticmethod
    def of(view: Any) -> "Route":
        """Return the route of one of SGLang's `RouteView`s. A raw one has a block for each pair."""
        sizes = (view.num_rows, view.width, view.groups_per_slot)
        if view.maybe_sorted_pair_ids is not None:
            tensors = (view.sorted_pair_ids, view.block_bucket_ids, view.num_pairs_post_padded)
            return Route(*tensors, view.block_size, *sizes)
        slots = view.token_slots[:, None]
        experts = torch.zeros_like(slots) if view.group_ids is None else view.group_ids
        buckets = slots * view.groups_per_slot + experts * (view.groups_per_slot > 1)
        buckets = torch.where((slots >= 0) & (experts >= 0), buckets, _NO_BUCKET).flatten()
        return Route(torch.arange(len(buckets)), buckets, torch.full([1], len(buckets)), 1, *sizes)

    def by_bucket(self) -> Iterator[tuple[int, Tensor]]:
        """Yield each bucket with its pairs. Those without an adapter are in `_NO_BUCKET`."""
        blocks = -(-int(self.padded_count[0]) // self.block_size)
        buckets = self.buckets[:blocks].repeat_interleave(self.block_size)
        pairs = self.pairs[: len(buckets)].long()
        for bucket in buckets.unique().tolist():
            yield bucket, pairs[(buckets == bucket) & (pairs < self.pair_count)]


def _routed(stand_in: Callable[..., None]) -> Callable[..., None]:
    """Give a stand-in a `Route` for SGLang's view of one, and make a graph keep it whole."""
    launch = kept_whole(stand_in)

    @functools.wraps(stand_in)
    def call(*args: Any, **kwargs: Any) -> None:
        _refuse_unusual(kwargs)
        plain = {name: _as_route(value) for name, value in kwargs.items()}
        launch(*map(_as_route, args), **plain)

    return call


def _as_route(value: Any) -> Any:
    if type(value).__name__ == "RouteView":
        return Route.of(value)
    return value


def _refuse_unusual(options: dict[str, Any]) -> None:
    """Raise NoStandInError for the options that only the real kernels have."""
    refuse_if(options["config"].get("SPLIT_MODE") == "planes", "sums that are left in parts")
    refuse_if(options.get("windowed") or options.get("place_rows"), "placed rows")
    refuse_if(options.get("bridge_slices") or options.get("interleaved"), "this layout")
    refuse_if(options.get("act_quant") is not None, "quantised activations")
    refuse_if(options.get("activation", "silu") != "silu", "this activation")
    refuse_if(not options.get("gate_first", True), "gates that come last")


@_routed
def shrink(
    input: Tensor,
    weight: Tensor,
    output: Tensor,
    routing: Route,
    *,
    config: Any,
    pair_input: bool = False,
    pair_to_row: Tensor | None = None,
    lora_ranks: Tensor | None = None,
    stack: int = 1,
    partial: Tensor | None = None,
    counters: Tensor | None = None,
    windowed: bool = False,
    place_rows: bool = False,
) -> None:
    """Take each pair's row down to its adapter's rank."""
    for bucket, pairs in routing.by_bucket():
        if bucket == _NO_BUCKET:
            continue
        rows = pairs // routing.pairs_per_token
        if pair_to_row is not None:
            rows = pair_to_row[pairs].long()
        elif pair_input:
            rows = pairs
        width = weight.shape[1]
        if lora_ranks is not None:
            width = stack * int(lora_ranks[bucket // routing.buckets_per_slot])
        output[pairs, :width] = input[rows] @ weight[bucket, :width].T


@_routed
def expand(
    bridge: Tensor,
    weight: Tensor,
    destination: Tensor,
    routing: Route,
    *,
    geometry: Any,
    config: Any,
    add_inplace: bool,
    zero_sentinel: bool,
    pair_bridge: bool = True,
    lora_ranks: Tensor | None = None,
    scalings: Tensor | None = None,
    planes: int = 1,
    slot_planes: bool = False,
    bridge_slices: int = 0,
) -> None:
    """Take each slice of each pair's row up again, into its columns of the destination."""
    edges = geometry.slice_offsets.tolist()
    for bucket, pairs in routing.by_bucket():
        slot = bucket // routing.buckets_per_slot
        rank = weight.shape[2]
        if lora_ranks is not None:
            rank = int(lora_ranks[slot])
        rows = pairs if pair_bridge else pairs // routing.pairs_per_token
        for part, start in enumerate(geometry.out_offsets.tolist()):
            columns = slice(start, start + edges[part + 1] - edges[part])
            if bucket == _NO_BUCKET:
                if zero_sentinel:
                    destination[pairs, columns] = 0
                continue
            factor = weight[bucket, edges[part] : edges[part + 1], :rank]
            shrunk = bridge[slot] if slot_planes else bridge
            change = shrunk[rows, part * rank : (part + 1) * rank] @ factor.T
            if scalings is not None:
                change *= scalings[slot]
            if add_inplace:
                change += destination[pairs, columns]
            destination[pairs, columns] = change


@_routed
def expand_and_activate(
    *,
    activation: str,
    base_gateup: Tensor,
    act_rows: Tensor,
    act_pairs: Tensor | None,
    pair_to_row: Tensor,
    routing: Route,
    num_local_experts: int,
    gate_first: bool,
    interleaved: bool,
    config: Any,
    bridge_gateup: Tensor,
    b_gate_up: Tensor,
    bridge_top_k: int = 1,
    act_quant: None = None,
) -> None:
    """Add each pair's adapter to its expert's gate and up projections, and multiply those."""
    for bucket, routed in routing.by_bucket():
        pairs = routed[pair_to_row[routed] >= 0]
        rows = pair_to_row[pairs].long()
        gate, up = base_gateup[rows].chunk(2, dim=1)
        if bucket != _NO_BUCKET:
            shrunk_gate, shrunk_up = bridge_gateup[pairs // bridge_top_k].chunk(2, dim=1)
            gate_factor, up_factor = b_gate_up[bucket].chunk(2)
            gate = gate + shrunk_gate @ gate_factor.T
            up = up + shrunk_up @ up_factor.T
        act_rows[rows] = silu(gate) * up
        if act_pairs is not None:
            act_pairs.flatten(0, 1)[pairs] = act_rows[rows]


@_routed
def expand_into_rows(
    *,
    down_rows: Tensor,
    pair_to_row: Tensor,
    bridge: Tensor,
    b_down: Tensor,
    routing: Route,
    config: Any,
) -> None:
    """Add each pair's adapter to its expert's down projection."""
    for bucket, pairs in routing.by_bucket():
        if bucket != _NO_BUCKET:
            down_rows[pair_to_row[pairs].long()] += bridge[pairs] @ b_down[bucket].T


def embed(
    input_ids: Tensor,
    weights: Tensor,
    token_lora_mapping: Tensor,
    lora_ranks: Tensor,
    vocab_size: int,
    extra_embeddings: None = None,
) -> Tensor:
    """Look each token up in its adapter's first factor. A token without an adapter gets zeros."""
    refuse_if(extra_embeddings is not None, "an adapter's own tokens")
    slots = token_lora_mapping[: len(input_ids)].long()
    ranks = lora_ranks[slots] * (slots >= 0)
    is_live = torch.arange(weights.shape[1]) < ranks[:, None]
    return torch.where(is_live, weights[slots, :, input_ids.clamp(0, vocab_size - 1)], 0)
