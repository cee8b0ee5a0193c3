"""What a model's own files say about the checks and the variants that apply to it."""

import re
from dataclasses import dataclass
from pathlib import Path

from graphgate.common import thinking
from graphgate.errors import InputError, Problem
from graphgate.model import files

_EXPERTS = ("num_experts", "n_routed_experts", "num_local_experts")
_SWITCH = re.compile(r"\benable_thinking\b|\{%[^%]*\bif\b[^%]*(?<![.\w'\"])thinking\b")


@dataclass(frozen=True)
class Traits:
    model_type: str
    architecture: str
    has_kda: bool  # a kind of linear attention
    sees_images: bool
    experts: int
    heads: int
    context: int | None
    weights: int | None  # bytes, roughly
    thinks: bool
    can_stop_thinking: bool
    has_own_code: bool


def read(model: str) -> Traits:
    """Raises InputError if the model can't be reached."""
    if (config := files.needed_json(model, "config.json")) is None:
        raise InputError(Problem(f"{model} is no model: it has no config.json"))
    template = _chat_template(model)
    thinks = bool(thinking.OPEN.search(template))
    # A template that only strips old thoughts from a conversation says nothing about new ones.
    opens_a_thought = thinking.OPEN.search(template.rpartition("add_generation_prompt")[2])
    return Traits(
        model_type=str(config.get("model_type")),
        architecture=str(next(iter(config.get("architectures") or []), "")),
        has_kda="kda_layers" in str(config),
        sees_images=files.has_vision(config),
        experts=max(files.text_setting(config, key) or 0 for key in _EXPERTS),
        heads=files.text_setting(config, "num_attention_heads") or 0,
        context=files.context_length(config),
        weights=_weights(model, config),
        thinks=thinks and bool(opens_a_thought or _SWITCH.search(template)),
        can_stop_thinking=bool(_SWITCH.search(template)),
        has_own_code="auto_map" in config,
    )


def _chat_template(model: str) -> str:
    if text := files.needed_bytes(model, "chat_template.jinja"):
        return text.decode(errors="replace")
    for name in ("chat_template.json", "tokenizer_config.json"):
        if template := (files.needed_json(model, name) or {}).get("chat_template"):
            return str(template)
    return ""


def _weights(model: str, config: dict[str, object]) -> int | None:
    index = files.needed_json(model, "model.safetensors.index.json") or {}
    if isinstance(total := (index.get("metadata") or {}).get("total_size"), int | float):
        return int(total)
    if total := sum(path.stat().st_size for path in Path(model).glob("*.safetensors")):
        return total
    width, layers = (files.text_setting(config, k) for k in ("hidden_size", "num_hidden_layers"))
    return 24 * width**2 * layers if width and layers else None  # a dense model, in 16 bits
