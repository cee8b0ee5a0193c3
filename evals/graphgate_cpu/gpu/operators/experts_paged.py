"""Paged experts: which of them a decoding step needs on the GPU, and their copy from the host."""

import ctypes
from typing import Any

from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole

_ABSENT = -1
_OF_A_PLACING = 7  # the tensors that `_place` takes after the choices


def _place(
    topk: Tensor,
    step: Tensor,
    slot_expert: Tensor,
    expert_slot: Tensor,
    slot_lastuse: Tensor,
    src: Tensor,
    dst: Tensor,
    count: Tensor,
) -> Tensor:
    """Give each chosen expert a slot, in place of the least recently used, and list the copies.

    Return the slot of each choice. Padding has none.
    """
    if len(topk) > len(slot_expert):
        raise RuntimeError(f"{len(topk)} choices may not fit {len(slot_expert)} slots")
    step += 1
    is_routed = (topk >= 0) & (topk < len(expert_slot))
    needed = topk[is_routed].long()
    slots = expert_slot[needed].long()
    slot_lastuse[slots[slots != _ABSENT]] = step
    count.zero_()
    for expert in needed.tolist():
        if expert_slot[expert] != _ABSENT:
            continue
        slot = int(slot_lastuse.argmin())
        if slot_expert[slot] != _ABSENT:
            expert_slot[int(slot_expert[slot])] = _ABSENT
        slot_expert[slot] = expert
        expert_slot[expert] = slot
        slot_lastuse[slot] = int(step)
        src[int(count)] = expert
        dst[int(count)] = slot
        count += 1
    return expert_slot[topk.long() * is_routed].masked_fill(~is_routed, _ABSENT)


@stands_in("jit.paged_experts.paged_experts_decide")
@kept_whole
def decide(_template: Any, topk: Tensor, *tensors: Tensor) -> None:
    """Place a step's experts. From 1.0.1, also write each choice's slot and weight."""
    if len(tensors) == _OF_A_PLACING:
        _place(topk, *tensors)
        return
    refuse_if(len(tensors) != _OF_A_PLACING + 3, "paging experts with other arguments")
    weights, *placing, run_ids, run_w = tensors
    slots = _place(topk, *placing)
    run_ids.copy_(slots.clamp_min(0))
    run_w.copy_(weights.masked_fill(slots == _ABSENT, 0))


@stands_in("jit.paged_experts.paged_experts_gather")
@kept_whole
def gather(
    _template: Any,
    hosts: Tensor,
    gpus: Tensor,
    row_bytes: Tensor,
    src: Tensor,
    dst: Tensor,
    count: Tensor,
    blocks: int = 256,
) -> None:
    """Copy the listed experts into their slots. Each table is given by its address."""
    copies = list(zip(src.tolist(), dst.tolist(), strict=True))[: int(count)]
    for host, gpu, size in zip(hosts.tolist(), gpus.tolist(), row_bytes.tolist(), strict=True):
        for expert, slot in copies:
            ctypes.memmove(gpu + slot * size, host + expert * size, size)


@stands_in("jit.paged_experts.paged_experts_host_device_pointer")
def host_device_pointer(_template: Any, pinned: Tensor) -> int:
    return int(pinned.data_ptr())
