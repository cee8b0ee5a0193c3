"""The small operators by which SGLang prepares a batch and reads its result."""

import ctypes
import itertools
from typing import Any

import numpy as np
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import recorder, refuse_if

_NUMBERS_OF_A_FIELD = 7
_TYPES_BY_KIND = [  # what is read, and what is written
    *(("u1", "u1"), ("u2", "u2"), ("u4", "u4"), ("u8", "u8")),
    *(("i4", "i8"), ("i8", "i4")),
]


@stands_in("jit.clamp_position.clamp_position")
def clamp_position(_template: tuple[str, ...], dst: Tensor, seq_lens: Tensor) -> None:
    dst.copy_((seq_lens - 1).clamp_min(0))


@stands_in("jit.sampling_argmax.argmax")
def argmax(_template: tuple[str, ...], logits: Tensor, out: Tensor, _scratch: Any) -> None:
    out.copy_(logits.argmax(-1))


@stands_in(
    "jit.small_field_copy.small_field_copy_host_desc",
    "jit.small_field_copy.small_field_copy_host_desc_vec",
)
def small_field_copy(_template: tuple[str, ...], anchor: Tensor, desc: Tensor) -> int:
    """Copy the fields that `desc` gives by address. Return 1, and copy none, if two overlap."""
    fields = []
    for field in desc.view(-1, _NUMBERS_OF_A_FIELD).tolist():
        source, target, rows, columns, source_stride, target_stride, kind = field
        source_type, target_type = _TYPES_BY_KIND[kind]
        is_onto_itself = (source, source_stride) == (target, target_stride)
        if rows and columns and not (is_onto_itself and source_type == target_type):
            fields.append(field)
    copies = [_sides(*field) for field in fields]
    for (_, written), others in itertools.permutations(copies, 2):
        if any(np.may_share_memory(written, other) for other in others):
            return 1
    if not recorder.is_capturing():
        for read, written in copies:
            written[...] = read
        return 0
    for source, target, *layout in fields:
        memories = [recorder.bytes_from(source), recorder.bytes_from(target)]
        refuse_if(any(memory is None for memory in memories), "an address from before a capture")
        _copy_in_a_replay(*memories, layout)
    return 0


@recorder.kept_whole
def _copy_in_a_replay(source: Tensor, target: Tensor, layout: list[int]) -> None:
    read, written = _sides(source.data_ptr(), target.data_ptr(), *layout)
    written[...] = read


def _sides(source: int, target: int, *layout: int) -> tuple[np.ndarray, np.ndarray]:
    """Return what a field's copy reads, and what it writes."""
    rows, columns, source_stride, target_stride, kind = layout
    source_type, target_type = _TYPES_BY_KIND[kind]
    read = _at(source, source_type, rows, columns, source_stride)
    return read, _at(target, target_type, rows, columns, target_stride)


def _at(address: int, dtype: str, rows: int, columns: int, stride: int) -> np.ndarray:
    size = np.dtype(dtype).itemsize
    memory = (ctypes.c_byte * (((rows - 1) * stride + columns) * size)).from_address(address)
    return np.ndarray((rows, columns), dtype, memoryview(memory), strides=(stride * size, size))
