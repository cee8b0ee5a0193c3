"""Plain PyTorch in the place of the kernels of `csgmv`, SGLang's default backend for LoRA.

Which rows make a chunk, which adapter it has, and how many chunks are launched, is still worked
out by SGLang. Like the kernels, these leave alone every row that no launched chunk covers.
"""

from collections.abc import Iterator

from torch import Tensor

from graphgate_cpu.kernels.recorder import kept_whole

Grid = tuple[int, ...]


@kept_whole
def shrink(
    grid: Grid,
    *,
    x: Tensor,
    weights: Tensor,
    output: Tensor,
    seg_indptr: Tensor,
    weight_indices: Tensor,
    lora_ranks: Tensor,
    permutation: Tensor,
    num_segs: int,
    N: int,
    K: int,
    NUM_SLICES: int,
    BLOCK_M: int,
    BLOCK_N: int,
    BLOCK_K: int,
) -> None:
    """Take each row down to its adapter's rank, once for each slice of a fused layer."""
    ranks = lora_ranks.tolist()
    count = min(num_segs, grid[-1])
    for slot, rows in _rows_by_slot(seg_indptr, weight_indices, permutation, count, BLOCK_M):
        width = min(N, ranks[slot] * NUM_SLICES, grid[0] * BLOCK_N)
        if width:
            output[rows, :width] = x[rows, :K] @ weights[slot, :width, :K].T


@kept_whole
def expand(
    grid: Grid,
    *,
    x: Tensor,
    weights: Tensor,
    output: Tensor,
    output_stride_0: int,
    output_stride_1: int,
    seg_indptr: Tensor,
    weight_indices: Tensor,
    lora_ranks: Tensor,
    permutation: Tensor,
    num_segs: int,
    scalings: Tensor,
    slice_offsets: Tensor,
    NUM_SLICES: int,
    OUTPUT_DIM: int,
    MAX_RANK: int,
    BLOCK_M: int,
    BLOCK_N: int,
    BLOCK_K: int,
    SLICE_OFFSETS: tuple[int, ...],
) -> None:
    """Take each slice of each row up again, and add it to its columns of the output."""
    ranks = lora_ranks.tolist()
    offsets = SLICE_OFFSETS or slice_offsets.tolist()
    count = min(num_segs, grid[-1])
    for slot, rows in _rows_by_slot(seg_indptr, weight_indices, permutation, count, BLOCK_M):
        rank = min(MAX_RANK, ranks[slot])
        if not rank:
            continue
        for part in range(NUM_SLICES):
            columns = slice(offsets[part], offsets[part + 1])
            shrunk = x[rows, part * rank : (part + 1) * rank]
            output[rows, columns] += scalings[slot] * (shrunk @ weights[slot, columns, :rank].T)


def _rows_by_slot(
    starts: Tensor, slots: Tensor, permutation: Tensor, count: int, most_rows: int
) -> Iterator[tuple[int, Tensor]]:
    """Yield each adapter's slot, with the rows that it has among the first `count` chunks."""
    edges = starts.tolist()
    places: dict[int, list[int]] = {}
    for chunk, slot in enumerate(slots[:count].tolist()):
        end = min(edges[chunk + 1], edges[chunk] + most_rows)
        places.setdefault(slot, []).extend(range(edges[chunk], end))
    for slot, of_slot in places.items():
        if of_slot:
            yield slot, permutation[of_slot].long()
