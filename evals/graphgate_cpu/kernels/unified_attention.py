"""Plain PyTorch in the place of the attention kernel of deterministic inference."""

import itertools
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.kernels import attention, refuse_if
from graphgate_cpu.kernels.recorder import kept_whole


@kept_whole
def extend(
    q: Tensor,
    o: Tensor,
    k_buffer: Tensor,
    v_buffer: Tensor,
    k_scale: float,
    v_scale: float,
    qo_indptr: Tensor,
    kv_indptr: Tensor,
    kv_indices: Tensor,
    prefix_lens: Tensor,
    max_len_extend: int,
    *,
    custom_mask: Tensor | None = None,
    mask_indptr: Tensor,
    is_causal: bool = True,
    **others: Any,
) -> None:
    """Attend as the usual kernel does. This one reads the new tokens' rows from the cache too."""
    refuse_if(custom_mask is not None, "deterministic attention to drafts")
    refuse_if(others.get("lse") is not None, "deterministic attention with lse")
    for request, (start, end) in enumerate(itertools.pairwise(qo_indptr.tolist())):
        slots = kv_indices[kv_indptr[request] : kv_indptr[request + 1]]
        cached = int(prefix_lens[request])
        attention.extend(
            q_extend=q[start:end],
            k_extend=k_buffer.flatten(0, -3)[slots[cached:]],
            v_extend=v_buffer.flatten(0, -3)[slots[cached:]],
            o_extend=o[start:end],
            k_buffer=k_buffer,
            v_buffer=v_buffer,
            qo_indptr=torch.tensor([0, end - start]),
            kv_indptr=torch.tensor([0, cached]),
            kv_indices=slots,
            custom_mask=None,
            is_causal=is_causal,
            mask_indptr=mask_indptr,
            max_len_extend=max_len_extend,
            k_scale=k_scale,
            v_scale=v_scale,
            **others,
        )
