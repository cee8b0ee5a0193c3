"""Shortcuts for the two kernels of `csgmv`, SGLang's default backend for LoRA.

Which rows make a chunk, which adapter it has, and how many chunks are launched, is still worked
out by SGLang. Like the kernels, these leave alone every row that no launched chunk covers.
"""

from collections.abc import Iterator

from torch import Tensor

from graphgate_cpu.interpreter.shortcut_table import Launch, shortcut, strided


@shortcut("_chunked_lora_shrink_kernel", "3fa7676690c8", "7047a8e5fa0b")
def shrink(launch: Launch) -> bool:
    """Take each row down to its adapter's rank, once for each slice of a fused layer."""
    for slot, rank, rows in _by_adapter(launch, launch.grid[1]):
        count = int(rows.max()) + 1
        width = min(launch.N, rank * launch.NUM_SLICES, launch.grid[0] * launch.BLOCK_N)
        inputs = strided(launch.x, (count, launch.K), (launch.K, 1))
        start = slot * launch.N * launch.K
        weight = strided(launch.weights, (width, launch.K), (launch.K, 1), start)
        strided(launch.output, (count, width), (launch.N, 1))[rows] = inputs[rows] @ weight.T
    return True


@shortcut("_chunked_lora_expand_kernel", "e4238844f0e0", "2efb2c87ba32")
def expand(launch: Launch) -> bool:
    """Take each slice of each row up again, and add it to its columns of the output."""
    most = launch.MAX_RANK
    slices = _launched_columns(launch)
    chunks = launch.grid[1] if launch.SLICE_OFFSETS else launch.grid[2]
    for slot, full_rank, rows in _by_adapter(launch, chunks):
        count = int(rows.max()) + 1
        rank = min(most, full_rank)
        shape = (launch.OUTPUT_DIM, rank)
        weight = strided(launch.weights, shape, (most, 1), slot * launch.OUTPUT_DIM * most)
        strides = (launch.output_stride_0, launch.output_stride_1)
        for part, columns in enumerate(slices):
            shrunk = strided(launch.x, (count, rank), (launch.NUM_SLICES * most, 1), part * rank)
            added = launch.scalings[slot] * (shrunk[rows] @ weight[columns].T)
            strided(launch.output, (count, columns.stop), strides)[rows, columns] += added
    return True


def _launched_columns(launch: Launch) -> list[slice]:
    """Return each slice's columns, as far as the grid covers them.

    With offsets from the host, the slices share the grid's first axis. Otherwise each has it all.
    """
    offsets = launch.SLICE_OFFSETS or launch.slice_offsets.tolist()
    count = launch.NUM_SLICES if launch.SLICE_OFFSETS else launch.grid[1]
    tiles = launch.grid[0]
    slices = []
    for part in range(count):
        start = offsets[part]
        width = min(offsets[part + 1] - start, tiles * launch.BLOCK_N)
        slices.append(slice(start, start + width))
        if launch.SLICE_OFFSETS:
            tiles -= -(-width // launch.BLOCK_N)
    return slices


def _by_adapter(launch: Launch, chunks: int) -> Iterator[tuple[int, int, Tensor]]:
    """Yield each adapter's slot and rank, with the rows that it has among the launched chunks."""
    edges = launch.seg_indptr.tolist()
    ranks = launch.lora_ranks.tolist()
    places: dict[int, list[int]] = {}
    for chunk, slot in enumerate(launch.weight_indices[: min(launch.num_segs, chunks)].tolist()):
        end = min(edges[chunk + 1], edges[chunk] + launch.BLOCK_M)
        places.setdefault(slot, []).extend(range(edges[chunk], end))
    for slot, of_slot in places.items():
        if of_slot and ranks[slot]:
            yield slot, ranks[slot], launch.permutation[of_slot].long()
