"""Stands in for Philox4x32-10, the counter-based generator from which a draft's noise is drawn.

SGLang's PyTorch gives the same numbers, with 200 operators a call.
"""

import numpy as np
import torch
from torch import Tensor

from graphgate_cpu.kernels.recorder import kept_whole

_ROUNDS = 10
_WORD = 0xFFFFFFFF
_MULTIPLIERS = np.array([[0xCD9E8D57], [0xD2511F53]], np.uint64)
_KEY_STEPS = np.array([[0x9E3779B9], [0xBB67AE85]], np.uint64)


def philox(key: int, c0: Tensor, c1: Tensor, c2: Tensor, c3: Tensor) -> tuple[Tensor, ...]:
    """Return four random words for each counter of four words."""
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
