"""Where Marlin's kernels look for each weight, scale, zero and bias.

SGLang's Python lays out all but the weights, so a fault there shows only if these are the real
places. A code is a weight's stored bits. Matrices are [input, output].
"""

import torch
from torch import Tensor

# A tile has 16 inputs and 64 outputs. Its inputs split as (half, pair, member), and its outputs
# as (quarter, half, lane).
_TILE = (2, 4, 2, -1, 4, 2, 8)
# In memory, each of 32 threads has its codes together. The axes, with the row of tiles first:
_BY_THREAD = (0, 4, 7, 2, 5, 6, 1, 3)


def codes_of(words: Tensor, bits: int) -> Tensor:
    """Unpack 32-bit words along their last axis, with the lowest bits first."""
    octets = words.contiguous().view(torch.uint8)
    if bits == 8:
        return octets
    return torch.stack([octets & 15, octets >> 4], -1).flatten(-2)


def words_of(codes: Tensor, bits: int) -> Tensor:
    """Pack codes into 32-bit words along their last axis, with the lowest bits first."""
    octets = codes.to(torch.uint8)
    if bits == 4:
        octets = octets[..., ::2] | octets[..., 1::2] << 4
    return octets.contiguous().view(torch.int32)


def _transposed(values: Tensor, rows: int, columns: int, run: int = 1) -> Tensor:
    """Read the last axis as small matrices of runs of values, and transpose each."""
    matrices = values.unflatten(-1, (-1, rows, columns, run))
    return matrices.transpose(-3, -2).flatten(-4)


def interleaved(codes: Tensor, bits: int) -> Tensor:
    """Put the even codes of each word before its odd ones, as Marlin and AWQ both do."""
    return _transposed(codes, 16 // bits, 2)


def deinterleaved(codes: Tensor, bits: int) -> Tensor:
    return _transposed(codes, 2, 16 // bits)


def tiled(codes: Tensor, bits: int) -> Tensor:
    """Return a matrix of codes as Marlin's words, with a row for each 16 inputs."""
    tiles = codes.reshape(len(codes) // 16, *_TILE)
    return words_of(interleaved(tiles.permute(_BY_THREAD).flatten(1), bits), bits)


def untiled(words: Tensor, bits: int) -> Tensor:
    """Return the matrix of codes that Marlin's words hold."""
    sizes = (len(words), *_TILE)
    by_thread = deinterleaved(codes_of(words, bits), bits)
    by_thread = by_thread.reshape([sizes[axis] for axis in _BY_THREAD])
    tiles = by_thread.movedim(tuple(range(len(sizes))), _BY_THREAD)
    return tiles.reshape(16 * len(words), -1)


def of_groups(values: Tensor) -> Tensor:
    """Put in the order of the outputs what is applied to each group of inputs."""
    return _transposed(values, 8, 8)


def of_outputs(values: Tensor) -> Tensor:
    """Put in the order of the outputs what is applied once to a sum: a lone scale, or a bias."""
    return _transposed(values, 4, 4, run=2)


def zeros_of(words: Tensor, bits: int) -> Tensor:
    """Return the code that stands for zero, for each group and output."""
    return of_groups(deinterleaved(codes_of(words, bits), bits))


def scale_codes_of(scales: Tensor) -> Tensor:
    """Return the bytes of 8-bit scales, for each group and output."""
    return of_groups(deinterleaved(scales.view(torch.uint8), 8))
