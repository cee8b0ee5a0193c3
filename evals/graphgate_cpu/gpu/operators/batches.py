"""The small operators by which SGLang prepares a batch and reads its result."""

from typing import Any

from torch import Tensor

from graphgate_cpu.gpu.table import stands_in


@stands_in("jit.clamp_position.clamp_position")
def clamp_position(_template: tuple[str, ...], dst: Tensor, seq_lens: Tensor) -> None:
    dst.copy_((seq_lens - 1).clamp_min(0))


@stands_in("jit.sampling_argmax.argmax")
def argmax(_template: tuple[str, ...], logits: Tensor, out: Tensor, _scratch: Any) -> None:
    out.copy_(logits.argmax(-1))


@stands_in("jit.small_field_copy.small_field_copy_host_desc")
def small_field_copy(_template: tuple[str, ...], *_fields: Any) -> int:
    """Decline, as the real one may. SGLang then copies with Triton."""
    return 1
