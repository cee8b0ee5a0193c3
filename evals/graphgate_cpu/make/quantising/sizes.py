"""Widens a shrunk config to the sizes that a quantisation scheme needs."""

import copy
from collections.abc import Mapping

from graphgate_cpu.make.shrink import Config

# The keys of a vision tower that have to be as wide as the language model.
_INTO_THE_TEXT = ("out_hidden_size", "projector_output_dim", "output_proj_dims")


def widened(small: Config, sizes: Mapping[str, int]) -> Config:
    """Return a config with these sizes in its language model, and with those that follow."""
    config = copy.deepcopy(small)
    before = small.get("text_config") or small
    text = config.get("text_config") or config
    for key, size in sizes.items():
        if isinstance(before.get(key), int) and before[key]:
            text[key] = size
    if text == before:
        return config
    _fit_latent_heads(before, text)
    _fit_rotary_sections(before, text)
    _fit_tower(config.get("vision_config") or {}, text["hidden_size"])
    return config


def _fit_latent_heads(before: Config, text: Config) -> None:
    """Set the sizes that follow from the two parts of a latent attention's head."""
    if not text.get("qk_rope_head_dim"):
        return
    if before.get("head_dim") == before["qk_rope_head_dim"]:
        text["head_dim"] = text["qk_rope_head_dim"]
    if "qk_head_dim" in text:
        text["qk_head_dim"] = text["qk_rope_head_dim"] + text["qk_nope_head_dim"]


def _fit_rotary_sections(before: Config, text: Config) -> None:
    """Let M-RoPE's sections grow with the head."""
    rope = text.get("rope_parameters") or {}
    if "mrope_section" in rope:
        growth = _head_size(text) // _head_size(before)
        rope["mrope_section"] = [lanes * growth for lanes in rope["mrope_section"]]


def _head_size(text: Config) -> int:
    return int(text.get("head_dim") or text["hidden_size"] // text["num_attention_heads"])


def _fit_tower(vision: Config, width: int) -> None:
    """Make a vision tower's output as wide as the language model."""
    for key in _INTO_THE_TEXT:
        if vision.get(key):
            vision[key] = width
    if vision.get("embed_dim"):  # that is the tower's width, and this is its output's
        vision["hidden_size"] = width
