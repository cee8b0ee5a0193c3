"""The layer for multi-token prediction, which DeepSeek's and GLM's checkpoints end with."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from graphgate_cpu import checkpoint
from graphgate_cpu.make.drafts.imitation import Guess
from graphgate_cpu.make.drafts.parts import NOISE, Draft, gains

_OUTPUTS = ("o_proj.weight", "down_proj.weight")


def draft(guess: Guess, twin_folder: Path) -> Draft:
    """Return a quieter copy of the twin's last layer, with the guess as its input."""
    width = guess.embedding.shape[1]
    last = f"model.layers.{guess.layers - 1}."
    layer = {
        "enorm.weight": gains(width),
        "hnorm.weight": gains(width),
        "eh_proj.weight": torch.cat([guess.of_normed_token, guess.of_state], 1),
        "shared_head.norm.weight": gains(width),
    }
    for name, weight in load_file(twin_folder / "model.safetensors").items():
        if name.startswith(last):
            scale = NOISE if name.endswith(_OUTPUTS) else 1
            layer[name.removeprefix(last)] = scale * weight
    weights = {f"model.layers.{guess.layers}.{name}": weight for name, weight in layer.items()}
    return Draft(checkpoint.config(twin_folder) | {"num_nextn_predict_layers": 1}, weights)
