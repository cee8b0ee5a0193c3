"""Stands in for the kernels that turn a seed and a place into random bits."""

import numpy as np
import torch
from torch import Tensor

from graphgate_cpu.kernels.recorder import kept_whole

_ROUNDS = 10
_WORD = 0xFFFFFFFF
_MULTIPLIERS = np.array([[0xCD9E8D57], [0xD2511F53]], np.uint64)
_KEY_STEPS = np.array([[0x9E3779B9], [0xBB67AE85]], np.uint64)


def philox(key: int, c0: Tensor, c1: Tensor, c2: Tensor, c3: Tensor) -> tuple[Tensor, ...]:
    """Return Philox4x32-10 of each counter of four words."""
    words = torch.stack(torch.broadcast_tensors(c0, c1, c2, c3))
    _scramble(words.view(4, -1), key)
    return tuple(words)


@kept_whole
def _scramble(words: Tensor, key: int) -> None:
    state = words.numpy().view(np.uint64)
    keys = np.array([[key & _WORD], [(key >> 32) & _WORD]], np.uint64)
    for _ in range(_ROUNDS):
        products = state[2::-2] * _MULTIPLIERS
        state[::2] = (products >> 32) ^ state[1::2] ^ (keys & _WORD)
        state[1::2] = products & _WORD
        keys += _KEY_STEPS


def murmur_hash(seed: Tensor, positions: Tensor, col_indices: Tensor) -> Tensor:
    """Return MurmurHash3 of four words: a row's seed in two halves, its position, and a column."""
    seeds = seed.long()[:, None]
    state = torch.tensor(0)
    for word in (seeds, seeds >> 32, positions.long()[:, None], col_indices.long()):
        scrambled = _rotated(word * 0xCC9E2D51, 15) * 0x1B873593
        state = _rotated(scrambled ^ state, 13) * 5 + 0xE6546B64
    state = (state & _WORD) ^ 16  # the bytes that were hashed
    state = ((state ^ (state >> 16)) * 0x85EBCA6B) & _WORD
    state = ((state ^ (state >> 13)) * 0xC2B2AE35) & _WORD
    return (state ^ (state >> 16)).to(torch.uint32)


def _rotated(numbers: Tensor, bits: int) -> Tensor:
    """Rotate the low word of each number to the left."""
    words = numbers & _WORD
    return ((words << bits) | (words >> (32 - bits))) & _WORD
