"""From a model's config to a twin's: the same kinds of layer, each as small as will run."""

from typing import Any

Config = dict[str, Any]

WIDTH, _HEAD, _LAYERS, _VISION_WIDTH = 128, 32, 4, 64
_THETA = 100.0  # every rotary lane turns within one image. At a million, some would hardly move
_WINDOW = 128  # the probes reach past it
# A key is replaced only where the config sets it.
_TEXT = {
    WIDTH: "hidden_size intermediate_size n_embd n_inner d_model ffn_dim word_embed_proj_dim",
    _LAYERS: "num_hidden_layers n_layer num_layers max_window_layers",
    _HEAD: """head_dim query_pre_attn_scalar moe_intermediate_size shared_expert_intermediate_size
        linear_key_head_dim linear_value_head_dim""",
    4096: "max_position_embeddings n_positions",
    4: """num_attention_heads n_head num_experts num_local_experts n_routed_experts
        linear_num_value_heads""",
    2: "num_key_value_heads num_experts_per_tok linear_num_key_heads",
    1: "first_k_dense_replace n_group topk_group",
}
_VISION = {
    _VISION_WIDTH: "hidden_size embed_dim num_position_embeddings",
    WIDTH: "intermediate_size out_hidden_size",
    _LAYERS: "depth num_hidden_layers",
    2: "num_heads num_attention_heads",
}


def shrunk(config: Config) -> Config:
    if "text_config" not in config:
        return _text(config)
    small = config | {"text_config": _text(config["text_config"])}
    if config.get("vision_config"):
        small["vision_config"] = _vision(config["vision_config"])
    return small


def _sized(config: Config, sizes: dict[int, str]) -> Config:
    small = dict(config)
    for size, keys in sizes.items():
        for key in keys.split():
            if config.get(key):
                small[key] = size
    return small


def _text(config: Config) -> Config:
    small, layers = _sized(config, _TEXT), config.get("num_hidden_layers")
    for key, value in config.items():
        if isinstance(value, list) and (len(value) == layers or key.endswith("layer_types")):
            small[key] = _each_kind(value)
    if config.get("sliding_window"):
        small["sliding_window"] = _WINDOW
    if config.get("num_key_value_heads") == config.get("num_attention_heads"):
        small["num_key_value_heads"] = small.get("num_attention_heads")  # it may know no groups
    if config.get("rope_parameters"):
        small["rope_parameters"] = _rope(config["rope_parameters"])
    return small


def _each_kind(per_layer: list[Any]) -> list[Any]:
    """The end of the shortest start that has every kind of layer."""
    period = max(map(per_layer.index, per_layer)) + 1
    return (per_layer[:period] * _LAYERS)[-_LAYERS:]


def _rope(rope: Config) -> Config:
    if "mrope_section" not in rope:
        return rope
    lanes, sections = int(_HEAD * rope.get("partial_rotary_factor", 1)) // 2, rope["mrope_section"]
    spatial = [round(lanes * section / sum(sections)) for section in sections[1:]]
    return rope | {"mrope_section": [lanes - sum(spatial), *spatial], "rope_theta": _THETA}


def _vision(config: Config) -> Config:
    small = _sized(config, _VISION)
    for key, layers in config.items():
        if key.endswith("_indexes") and layers:  # up to three, and never the first
            small[key] = list(range(1, _LAYERS))[-len(layers) :]
    return small
