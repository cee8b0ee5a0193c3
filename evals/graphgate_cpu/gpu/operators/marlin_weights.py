"""The values that one of Marlin's matrices stands for."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graphgate_cpu.gpu.operators import marlin_layout as layout
from graphgate_cpu.gpu.operators.marlin_types import FP4, FP8, WITH_ZEROS, ScalarType
from graphgate_cpu.kernels import refuse_if

_FP4_VALUES = [0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6]
_NVFP4_GROUP = 16
_MXFP4_GROUP = 32


def require(is_so: object, what: str) -> None:
    """Fail a call that the real kernel would reject, or would answer with garbage."""
    if not is_so:
        raise RuntimeError(f"Marlin needs {what}")


@dataclass(frozen=True)
class Matrix:
    """What a kernel is given for one layer, or for one expert. An empty tensor is an absent one."""

    kind: ScalarType
    words: Tensor
    scales: Tensor
    global_scale: Tensor
    zeros: Tensor
    groups: Tensor  # under act-order, the group of each row
    order: Tensor  # under act-order, the input that each row takes
    is_k_full: bool  # each group has all its rows on this rank

    def applied(self, inputs: Tensor) -> Tensor:
        """Return the product of some inputs with this matrix, in float32."""
        codes = layout.untiled(self.words, self.kind.size_bits)
        self._check(*codes.shape)
        values = self._values(codes)
        scales = self._scales(inputs.dtype)
        if self._has_act_order:
            inputs = inputs[:, self.order]
        if self._has_act_order and not self.is_k_full:
            return inputs.float() @ (values * scales[self.groups])
        grouped = values.unflatten(0, (len(scales), -1))
        if self.zeros.numel():
            grouped -= layout.zeros_of(self.zeros, self.kind.size_bits)[:, None]
        return inputs.float() @ grouped.mul_(scales[:, None]).flatten(0, 1)

    @property
    def _has_act_order(self) -> bool:
        return bool(self.groups.numel() and self.order.numel())

    @property
    def _group_size(self) -> int:
        return 16 * len(self.words) // len(self.scales)

    def _check(self, inputs: int, outputs: int) -> None:
        is_whole = inputs % 64 == 0 and (inputs % 128 == 0 or outputs % 128 == 0)
        require(is_whole, f"whole tiles, not {inputs} inputs and {outputs} outputs")
        require(self.scales.shape[1:] == (outputs,), "a scale for each group and output")
        for tensor in (self.words, self.scales, self.zeros, self.groups, self.order):
            require(tensor.is_contiguous(), "contiguous tensors")
        has_zeros = bool(self.zeros.numel())
        require(has_zeros == (self.kind in WITH_ZEROS), "zeros for uint4 and uint8 alone")
        is_nvfp4 = self.kind == FP4 and self._group_size == _NVFP4_GROUP
        require(is_nvfp4 == bool(self.global_scale.numel()), "a global scale for NVFP4 alone")
        if self._has_act_order:
            require(self.kind.bias, "symmetric integers for act-order")
            require(len(self.scales) > 1, "several groups for act-order")

    def _values(self, codes: Tensor) -> Tensor:
        if self.kind == FP4:
            return torch.tensor(_FP4_VALUES)[codes.int()]
        if self.kind == FP8:
            return codes.view(torch.float8_e4m3fn).float()
        return codes.float().sub_(self.kind.bias)

    def _scales(self, dtype: torch.dtype) -> Tensor:
        """Return the factor of each group and output, where activations have this type.

        The kernel moves a small float's bits into that type without mending their exponent. So it
        reads too small a value, and SGLang's Python must have made up for that in a scale.
        """
        exponent_bias = 15 if dtype == torch.float16 else 127
        if self.kind == FP4 and self._group_size == _NVFP4_GROUP:
            global_scale = self.global_scale.float() * 2.0 ** (1 - exponent_bias)
            return _nvfp4_scales(layout.scale_codes_of(self.scales), dtype) * global_scale
        if self.kind == FP4:
            require(self._group_size == _MXFP4_GROUP, "groups of 16 or 32 for FP4")
            return 2.0 ** (layout.scale_codes_of(self.scales).float() - 127)
        refuse_if(self.scales.itemsize == 1, "Marlin with MXFP8")
        require(self.scales.dtype == dtype, "scales of the activations' type")
        scales = self.scales.float()
        if self.kind == FP8:
            scales = scales * 2.0 ** (7 - exponent_bias)
        if len(scales) == 1:
            return layout.of_outputs(scales)
        return layout.of_groups(scales)


def _nvfp4_scales(codes: Tensor, dtype: torch.dtype) -> Tensor:
    """Read each byte as the top of a float16 without its sign."""
    scales = (codes.to(torch.int16) << 7).view(torch.float16).float()
    if dtype == torch.float16:
        return scales
    return scales.masked_fill(scales < 2, 0)  # for bfloat16, it takes the exponent's top bit as set
