"""The layer for multi-token prediction: a quieter copy of the twin's last, fed with the guess."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from graphgate_cpu import checkpoint
from graphgate_cpu.make.drafts.imitation import Guess
from graphgate_cpu.make.drafts.parts import NOISE, Draft, gains

_OUTPUTS = ("o_proj", "down_proj")


def draft(guess: Guess, twin_folder: Path) -> Draft:
    """Return the layer as the twin's family publishes it, with the twin's own config."""
    config = checkpoint.config(twin_folder)
    layer = _last_layer(load_file(twin_folder / "model.safetensors"), guess.layers - 1)
    projection = torch.cat([guess.of_normed_token, guess.of_state], 1)
    if config["model_type"].startswith("qwen"):
        return Draft(config, _as_qwens(layer, projection))
    weights = _as_deepseeks(layer, projection, f"model.layers.{guess.layers}")
    return Draft(config | {"num_nextn_predict_layers": 1}, weights)


def _last_layer(weights: dict[str, Tensor], number: int) -> dict[str, Tensor]:
    """Return a layer's weights by their names within it, with its outputs scaled down."""
    layer = {}
    for full_name, weight in weights.items():
        _, is_of_layer, name = full_name.partition(f"model.layers.{number}.")
        if is_of_layer:
            is_output = name.removesuffix(".weight").endswith(_OUTPUTS)
            layer[name] = NOISE * weight if is_output else weight
    return layer


def _as_deepseeks(layer: dict[str, Tensor], projection: Tensor, prefix: str) -> dict[str, Tensor]:
    """Name the weights as one more layer of the model, as DeepSeek and GLM do."""
    weights = {f"{prefix}.{name}": weight for name, weight in layer.items()}
    weights[f"{prefix}.eh_proj.weight"] = projection
    for norm in ("enorm", "hnorm", "shared_head.norm"):
        weights[f"{prefix}.{norm}.weight"] = gains(len(projection))
    return weights


def _as_qwens(layer: dict[str, Tensor], projection: Tensor) -> dict[str, Tensor]:
    """Name the weights as a model of their own, whose norms store a gain of 1 as 0."""
    weights = {f"mtp.layers.0.{name}": weight for name, weight in layer.items()}
    weights["mtp.fc.weight"] = projection
    for norm in ("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm"):
        weights[f"mtp.{norm}.weight"] = gains(len(projection)) - 1
    return weights
