"""Random weights for DeepSeek-V4.1, under the names of DeepSeek's checkpoint."""

from typing import Any

import torch

Config = dict[str, Any]
Weights = dict[str, torch.Tensor]


def weights(config: Config) -> Weights:
    """Return all of the model's weights, in the sizes that the config gives."""
    width = config["hidden_size"]
    tensors = {
        "embed.weight": torch.randn(config["vocab_size"], width),
        # Scaled up, or all tokens would be about as likely, and a fault would hardly move any.
        "head.weight": 3 * _matrix(config["vocab_size"], width),
        "norm.weight": torch.ones(width),
        **_vision(config["vision_config"], width),
    }
    engram_rows = dict(
        zip(config["engram_layer_ids"], config["engram_num_embeddings"], strict=True)
    )
    for number in range(config["num_hidden_layers"]):
        layer = _attention(config) | _moe(config) | _hyper_connections(config)
        if number in engram_rows:
            layer |= _engram(config, engram_rows[number])
        for name, tensor in layer.items():
            tensors[f"layers.{number}.{name}"] = tensor
    return tensors


def _matrix(rows: int, columns: int) -> torch.Tensor:
    """Return a random matrix that keeps its input's scale."""
    return torch.randn(rows, columns) / columns**0.5


def _vision(config: Config, text_width: int) -> Weights:
    """Return a vision tower of one block, and what joins it to the text."""
    width = config["hidden_size"]
    block = "vision.blocks.0"
    shapes_with_bias = {
        "vision.patch_embed.proj": (width, 3 * config["patch_size"] ** 2),
        f"{block}.attn.wqkv": (3 * width, width),
        f"{block}.attn.wo": (width, width),
        "aligner.w1": (text_width, width * config["downsample_ratio"] ** 2),
        "aligner.w2": (text_width, text_width),
    }
    tensors = {
        f"{block}.mlp.w1.weight": _matrix(2 * config["intermediate_size"], width),
        f"{block}.mlp.w2.weight": _matrix(width, config["intermediate_size"]),
    }
    for name, (rows, columns) in shapes_with_bias.items():
        tensors[f"{name}.weight"] = _matrix(rows, columns)
        tensors[f"{name}.bias"] = torch.zeros(rows)
    for norm in ("vision.norm", f"{block}.norm1", f"{block}.norm2"):
        tensors[f"{norm}.weight"] = torch.ones(width)
    for mark in ("start", "end", "newline"):
        tensors[f"image_{mark}"] = torch.randn(text_width)
    return tensors


def _attention(config: Config) -> Weights:
    width = config["hidden_size"]
    heads = config["num_attention_heads"]
    head_size = config["head_dim"]
    query_rank = config["q_lora_rank"]
    groups = config["o_groups"]
    output_rank = groups * config["o_lora_rank"]
    return {
        "attn_norm.weight": torch.ones(width),
        "attn.wq_a.weight": _matrix(query_rank, width),
        "attn.q_norm.weight": torch.ones(query_rank),
        "attn.wq_b.weight": _matrix(heads * head_size, query_rank),
        "attn.wkv.weight": _matrix(head_size, width),
        "attn.kv_norm.weight": torch.ones(head_size),
        "attn.attn_sink": torch.zeros(heads),
        "attn.wo_a.weight": _matrix(output_rank, heads * head_size // groups),
        "attn.wo_b.weight": _matrix(width, output_rank),
    }


def _moe(config: Config) -> Weights:
    width = config["hidden_size"]
    count = config["n_routed_experts"]
    expert_width = config["moe_intermediate_size"]
    tensors = {
        "ffn_norm.weight": torch.ones(width),
        "ffn.gate.weight": _matrix(count, width),
        "ffn.gate.bias": 0.1 * torch.randn(count),
        "ffn.gate.bias_vl": 0.1 * torch.randn(count),  # images are routed unlike text
    }
    routed = [f"experts.{number}" for number in range(count)]
    for expert in ["shared_experts", *routed]:
        tensors[f"ffn.{expert}.w1.weight"] = _matrix(expert_width, width)
        tensors[f"ffn.{expert}.w2.weight"] = _matrix(width, expert_width)
        tensors[f"ffn.{expert}.w3.weight"] = _matrix(expert_width, width)
    return tensors


def _hyper_connections(config: Config) -> Weights:
    streams = config["hc_mult"]
    mixes = (2 + streams) * streams
    tensors = {}
    for part in ("attn", "ffn"):
        tensors[f"hc_{part}_fn"] = _matrix(mixes, streams * config["hidden_size"])
        tensors[f"hc_{part}_base"] = torch.zeros(mixes)
        tensors[f"hc_{part}_scale"] = torch.ones(3)
    return tensors


def _engram(config: Config, rows: int) -> Weights:
    width = config["hidden_size"]
    streams = config["hc_mult"]
    head_size = config["engram_head_dim"]
    looked_up = (config["engram_max_ngram_size"] - 1) * config["engram_n_heads"] * head_size
    return {
        "engram.embed.weight": torch.randn(rows, head_size).to(torch.float8_e4m3fn),
        "engram.embed.scale": torch.ones(rows, 1).to(torch.float8_e8m0fnu),
        "engram.wkv.weight": _matrix((streams + 1) * width, looked_up),
        "engram.q_weight": torch.ones(streams, width),
        "engram.k_weight": torch.ones(streams, width),
    }
