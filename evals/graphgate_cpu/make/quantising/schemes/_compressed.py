"""What the schemes of compressed-tensors share. Its own library rounds and packs their weights."""

import re
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored, UnfitError
from graphgate_cpu.make.quantising.schemes import _fp8, _fused, _integers
from graphgate_cpu.make.shrink import Config

_METHOD = "compressed-tensors"
_ANY_LAYER = "Linear"
_FORMATS = (
    *("pack-quantized", "float-quantized", "int-quantized"),
    *("mxfp4-pack-quantized", "nvfp4-pack-quantized"),
)
_LARGEST_FP8 = torch.finfo(torch.float8_e4m3fn).max
_LARGEST_ACTIVATION = 64  # times `_fused.bound`. Beyond it, a static scale would clip

MXFP4 = {
    "format": "mxfp4-pack-quantized",
    "weights": {
        "type": "float",
        "num_bits": 4,
        "strategy": "group",
        "group_size": 32,
        "scale_dtype": "torch.uint8",
    },
}
NVFP4 = {
    "format": "nvfp4-pack-quantized",
    "weights": {
        "type": "float",
        "num_bits": 4,
        "strategy": "tensor_group",
        "group_size": 16,
        "scale_dtype": "torch.float8_e4m3fn",
    },
}


def scheme(groups: list[Config], ignore: tuple[str, ...] = ()) -> Scheme:
    """Return the scheme with these config groups."""
    formats = {group["format"] for group in groups}
    config = {
        "quant_method": _METHOD,
        "quantization_status": "compressed",
        "format": formats.pop() if len(formats) == 1 else "mixed-precision",
        "config_groups": {f"group_{number}": group for number, group in enumerate(groups)},
        "ignore": list(ignore),
    }
    return Scheme(config, _recognises, _store, "ignore", modules=_integers.WITH_HEAD)


def _groups(config: Config) -> list[Config]:
    """Return the config groups, each with its format."""
    groups = []
    for group in config.get("config_groups", {}).values():
        groups.append(group | {"format": group.get("format") or config.get("format")})
    return groups


def _recognises(config: Config) -> bool:
    if config.get("quant_method") != _METHOD:
        return False
    if config.get("kv_cache_scheme") or config.get("transform_config"):
        return False
    if config.get("sparsity_config"):
        return False
    groups = _groups(config)
    return bool(groups) and all(_is_exact(group) for group in groups)


def _is_exact(group: Config) -> bool:
    """Say whether a server can answer from a group's weights as transformers does."""
    if group["format"] not in _FORMATS or not group.get("weights"):
        return False
    activations = group.get("input_activations")
    if group["format"] == "int-quantized":
        is_by_channel = group["weights"].get("strategy") == "channel"
        return bool(is_by_channel and activations and activations.get("dynamic"))
    if group["format"] == "pack-quantized":
        return not activations
    return True


def _group_of(module: str, config: Config) -> Config | None:
    """Return the group that names a module, or else the one for all layers, which a head is not."""
    for_any_layer = None
    for group in _groups(config):
        for target in group["targets"]:
            is_pattern = target.startswith("re:")
            if target == module or (is_pattern and re.match(target.removeprefix("re:"), module)):
                return group
            if target == _ANY_LAYER and not module.endswith("lm_head"):
                for_any_layer = group
    return for_any_layer


def _store(module: str, weight: Tensor, config: Config) -> Stored | None:
    group = _group_of(module, config)
    if group is None or not _integers.fits(weight):
        return None
    if ".experts." in module and group["format"] == MXFP4["format"]:
        raise UnfitError("SGLang does not load experts from compressed-tensors' MXFP4")
    tensors, values = compressed(module, weight, group)
    return Stored({f"{module}.{key}": tensor for key, tensor in tensors.items()}, values)


def compressed(module: str, weight: Tensor, group: Config) -> tuple[dict[str, Tensor], Tensor]:
    """Return a weight's tensors in a group's format, by their last names, and their values."""
    # It takes seconds to import, and each quantised model's twin asks all schemes in turn.
    from compressed_tensors.compressors import BaseCompressor
    from compressed_tensors.quantization import QuantizationScheme, fake_quantize

    settings = QuantizationScheme.model_validate({"targets": [module]} | group)
    state = _calibrated(module, weight, settings.weights) | _of_activations(module, settings)
    values = fake_quantize(
        weight,
        state["weight_scale"],
        state["weight_zero_point"],
        settings.weights,
        g_idx=state.get("weight_g_idx"),
        global_scale=state.get("weight_global_scale"),
    )
    compressor = BaseCompressor.get_value_from_registry(group["format"])
    return compressor.compress(state | {"weight": weight}, settings), values


def _calibrated(module: str, weight: Tensor, weights: Any) -> dict[str, Tensor]:
    """Return a weight's scales and zeros, as an observer of its extremes would leave them."""
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    state = {}
    bound = _fused.bound(module)
    if weights.actorder == "group":
        groups = _fused.groups_in_act_order(module, weight.shape[1], weights.group_size)
        state["weight_g_idx"] = groups
        weight = weight[:, groups.argsort()]
    if weights.strategy == "tensor_group":
        state["weight_global_scale"] = generate_gparam(-bound, bound)
    extremes = _extremes(weight, weights)
    if weights.strategy == "tensor":  # SGLang rounds these again, which must then change nothing
        largest = _LARGEST_FP8 * _fp8.as_powers_of_two(bound / _LARGEST_FP8)
        extremes = (-largest, largest)
    scales, zeros = calculate_qparams(*extremes, weights, state.get("weight_global_scale"))
    return state | {"weight_scale": scales, "weight_zero_point": zeros}


def _extremes(weight: Tensor, weights: Any) -> tuple[Tensor, Tensor]:
    """Return the least and the greatest value of each part of a weight that has its own scale."""
    tile = weights.block_structure or (1, weight.shape[1])
    if weights.strategy in ("group", "tensor_group"):
        tile = (1, weights.group_size)
    both = torch.nn.functional.max_pool2d(torch.stack([-weight, weight]), tile, ceil_mode=True)
    return -both[0], both[1]


def _of_activations(module: str, settings: Any) -> dict[str, Tensor]:
    """Return the scale of a module's inputs, if the checkpoint is to have one."""
    activations = settings.input_activations
    if activations is None or activations.dynamic is True:
        return {}
    scale = _LARGEST_ACTIVATION * _fused.bound(module) / _LARGEST_FP8
    if activations.strategy == "tensor_group":
        return {"input_global_scale": 1 / scale}
    return {"input_scale": scale}
