"""From a model's config to a twin's: the same kinds of layer, each as small as will run."""

from typing import Any

from graphgate.suite.document import merge
from graphgate.twins import families

Config = dict[str, Any]
Sizes = list[tuple[int, str]]  # a size, and the keys that get it

WIDTH, _HEAD, _LAYERS, _VISION_WIDTH = 128, 32, 4, 64
_THETA = 100.0  # every rotary lane turns within one image. At a million, some would hardly move
_WINDOW = 128  # the probes reach past it
_DEPTHS = "num_hidden_layers n_layer n_layers num_layers"
# A key is replaced only where the config sets it.
_TEXT: Sizes = [
    (WIDTH, "hidden_size n_embd d_model word_embed_proj_dim"),
    (WIDTH, "intermediate_size intermediate_size_mlp dense_intermediate_size n_inner ffn_dim"),
    (WIDTH, "ffn_hidden_size"),
    (_HEAD, "moe_intermediate_size expert_ffn_hidden_size shared_expert_intermediate_size"),
    (_HEAD, "shared_intermediate_size moe_shared_expert_intermediate_size share_expert_dim"),
    (_HEAD, "head_dim global_head_dim v_head_dim qk_nope_head_dim query_pre_attn_scalar"),
    (_HEAD, "q_lora_rank kv_lora_rank"),
    (_HEAD, "linear_key_head_dim linear_value_head_dim hidden_size_per_layer_input"),
    (_HEAD // 2, "qk_rope_head_dim rotary_dim"),
    (_LAYERS, f"{_DEPTHS} max_window_layers"),
    (_WINDOW, "sliding_window attention_chunk_size"),
    (4096, "max_position_embeddings n_positions max_seq_len"),
    (4, "num_attention_heads n_head n_heads linear_num_value_heads"),
    (4, "num_experts num_local_experts n_routed_experts moe_num_experts zero_expert_num"),
]
# These are only ever lowered, as a 1 often takes a path of its own.
_TEXT_AT_MOST: Sizes = [
    (_LAYERS - 1, "first_k_dense_replace moe_layer_end_index"),
    (2, "num_key_value_heads num_global_key_value_heads linear_num_key_heads"),
    (2, "num_experts_per_tok num_experts_per_token top_k_experts moe_k moe_topk"),
    (2, "n_group num_layers_per_stack"),
    (1, "topk_group num_kv_shared_layers"),
]
_VISION: Sizes = [
    (_VISION_WIDTH, "hidden_size embed_dim num_position_embeddings"),
    (WIDTH, "intermediate_size out_hidden_size"),
    (
        WIDTH,
        "mm_embed_dim output_proj_dims projector_input_dim projector_output_dim vision_output_dim",
    ),
    (_LAYERS, "depth num_hidden_layers"),
    (_HEAD, "head_dim global_head_dim"),
    (2, "num_heads num_attention_heads num_key_value_heads"),
]
# A layer's own heads become like the others', so that one KV pool can hold all layers.
_OWN: Sizes = [(_HEAD, "head_dim"), (2, "num_key_value_heads")]
_PROJECTOR: Sizes = [(WIDTH, "projector_hidden_size alignment_intermediate_size")]


def shrunk(config: Config) -> Config:
    """Shrink a config by the general rules, and give its other parts the family's own sizes."""
    family = families.of(config.get("model_type", ""))
    return merge(_by_the_rules(config), family.other_sizes)


def _by_the_rules(config: Config) -> Config:
    if not config.get("text_config"):
        return _text(config)
    small = _sized(config, _PROJECTOR) | {"text_config": _text(config["text_config"])}
    if config.get("vision_config"):
        small["vision_config"] = _vision(config["vision_config"])
    return small


def _sized(config: Config, sizes: Sizes, *, at_most: bool = False) -> Config:
    small = dict(config)
    for size, keys in sizes:
        for key in keys.split():
            if isinstance(config.get(key), list):  # one for each layer, or for each modality
                small[key] = [size] * len(config[key])
            elif config.get(key):
                small[key] = min(size, config[key]) if at_most else size
    return small


def _text(config: Config) -> Config:
    small = _sized(_sized(config, _TEXT), _TEXT_AT_MOST, at_most=True)
    small = _with_few_layers(small, config.get("num_hidden_layers"))
    heads = config.get("num_attention_heads")
    if heads and config.get("num_key_value_heads") == heads:  # its code may know no groups
        small["num_key_value_heads"] = small["num_attention_heads"]
    if config.get("num_attention_heads_per_layer"):
        small["num_attention_heads_per_layer"] = [small["num_attention_heads"]] * _LAYERS
    if "qk_rope_head_dim" in config:
        small |= _latent_heads(config, small)
    if config.get("n_routed_experts") and config.get("num_experts_per_tok", 0) is None:
        small["num_experts_per_tok"] = 2  # a default of transformers, with which nothing runs
    if (
        config.get("num_kv_shared_layers")
        and small["layer_types"][-1] not in small["layer_types"][:-1]
    ):
        small["num_kv_shared_layers"] = 0  # no earlier layer is left to share with
    if config.get("per_layer_config"):
        small["per_layer_config"] = _own_settings(config, small["layer_types"])
    if config.get("rope_parameters"):
        small["rope_parameters"] = _rope(config["rope_parameters"])
    return small


def _with_few_layers(config: Config, layers: int | None) -> Config:
    small = dict(config)
    for key, value in config.items():
        if isinstance(value, list) and value and (len(value) == layers or "layer_types" in key):
            is_numbering = value == list(range(len(value)))
            small[key] = list(range(_LAYERS)) if is_numbering else _each_kind(value)
    return small


def _each_kind(per_layer: list[Any]) -> list[Any]:
    """The first layers, or else the end of the shortest start that has every kind of layer."""
    end = max(_LAYERS, max(map(per_layer.index, per_layer)) + 1)
    return (per_layer * _LAYERS)[end - _LAYERS : end]


def _latent_heads(config: Config, small: Config) -> Config:
    """The sizes that follow from the two parts of a head."""
    derived = {}
    if config.get("head_dim") == config["qk_rope_head_dim"]:
        derived["head_dim"] = small["qk_rope_head_dim"]
    if "qk_head_dim" in config:
        derived["qk_head_dim"] = small["qk_rope_head_dim"] + small["qk_nope_head_dim"]
    return derived


def _own_settings(config: Config, kinds: list[str]) -> Config:
    """A layer keeps the settings that layers of its kind had of their own."""
    by_kind = {}
    for number, own in config["per_layer_config"].items():
        by_kind[config["layer_types"][int(number)]] = _sized(own, _OWN)
    return {str(number): by_kind[kind] for number, kind in enumerate(kinds) if kind in by_kind}


def _rope(rope: Config) -> Config:
    if "mrope_section" not in rope:
        return rope
    lanes, sections = int(_HEAD * rope.get("partial_rotary_factor", 1)) // 2, rope["mrope_section"]
    shares = [round(lanes * section / sum(sections)) for section in sections]
    odd_one = 2 if sections[0] == sections[1] else 0  # time's, as height and width are alike
    shares[odd_one] += lanes - sum(shares)
    return rope | {"mrope_section": shares, "rope_theta": _THETA}


def _vision(config: Config) -> Config:
    small = _with_few_layers(_sized(config, _VISION), config.get("num_hidden_layers"))
    if config.get("embed_dim"):  # that is the tower's width, and this is its output's
        small["hidden_size"] = WIDTH
    if ratio := config.get("pixel_shuffle_ratio"):  # the MLP also takes the shuffled patches
        small["intermediate_size"] = round(_VISION_WIDTH / ratio**2)
    for key, layers in config.items():
        if key.endswith("_indexes") and layers:  # up to three, and never the first
            small[key] = list(range(1, _LAYERS))[-len(layers) :]
    return small
