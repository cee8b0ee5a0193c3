"""Shrinks a config of DeepSeek-V4.1 to one layer of each kind, each as small as four ranks allow.

A key that is not named here keeps its value. SGLang takes no other sizes of head, no other window,
and no smaller `index_topk`, so only a prompt of over 512 tokens makes the indexer choose.
"""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

from graphgate_cpu.make.shrink import WIDTH, Config

_DRAFT_STAGES = 2  # a first one and a last one
_TEXT = {
    "hidden_size": WIDTH,
    "max_position_embeddings": 8192,  # a question of MMMU-Pro, spelt out, with its images
    "num_attention_heads": 4,
    "q_lora_rank": 32,
    "o_groups": 4,
    "o_lora_rank": 32,
    "index_n_heads": 16,  # with fewer, many scores are exactly 0, and tie
    "candidate_topk_blocks": 80,  # of 8 rows each, which must outnumber `index_topk`
    "n_routed_experts": 8,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
    "swiglu_limit": 1.5,  # so that some activations reach it
    "hc_sinkhorn_iters": 2,
    "engram_n_heads": 4,
    "engram_head_dim": 32,
    "engram_vocab_size": 1000,
    # The draft's experts stay unlike the target's in both numbers, so that a mix-up shows.
    "dspark_n_routed_experts": 4,
    "dspark_num_experts_per_tok": 3,
    "dspark_markov_rank": WIDTH,  # its Markov head is made of the target's embedding and head
}
_VISION = {
    "num_hidden_layers": 1,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_attention_heads": 2,
    "min_pixels": 84 * 84,
    "max_image_tokens": 64,
}


def shrunk(config: Config) -> Config:
    """Return the twin's config, given a model's in the published shape."""
    text = config["text_config"] | _TEXT
    text |= _one_layer_of_each_kind(text)
    text["engram_num_embeddings"] = _engram_rows(text)
    # YaRN stretches the context as much as before, and so acts on the few positions that are left.
    yarn = dict(text["rope_scaling"])
    yarn["original_max_position_embeddings"] = int(text["max_position_embeddings"] / yarn["factor"])
    text["rope_scaling"] = yarn
    return config | {"text_config": text, "vision_config": config["vision_config"] | _VISION}


def fit(config: Config, tokenizer: Any) -> None:
    """Give a config the sizes of a twin's own tokenizer.

    Engram hashes tokens with their case and spaces folded, and SGLang checks how many that leaves.
    """
    folded_tokens = set()
    for token in tokenizer.get_vocab():
        folded = re.sub(r"[ \t\r\n]+", " ", token.lower())
        folded_tokens.add(folded.strip() or folded)
    config["text_config"]["vocab_size"] = len(tokenizer)
    config["text_config"]["engram_compressed_vocab_size"] = len(folded_tokens)


def _one_layer_of_each_kind(text: Config) -> Config:
    """Return the keys that count or name layers, with all layers of one kind merged into one."""
    number_of_kind: dict[tuple[int, ...], int] = {}
    new_number = {}
    for layer in range(text["num_hidden_layers"]):
        kind = (
            text["compress_ratios"][layer],
            layer in text["kv_source_layer_ids"],
            layer in text["index_source_layer_ids"],
            layer == text["candidate_source_layer_id"],
        )
        new_number[layer] = number_of_kind.setdefault(kind, len(number_of_kind))

    layers = len(number_of_kind)
    ratios = [kind[0] for kind in number_of_kind]
    keys = {
        "num_hidden_layers": layers,
        "compress_ratios": ratios + [0] * _DRAFT_STAGES,
        "candidate_source_layer_id": new_number.get(text["candidate_source_layer_id"], -1),
        "num_nextn_predict_layers": _DRAFT_STAGES,
        "dspark_target_layer_ids": list(range(layers - _DRAFT_STAGES, layers)),
    }
    for key in ("kv_source_layer_ids", "index_source_layer_ids", "engram_layer_ids"):
        keys[key] = sorted({new_number[layer] for layer in text[key]})
    return keys


def _engram_rows(text: Config) -> list[int]:
    """Return the rows of each Engram table. Every hash takes the next prime number of them."""
    hashes = (text["engram_max_ngram_size"] - 1) * text["engram_n_heads"]
    primes = _primes_from(text["engram_vocab_size"])
    return [sum(itertools.islice(primes, hashes)) for _ in text["engram_layer_ids"]]


def _primes_from(start: int) -> Iterator[int]:
    for number in itertools.count(start):
        if all(number % divisor for divisor in range(2, math.isqrt(number) + 1)):
            yield number
