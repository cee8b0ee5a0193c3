"""The draft for DFLASH, which fills in a block of masks after the last token, all at once.

Its first head attends to the position before, its second to the one before that, and so on. So
each mask finds the last token with one head, which holds the guess for so many tokens on. Its other
heads find masks, which have no value, or the twin's hidden states, which are the noise.
"""

import torch
from torch import Tensor

from graphgate_cpu.make.drafts import imitation, parts
from graphgate_cpu.make.drafts.imitation import Guess
from graphgate_cpu.make.drafts.parts import NOISE, Draft, gains, matrix

_HEADS = 4
_MASK = 0  # the token that stands for one
_SHARPNESS = 5.0  # of queries and keys
_BLUR = 0.02  # the share of those that depends on the token, and not on its position
_LOUDNESS = 16.0  # of the guess, beside the mask's own embedding
_MOST_TOKENS = 1024  # on which the later guesses are fitted


def draft(guess: Guess) -> Draft:
    """Return one layer whose heads are each as wide as the twin."""
    width = guess.embedding.shape[1]
    layers = parts.tapped_layers(guess)
    mask = torch.nn.functional.normalize(guess.embedding[_MASK], dim=0)
    attention = {
        "q_proj.weight": _BLUR * matrix(_HEADS * width, width),
        "q_proj.bias": torch.cat([_looking_back(1 + head, width) for head in range(_HEADS)]),
        "q_norm.weight": torch.full([width], _SHARPNESS),
        "k_proj.weight": _BLUR * matrix(width, width),
        "k_proj.bias": _looking_back(0, width),
        "k_norm.weight": torch.full([width], _SHARPNESS),
        "v_proj.weight": torch.eye(width) - mask.outer(mask),
        "v_proj.bias": torch.zeros(width),
        "o_proj.weight": _LOUDNESS * torch.cat(_guesses(guess), 1),
        "o_proj.bias": torch.zeros(width),
    }
    weights = parts.noisy_mlp("layers.0", width) | {
        "fc.weight": matrix(width, len(layers) * width),
        "hidden_norm.weight": NOISE / 2 * gains(width),  # as up to three heads add it
        "layers.0.input_layernorm.weight": torch.ones(width),
        "norm.weight": gains(width),
    }
    for name, weight in attention.items():
        weights[f"layers.0.self_attn.{name}"] = weight
    config = parts.config_for(guess, "DFlashDraftModel") | {
        "model_type": "qwen3",
        "num_attention_heads": _HEADS,
        "num_key_value_heads": 1,
        "head_dim": width,
        "attention_bias": True,
        "block_size": _HEADS + 1,
        "num_target_layers": guess.layers,
        "dflash_config": {"mask_token_id": _MASK, "target_layer_ids": layers},
    }
    return Draft(config, weights)


def _looking_back(positions: int, width: int) -> Tensor:
    """Return the query that, after RoPE, best fits the key of so many positions before."""
    angles = -positions * parts.ROPE_THETA ** (-torch.arange(0, width, 2) / width)
    return torch.cat([angles.cos(), angles.sin()])


def _guesses(guess: Guess) -> list[Tensor]:
    """Return, for each head, the matrix from a token to the hidden state so many tokens on."""
    first = guess.embedding[:_MOST_TOKENS]
    normed = torch.rms_norm(first, first.shape[1:])
    states = first @ guess.of_token.T
    matrices = [guess.of_normed_token]
    while len(matrices) < _HEADS:
        tokens = torch.cat([(some @ guess.head.T).argmax(-1) for some in states.split(64)])
        states = guess.embedding[tokens] @ guess.of_token.T + states @ guess.of_state.T
        matrices.append(imitation.fitted(normed, states))
    return matrices
