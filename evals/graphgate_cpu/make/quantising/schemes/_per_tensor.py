"""What the schemes share that store a weight as FP8 with one scale."""

import re

import torch
from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Stored
from graphgate_cpu.make.quantising.schemes import _fp8

_ALIGNMENT = 16  # of both sides of a weight, in a GPU's FP8 products
# No twin's activations come near these, so a static scale clips nothing.
_LARGEST_INPUT = 256.0
_LARGEST_KEY = 24.0
_LOSS_OF_VALUES = 1 / 16  # with less, their bias would overflow


def stored(
    module: str, weight: Tensor, *, is_static: bool, gain_of_values: float | None
) -> Stored | None:
    """Store a weight with one scale. With a gain for values, also store the KV cache's scales.

    The scale is a power of two, and the stored values are whole numbers. So nothing is lost when
    SGLang merges several weights under the largest of their scales, by way of float16.
    """
    if weight.shape[0] % _ALIGNMENT or weight.shape[1] % _ALIGNMENT:
        return None
    role = module.rpartition(".")[2]
    gain = _gain_in(module, gain_of_values)
    largest_input = _LARGEST_INPUT
    if role == "v_proj":
        weight = weight * gain
    if role == "o_proj":
        weight = weight / gain
        largest_input *= gain
    fitting = _fp8.scales_of(weight, (weight.shape[0], weight.shape[1])).squeeze()
    scale = _fp8.as_powers_of_two(fitting) * 2 ** torch.randint(3, ())
    in_fp8 = (weight / scale).round().to(_fp8.FP8)
    tensors = {f"{module}.weight": in_fp8, f"{module}.weight_scale": scale}
    if is_static:
        tensors[f"{module}.input_scale"] = _scale_for(largest_input)
    if gain_of_values and role == "k_proj":
        tensors[f"{module}.k_scale"] = _scale_for(_LARGEST_KEY)
    if gain_of_values and role == "v_proj":
        tensors[f"{module}.v_scale"] = _scale_for(_LARGEST_KEY * gain)
    return Stored(tensors, in_fp8.float() * scale)


def _gain_in(module: str, gain_of_values: float | None) -> float:
    """Make a layer's values far larger than its keys, and the next layer's far smaller.

    Each would otherwise fit the other's scale, and a mix-up that holds throughout would not show.
    """
    layer = re.search(r"layers\.(\d+)\.self_attn\.", module)
    if not (layer and gain_of_values):
        return 1.0
    if int(layer[1]) % 2:
        return _LOSS_OF_VALUES
    return gain_of_values


def _scale_for(largest: float) -> Tensor:
    """Return a scale that is like no other, with which values up to this one fit FP8."""
    return (1 + torch.rand(())) * largest / _fp8.LARGEST
