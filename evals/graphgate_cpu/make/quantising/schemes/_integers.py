"""What the schemes share that store weights as AWQ or GPTQ does: as integers, in groups."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graphgate_cpu.make.quantising.scheme import IN_LAYERS, SIZES, Stored, UnfitError
from graphgate_cpu.make.quantising.schemes import _fused
from graphgate_cpu.make.shrink import Config

WITH_HEAD = f"{IN_LAYERS}|lm_head$"
# SGLang misplaces the scales of experts that are one group wide on a rank: see sglang-faults.md.
WIDE_EXPERTS = SIZES | {"moe_intermediate_size": 512}
GROUP_SIZES = (-1, 32, 64, 128)  # those that Marlin takes. With -1, all inputs are one group


@dataclass(frozen=True)
class Rounded:
    codes: Tensor  # [input, output], from 0 up
    scales: Tensor  # [group, output], in float16
    zeros: Tensor  # [group, output]: the code that stands for zero
    groups: Tensor  # the group of each input

    @property
    def values(self) -> Tensor:
        """Return the weight that the codes stand for."""
        return ((self.codes - self.zeros[self.groups]) * self.scales.float()[self.groups]).T


def fits(weight: Tensor) -> bool:
    """Say whether a weight is made of Marlin's whole tiles."""
    outputs, inputs = weight.shape
    return bool(outputs % 64 == 0 and inputs % 128 == 0)


def refuse_latent_attention(module: str) -> None:
    """Raise UnfitError for the weight that SGLang unpacks with an operator that has no stand-in."""
    if module.endswith("kv_b_proj"):
        raise UnfitError("graphgate can't serve latent attention from AWQ's or GPTQ's layout")


def rounded(weight: Tensor, groups: Tensor, bits: int, *, is_symmetric: bool) -> Rounded:
    """Round a weight to the nearest of the steps that span each group of its inputs."""
    by_group = weight.T[groups.argsort()].unflatten(0, (int(groups.max()) + 1, -1))
    largest = 2**bits - 1
    if is_symmetric:
        scales = (2 * by_group.abs().amax(1) / largest).half()
        zeros = torch.full(scales.shape, 2 ** (bits - 1))
    else:
        scales = ((by_group.amax(1) - by_group.amin(1)) / largest).half()
        zeros = (-by_group.amin(1) / scales).round().clamp(0, largest).long()
    codes = (weight.T / scales[groups]).round() + zeros[groups]
    return Rounded(codes.clamp(0, largest).long(), scales, zeros, groups)


def groups_in_order(inputs: int, group_size: int) -> Tensor:
    """Return the group of each input, where neighbours share one."""
    if group_size == -1:
        group_size = inputs
    return torch.arange(inputs, dtype=torch.int32) // group_size


def packed(codes: Tensor, bits: int) -> Tensor:
    """Pack codes into 32-bit words along their last axis, with the first in the lowest bits."""
    shifts = torch.arange(0, 32, bits)
    return (codes.unflatten(-1, (-1, len(shifts))) << shifts).sum(-1).int()


def suits_gptq(settings: Config) -> bool:
    """Say whether `as_gptq` can follow these settings."""
    has_known_sizes = settings.get("bits") in (4, 8) and settings.get("group_size") in GROUP_SIZES
    return has_known_sizes and bool(settings.get("sym"))


def as_gptq(module: str, weight: Tensor, settings: Config) -> Stored:
    """Store a weight symmetrically, with several inputs in each word."""
    refuse_latent_attention(module)
    bits = settings["bits"]
    group_size = settings["group_size"]
    groups = groups_in_order(weight.shape[1], group_size)
    if settings.get("desc_act") and group_size != -1:
        groups = _fused.groups_in_act_order(module, weight.shape[1], group_size)
    integers = rounded(weight, groups, bits, is_symmetric=True)
    tensors = {
        f"{module}.qweight": packed(integers.codes.T, bits).T,
        f"{module}.qzeros": packed(integers.zeros - 1, bits),  # the format counts them from -1
        f"{module}.scales": integers.scales,
        f"{module}.g_idx": groups,
    }
    return Stored(tensors, integers.values)
