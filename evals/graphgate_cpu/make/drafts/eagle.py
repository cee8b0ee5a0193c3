"""The drafts for EAGLE and EAGLE3. As most published ones, each is a Llama layer for any target."""

import torch

from graphgate_cpu.make.drafts import parts
from graphgate_cpu.make.drafts.imitation import Guess
from graphgate_cpu.make.drafts.parts import NOISE, Draft, gains, matrix

_SHARPNESS = 1.4  # of queries and keys: a token finds itself among hundreds, though not wholly
_LEFT_OUT = 8  # one token in so many is not in EAGLE3's vocabulary


def first(guess: Guess) -> Draft:
    """Return EAGLE's draft, whose input layer is the guess. It uses the twin's head."""
    width = guess.embedding.shape[1]
    weights = parts.noisy_mlp("layers.0", width) | {
        "fc.weight": torch.cat([guess.of_token, guess.of_state], 1),
        "fc.bias": NOISE * matrix(1, width)[0],
        "layers.0.self_attn.q_proj.weight": 2 * matrix(width, width),  # so that few rows count
        "layers.0.self_attn.k_proj.weight": matrix(width // 2, width),
        "layers.0.self_attn.v_proj.weight": matrix(width // 2, width),
        "layers.0.self_attn.o_proj.weight": NOISE * matrix(width, width),
    }
    config = parts.config_for(guess, "LlamaForCausalLMEagle") | {"num_key_value_heads": 2}
    return Draft(config, weights)


def third(guess: Guess) -> Draft:
    """Return EAGLE3's draft, which has a smaller vocabulary and a head of its own.

    Only its attention sees the embedding. With keys that equal its queries, a token attends to
    itself. The hidden states that it is given are the noise, so all else is made larger than those.
    """
    vocabulary, width = guess.embedding.shape
    layers = parts.tapped_layers(guess)
    kept = torch.arange(vocabulary)
    kept = kept[kept % _LEFT_OUT != 0]
    only_the_token = torch.eye(width, 2 * width)
    weights = parts.noisy_mlp("midlayer", width) | {
        "fc.weight": matrix(width, len(layers) * width) / 2,
        "midlayer.input_layernorm.weight": gains(width),
        "midlayer.hidden_norm.weight": gains(width),
        "midlayer.self_attn.q_proj.weight": _SHARPNESS * only_the_token,
        "midlayer.self_attn.k_proj.weight": _SHARPNESS * only_the_token,
        "midlayer.self_attn.v_proj.weight": torch.cat(
            [torch.eye(width), NOISE * matrix(width, width)], 1
        ),
        "midlayer.self_attn.o_proj.weight": guess.of_normed_token / NOISE,
        "norm.weight": gains(width),
        "lm_head.weight": guess.head[kept],
        "d2t": kept - torch.arange(len(kept)),
    }
    config = parts.config_for(guess, "LlamaForCausalLMEagle3") | {
        "draft_vocab_size": len(kept),
        "norm_output": True,  # or each step's guess would be as large as the next one's
        # SGLang's default names a layer twice where there are only four.
        "eagle_config": {"eagle_aux_hidden_state_layer_ids": layers},
    }
    return Draft(config, weights)
