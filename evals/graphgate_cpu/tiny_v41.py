"""A four-layer DeepSeek-V4.1 with seeded random weights: vision, Engram, MoE and mHC.

Every layer attends to its sliding window only: there is no compressor and no indexer.
"""

import json
import string
from pathlib import Path
from typing import Any

import torch

from graphgate import tiny_models

_BOS, _EOS = "<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>"  # noqa: RUF001
_IMAGE = "<｜deepseek_image｜>"  # noqa: RUF001
_MARKUP = ["<｜System｜>", "<｜User｜>", "<｜Assistant｜>", "<think>", "</think>", "｜DSML｜"]  # noqa: RUF001
# These are one token each, so that probes are as long as on a real model. The rest is spelt out.
_WORDS = """the of and to in is it on as at by we or be What word words written image each card
    says The Answer answer with only List them order no other text all"""

_LAYERS, _HIDDEN, _STREAMS = 4, 64, 4
_HEADS, _GROUPS, _RANK = 2, 2, 32
_HEAD, _ROPE = 512, 64  # SGLang's attention backend takes no other sizes
_EXPERTS, _EXPERT = 4, 32
_ENGRAM_HEADS, _ENGRAM_HEAD, _NGRAM = 2, 32, 3
_ENGRAM_ROWS = {0: 4062, 1: 4152}  # by layer; each is the sum of the next four primes from 1000
# Decoder replay runs the layers from this one on over a prompt's tail only. It takes two such
# layers for that to be inexact, as it is on the real model.
_FIRST_LATE_LAYER = 2


def write(folder: Path) -> None:
    from safetensors.torch import save_file
    from sglang.srt.layers.engram import build_compressed_token_map

    tokenizer = _tokenizer()
    tokenizer.save_pretrained(folder)
    config = _config() | {
        "vocab_size": len(tokenizer),
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "image_token_id": tokenizer.convert_tokens_to_ids(_IMAGE),
        "engram_compressed_vocab_size": build_compressed_token_map(tokenizer)[1],
    }
    (folder / "config.json").write_text(json.dumps(config, indent=1))
    save_file(_weights(config), folder / "model.safetensors", {"format": "pt"})


def _tokenizer() -> Any:
    """A few hundred tokens, each with a text of its own. SGLang has the chat encoding built in."""
    import tokenizers
    import transformers

    words = _WORDS.split()
    tokens = [_BOS, _EOS, "\ufffd", *string.printable, *words, *(f" {word}" for word in words)]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    model = tokenizers.models.BPE(vocabulary, [], unk_token="\ufffd", ignore_merges=True)
    plain = tokenizers.Tokenizer(model)
    plain.pre_tokenizer = tokenizers.pre_tokenizers.Split(tokenizers.Regex(r" ?\w+"), "isolated")
    plain.decoder = tokenizers.decoders.Fuse()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=plain, bos_token=_BOS, eos_token=_EOS
    )
    tokenizer.add_tokens([_IMAGE, *_MARKUP], special_tokens=True)
    return tokenizer


def _config() -> dict[str, Any]:
    return tiny_models.CONFIGS[tiny_models.DEEPSEEK_V41] | {
        "architectures": ["DeepseekV41ForCausalLM"],
        "num_hidden_layers": _LAYERS,
        "hidden_size": _HIDDEN,
        "hc_mult": _STREAMS,
        "hc_sinkhorn_iters": 2,
        "hc_eps": 1e-6,
        "num_attention_heads": _HEADS,
        "num_key_value_heads": 1,
        "head_dim": _HEAD,
        "qk_rope_head_dim": _ROPE,
        "index_head_dim": 128,
        "q_lora_rank": _RANK,
        "o_lora_rank": _RANK,
        "o_groups": _GROUPS,
        "compress_ratios": [0] * _LAYERS,
        "kv_source_layer_ids": [_FIRST_LATE_LAYER],
        "index_source_layer_ids": [_FIRST_LATE_LAYER],
        "first_k_dense_replace": 0,
        "n_routed_experts": _EXPERTS,
        "n_shared_experts": 1,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": _EXPERT,
        "n_group": 1,
        "topk_group": 1,
        "topk_method": "noaux_tc",
        "scoring_func": "sqrtsoftplus",
        "routed_scaling_factor": 1.5,
        "engram_layer_ids": list(_ENGRAM_ROWS),
        "engram_num_embeddings": list(_ENGRAM_ROWS.values()),
        "engram_vocab_size": 1000,
        "engram_max_ngram_size": _NGRAM,
        "engram_n_heads": _ENGRAM_HEADS,
        "engram_head_dim": _ENGRAM_HEAD,
    }


def _weights(config: dict[str, Any]) -> dict[str, Any]:
    """Under the names of DeepSeek's checkpoint."""
    torch.manual_seed(0)
    weights = {
        "embed.weight": torch.randn(config["vocab_size"], _HIDDEN),
        # Or all tokens would be about as likely, and a fault would hardly move any.
        "head.weight": 3 * _matrix(config["vocab_size"], _HIDDEN),
        "norm.weight": torch.ones(_HIDDEN),
        **_vision(config["vision_config"]),
    }
    for number in range(_LAYERS):
        layer = _attention() | _moe() | _hyper_connections()
        if number in _ENGRAM_ROWS:
            layer |= _engram(_ENGRAM_ROWS[number])
        weights |= {f"layers.{number}.{name}": tensor for name, tensor in layer.items()}
    return weights


def _matrix(rows: int, columns: int) -> torch.Tensor:
    """One that keeps its input's scale."""
    return torch.randn(rows, columns) / columns**0.5


def _vision(config: dict[str, int]) -> dict[str, torch.Tensor]:
    width, block = config["hidden_size"], "vision.blocks.0"
    with_bias = {
        "vision.patch_embed.proj": (width, 3 * config["patch_size"] ** 2),
        f"{block}.attn.wqkv": (3 * width, width),
        f"{block}.attn.wo": (width, width),
        "aligner.w1": (_HIDDEN, width * config["downsample_ratio"] ** 2),
        "aligner.w2": (_HIDDEN, _HIDDEN),
    }
    weights = {
        f"{block}.mlp.w1.weight": _matrix(2 * config["intermediate_size"], width),
        f"{block}.mlp.w2.weight": _matrix(width, config["intermediate_size"]),
    }
    for name, (rows, columns) in with_bias.items():
        weights[f"{name}.weight"] = _matrix(rows, columns)
        weights[f"{name}.bias"] = torch.zeros(rows)
    for norm in ("vision.norm", f"{block}.norm1", f"{block}.norm2"):
        weights[f"{norm}.weight"] = torch.ones(width)
    for mark in ("start", "end", "newline"):
        weights[f"image_{mark}"] = torch.randn(_HIDDEN)
    return weights


def _attention() -> dict[str, torch.Tensor]:
    return {
        "attn_norm.weight": torch.ones(_HIDDEN),
        "attn.wq_a.weight": _matrix(_RANK, _HIDDEN),
        "attn.q_norm.weight": torch.ones(_RANK),
        "attn.wq_b.weight": _matrix(_HEADS * _HEAD, _RANK),
        "attn.wkv.weight": _matrix(_HEAD, _HIDDEN),
        "attn.kv_norm.weight": torch.ones(_HEAD),
        "attn.attn_sink": torch.zeros(_HEADS),
        "attn.wo_a.weight": _matrix(_GROUPS * _RANK, _HEADS * _HEAD // _GROUPS),
        "attn.wo_b.weight": _matrix(_HIDDEN, _GROUPS * _RANK),
    }


def _moe() -> dict[str, torch.Tensor]:
    weights = {
        "ffn_norm.weight": torch.ones(_HIDDEN),
        "ffn.gate.weight": _matrix(_EXPERTS, _HIDDEN),
        "ffn.gate.bias": 0.1 * torch.randn(_EXPERTS),
        "ffn.gate.bias_vl": 0.1 * torch.randn(_EXPERTS),  # images are routed unlike text
    }
    for expert in ["shared_experts", *(f"experts.{number}" for number in range(_EXPERTS))]:
        weights[f"ffn.{expert}.w1.weight"] = _matrix(_EXPERT, _HIDDEN)
        weights[f"ffn.{expert}.w2.weight"] = _matrix(_HIDDEN, _EXPERT)
        weights[f"ffn.{expert}.w3.weight"] = _matrix(_EXPERT, _HIDDEN)
    return weights


def _hyper_connections() -> dict[str, torch.Tensor]:
    mixes, weights = (2 + _STREAMS) * _STREAMS, {}
    for part in ("attn", "ffn"):
        weights[f"hc_{part}_fn"] = _matrix(mixes, _STREAMS * _HIDDEN)
        weights[f"hc_{part}_base"] = torch.zeros(mixes)
        weights[f"hc_{part}_scale"] = torch.ones(3)
    return weights


def _engram(rows: int) -> dict[str, torch.Tensor]:
    looked_up = (_NGRAM - 1) * _ENGRAM_HEADS * _ENGRAM_HEAD
    return {
        "engram.embed.weight": torch.randn(rows, _ENGRAM_HEAD).to(torch.float8_e4m3fn),
        "engram.embed.scale": torch.ones(rows, 1).to(torch.float8_e8m0fnu),
        "engram.wkv.weight": _matrix((_STREAMS + 1) * _HIDDEN, looked_up),
        "engram.q_weight": torch.ones(_STREAMS, _HIDDEN),
        "engram.k_weight": torch.ones(_STREAMS, _HIDDEN),
    }
