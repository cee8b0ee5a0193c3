"""What the makers of several drafts share."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.make.drafts.imitation import Guess

NOISE = 0.25  # the size of what a random part adds to a guess
ROPE_THETA = 10000.0


@dataclass(frozen=True)
class Draft:
    """A draft model's files."""

    config: dict[str, Any]
    weights: dict[str, Tensor]


def config_for(guess: Guess, architecture: str) -> dict[str, Any]:
    """Return the config of one Llama layer, with the twin's width and vocabulary."""
    vocabulary, width = guess.embedding.shape
    return {
        "architectures": [architecture],
        "model_type": "llama",
        "dtype": "float32",
        "vocab_size": vocabulary,
        "hidden_size": width,
        "intermediate_size": width,
        "hidden_act": "silu",
        "num_hidden_layers": 1,
        "num_attention_heads": 4,
        "num_key_value_heads": 4,
        "head_dim": width // 4,
        "max_position_embeddings": guess.positions,
        "rope_parameters": {"rope_type": "default", "rope_theta": ROPE_THETA},
        "tie_word_embeddings": False,
    }


def tapped_layers(guess: Guess) -> list[int]:
    """Return the twin's layers whose outputs a draft reads. SGLang can't tap the last one."""
    return list(range(guess.layers - 1))


def matrix(outputs: int, inputs: int) -> Tensor:
    """Return a random matrix that keeps its input's scale."""
    return torch.randn(outputs, inputs) * inputs**-0.5


def gains(width: int) -> Tensor:
    """Return a norm's weights. They are not all 1, so that a lost norm shows."""
    return 1 + 0.05 * torch.randn(width)


def noisy_mlp(prefix: str, width: int) -> dict[str, Tensor]:
    """Return the second half of a layer, which adds noise of the size that `NOISE` says."""
    return {
        f"{prefix}.post_attention_layernorm.weight": gains(width),
        f"{prefix}.mlp.gate_proj.weight": matrix(width, width),
        f"{prefix}.mlp.up_proj.weight": matrix(width, width),
        f"{prefix}.mlp.down_proj.weight": NOISE * matrix(width, width),
    }
