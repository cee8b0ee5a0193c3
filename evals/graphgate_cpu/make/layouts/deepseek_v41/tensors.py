"""Random weights for DeepSeek-V4.1, under the names of DeepSeek's checkpoint.

A draft is accepted only if it guesses the target. So each token has a successor, towards which the
target's head leans and which the draft's Markov head proposes. The layers of either model often
overrule that, and so a fault in the draft changes how many of its tokens are accepted.
"""

import math

import torch

from graphgate_cpu.make.shrink import Config

Weights = dict[str, torch.Tensor]

_SUCCESSOR = 29  # ids ahead. With 1, the tag that ends a prompt would lead straight on to EOS
_LEANING = 0.185  # per standard deviation by which the best of all random logits stands out
_LOGIT_SPREAD = 3  # or all tokens would be about as likely, and a fault would hardly move any
_ATTENTION_SPREAD = 2  # or attention would be a plain mean, which no position or lost row moves
_MARKOV_GAIN = 0.55  # against the draft's own stages
_DRAFT_ATTENTION_GAIN = 4  # so that what the stages say depends mostly on their KV cache
_TAIL_ATTENTION_GAIN = 0.1
_TAIL_EXPERT_GAIN = 0.015


def weights(config: Config) -> Weights:
    """Return all of the model's weights, in the sizes that the config gives."""
    text = config["text_config"]
    width = text["hidden_size"]
    embedding = torch.randn(text["vocab_size"], width)
    head = _leaning_head(embedding)
    head[config["image_token_id"]] = 0  # a reply that held it could not be sent back as a prompt
    tensors = {"embed.weight": embedding, "head.weight": head, "norm.weight": _gains(width)}
    tensors |= _vision(config["vision_config"], width)
    for number in range(text["num_hidden_layers"]):
        tensors |= _under(f"layers.{number}", _layer(text, number))
    return tensors | _draft(text, embedding, head)


def _matrix(rows: int, columns: int) -> torch.Tensor:
    """Return a random matrix that keeps its input's scale."""
    return torch.randn(rows, columns) / columns**0.5


def _biases(*shape: int) -> torch.Tensor:
    """Return values near 0. None is exactly that, so one that is lost or misplaced shows."""
    return 0.1 * torch.randn(shape)


def _gains(*shape: int) -> torch.Tensor:
    return 1 + _biases(*shape)


def _under(prefix: str, tensors: Weights) -> Weights:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def _leaning_head(embedding: torch.Tensor) -> torch.Tensor:
    """Return a head in which each row resembles the embedding of the token that it succeeds."""
    tokens, width = embedding.shape
    cosine = min(1, _LEANING * math.sqrt(2 * math.log(tokens)))
    predecessors = embedding.roll(_SUCCESSOR, 0) / width**0.5
    return _LOGIT_SPREAD * (
        cosine * predecessors + math.sqrt(1 - cosine**2) * _matrix(tokens, width)
    )


def _layer(text: Config, number: int) -> Weights:
    tensors = _attention(text) | _moe(text, text["n_routed_experts"]) | _hyper_connections(text)
    is_kv_source = number in text["kv_source_layer_ids"]
    if is_kv_source:
        tensors |= _under("attn.compressor", _compressor(text, text["compress_ratios"][number]))
    if number in text["index_source_layer_ids"]:
        tensors |= _under("attn.indexer", _indexer(text, has_keys=is_kv_source))
    if number in text["engram_layer_ids"]:
        rows = text["engram_num_embeddings"][text["engram_layer_ids"].index(number)]
        tensors |= _under("engram", _engram(text, rows))
    if number >= max(text["kv_source_layer_ids"]):
        _damp_replay_error(tensors)
    return tensors


def _damp_replay_error(layer: Weights) -> None:
    """Weaken the parts of a late layer through which decoder replay is inexact.

    Replay runs these layers over a prompt's tail only. Its error passes through the attention of
    two of them, and so shrinks by the gain's square, while a fault in one shrinks only by the gain.
    The smallest error can still change a token's experts, so those weigh even less.
    """
    layer["attn.wo_b.weight"] *= _TAIL_ATTENTION_GAIN
    for name, tensor in layer.items():
        if name.startswith("ffn.experts.") and name.endswith(".w2.weight"):
            tensor.mul_(_TAIL_EXPERT_GAIN)


def _draft(text: Config, embedding: torch.Tensor, head: torch.Tensor) -> Weights:
    width = text["hidden_size"]
    stages = len(text["dspark_target_layer_ids"])
    last = f"mtp.{stages - 1}"
    tensors = {
        "mtp.0.main_proj.weight": _matrix(width, stages * width),
        "mtp.0.main_norm.weight": _gains(width),
        f"{last}.norm.weight": _gains(width),
        f"{last}.markov_head.embed.weight": _MARKOV_GAIN * embedding,
        f"{last}.markov_head.head.weight": head.clone(),
        f"{last}.confidence_head.proj.weight": _matrix(1, width + text["dspark_markov_rank"]),
    }
    for number in range(stages):
        stage = _attention(text) | _hyper_connections(text)
        stage |= _moe(text, text["dspark_n_routed_experts"])
        stage["attn.wo_b.weight"] *= _DRAFT_ATTENTION_GAIN
        tensors |= _under(f"mtp.{number}", stage)
    return tensors


def _attention(text: Config) -> Weights:
    width = text["hidden_size"]
    heads = text["num_attention_heads"]
    head_size = text["head_dim"]
    query_rank = text["q_lora_rank"]
    groups = text["o_groups"]
    output_rank = groups * text["o_lora_rank"]
    return {
        "attn_norm.weight": _gains(width),
        "attn.wq_a.weight": _matrix(query_rank, width),
        "attn.q_norm.weight": _gains(query_rank),
        "attn.wq_b.weight": _ATTENTION_SPREAD * _matrix(heads * head_size, query_rank),
        "attn.wkv.weight": _matrix(head_size, width),
        "attn.kv_norm.weight": _gains(head_size),
        "attn.attn_sink": _ATTENTION_SPREAD + torch.randn(heads),
        "attn.wo_a.weight": _matrix(output_rank, heads * head_size // groups),
        "attn.wo_b.weight": _matrix(width, output_rank),
    }


def _compressor(text: Config, ratio: int) -> Weights:
    shape = (text["head_dim"], text["hidden_size"])
    tensors = {"wkv.weight": _matrix(*shape), "norm.weight": _gains(text["head_dim"])}
    if ratio > 1:  # it weighs the tokens that share a row
        tensors["wgate.weight"] = _matrix(*shape)
    return tensors


def _indexer(text: Config, *, has_keys: bool) -> Weights:
    heads = text["index_n_heads"]
    head_size = text["index_head_dim"]
    tensors = {
        "wq_b.weight": _matrix(heads * head_size, text["q_lora_rank"]),
        "weights_proj.weight": _matrix(heads, text["hidden_size"]),
    }
    if has_keys:
        tensors["wk.weight"] = _matrix(head_size, text["head_dim"])
        tensors["k_norm.weight"] = _gains(head_size)
    return tensors


def _moe(text: Config, count: int) -> Weights:
    width = text["hidden_size"]
    expert_width = text["moe_intermediate_size"]
    tensors = {
        "ffn_norm.weight": _gains(width),
        "ffn.gate.weight": _matrix(count, width),
        "ffn.gate.bias": _biases(count),
        "ffn.gate.bias_vl": _biases(count),  # images are routed unlike text
    }
    routed = [f"experts.{number}" for number in range(count)]
    for expert in ["shared_experts", *routed]:
        tensors[f"ffn.{expert}.w1.weight"] = _matrix(expert_width, width)
        tensors[f"ffn.{expert}.w2.weight"] = _matrix(width, expert_width)
        tensors[f"ffn.{expert}.w3.weight"] = _matrix(expert_width, width)
    return tensors


def _hyper_connections(text: Config) -> Weights:
    streams = text["hc_mult"]
    mixes = (2 + streams) * streams
    tensors = {}
    for part in ("attn", "ffn"):
        tensors[f"hc_{part}_fn"] = _matrix(mixes, streams * text["hidden_size"])
        tensors[f"hc_{part}_base"] = _biases(mixes)
        tensors[f"hc_{part}_scale"] = _gains(3)
    return tensors


def _engram(text: Config, rows: int) -> Weights:
    width = text["hidden_size"]
    streams = text["hc_mult"]
    head_size = text["engram_head_dim"]
    looked_up = (text["engram_max_ngram_size"] - 1) * text["engram_n_heads"] * head_size
    scales = 0.5 ** torch.randint(2, (rows, 1))  # this type holds only powers of two
    return {
        "embed.weight": torch.randn(rows, head_size).to(torch.float8_e4m3fn),
        "embed.scale": scales.to(torch.float8_e8m0fnu),
        "wkv.weight": _matrix((streams + 1) * width, looked_up),
        "q_weight": _gains(streams, width),
        "k_weight": _gains(streams, width),
    }


def _vision(vision: Config, text_width: int) -> Weights:
    """Return a vision tower of one block, and what joins it to the text."""
    width = vision["hidden_size"]
    block = "vision.blocks.0"
    shapes_with_bias = {
        "vision.patch_embed.proj": (width, 3 * vision["patch_size"] ** 2),
        f"{block}.attn.wqkv": (3 * width, width),
        f"{block}.attn.wo": (width, width),
        "aligner.w1": (text_width, width * vision["downsample_ratio"] ** 2),
        "aligner.w2": (text_width, text_width),
    }
    tensors = {
        f"{block}.mlp.w1.weight": _matrix(2 * vision["intermediate_size"], width),
        f"{block}.mlp.w2.weight": _matrix(width, vision["intermediate_size"]),
    }
    for name, (rows, columns) in shapes_with_bias.items():
        tensors[f"{name}.weight"] = _matrix(rows, columns)
        tensors[f"{name}.bias"] = _biases(rows)
    for norm in ("vision.norm", f"{block}.norm1", f"{block}.norm2"):
        tensors[f"{norm}.weight"] = _gains(width)
    for mark in ("start", "end", "newline"):
        tensors[f"image_{mark}"] = torch.randn(text_width)
    return tensors
