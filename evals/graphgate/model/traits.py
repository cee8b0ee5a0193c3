"""What a model's own files, and SGLang, say about the checks and the variants that apply to it."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from graphgate.common import thinking
from graphgate.engine.installed import Installed
from graphgate.errors import InputError, Problem
from graphgate.model import files

_EXPERTS = ("num_experts", "n_routed_experts", "num_local_experts", "moe_num_experts")
_SWITCH = re.compile(r"\benable_thinking\b|\{%[^%]*\bif\b[^%]*(?<![.\w'\"])thinking\b")
_POINTER_BYTES = 1024  # Git LFS leaves a smaller file in the place of one that it has not fetched
_DIAL = re.compile(r"\b(?:reasoning_effort|thinking_budget)\b")
_FOR_ANY_THINK_TAG = "deepseek-r1"  # SGLang's pick even for a template that only strips thoughts
_OFF_BY_DEFAULT = ("gemma3", "llama4", "step3_vl")


@dataclass(frozen=True)
class Traits:
    model_type: str
    architecture: str
    has_kda: bool  # a kind of linear attention
    sees_images: bool
    images_need_a_flag: bool
    graphs_images: bool  # SGLang leaves its prefill graph on, though it has images
    experts: int
    heads: int
    context: int | None
    weights: int | None  # bytes, roughly
    thinks: bool
    can_stop_thinking: bool
    has_own_code: bool


def read(model: str, engine: Installed | None) -> Traits:
    """What the `engine` does not know is guessed. Raises InputError if the model can't be read."""
    if (config := files.needed_json(model, "config.json")) is None:
        raise InputError(Problem(f"{model} is no model: it has no config.json"))
    for key, kind in {"architectures": list, **dict.fromkeys(files.NESTED, dict)}.items():
        if not isinstance(config.get(key) or kind(), kind):
            what = "list" if kind is list else "mapping"
            raise InputError(Problem(f"in the config.json of {model}, `{key}` is not a {what}"))
    architecture = str(next(iter(config.get("architectures") or []), ""))

    def is_listed(listing: str, guess: bool = False) -> bool:
        listed = engine.architectures(listing) if engine else None
        return guess if listed is None else architecture in listed

    # SGLang's list also has models of sound, which say nothing of images in their config.
    is_multimodal = is_listed("multimodal_model_archs") and re.search("image|vis", str(config))
    sees_images = files.has_vision(config) or bool(is_multimodal)
    is_off_by_default = is_listed("mm_disabled_models", config.get("model_type") in _OFF_BY_DEFAULT)
    template = _chat_template(model)
    parser = engine.reasoning_parser(template) if engine and template else None
    return Traits(
        model_type=str(config.get("model_type")),
        architecture=architecture,
        has_kda="kda_layers" in str(config),
        sees_images=sees_images,
        images_need_a_flag=sees_images and is_off_by_default,
        graphs_images=is_listed("multimodal_breakable_cuda_graph_supported_model_archs"),
        experts=_experts(config),
        heads=files.text_setting(config, "num_attention_heads") or 0,
        context=files.context_length(config),
        weights=_weights(model, config),
        thinks=parser not in (None, _FOR_ANY_THINK_TAG) or _seems_to_think(template),
        can_stop_thinking=bool(_SWITCH.search(template)),
        has_own_code="auto_map" in config,
    )


def _seems_to_think(template: str) -> bool:
    """A template that only strips old thoughts from a conversation says nothing about new ones."""
    opens_a_thought = thinking.OPEN.search(template.rpartition("add_generation_prompt")[2])
    may_open_one = thinking.OPEN.search(template) and _SWITCH.search(template)
    return bool(opens_a_thought or may_open_one or _DIAL.search(template))


def _experts(config: dict[str, object]) -> int:
    return max(files.text_setting(config, key) or 0 for key in _EXPERTS)


def _chat_template(model: str) -> str:
    if text := files.needed_bytes(model, "chat_template.jinja"):
        return text.decode(errors="replace")
    for name in ("chat_template.json", "tokenizer_config.json"):
        if template := (files.needed_json(model, name) or {}).get("chat_template"):
            return str(template)
    return ""


def _weights(model: str, config: dict[str, object]) -> int | None:
    index = files.needed_json(model, "model.safetensors.index.json") or {}
    about = index.get("metadata")
    if isinstance(about, dict) and isinstance(total := about.get("total_size"), int | float):
        return int(total)
    sizes = [path.stat().st_size for path in Path(model).glob("*.safetensors") if path.exists()]
    if sizes and min(sizes) > _POINTER_BYTES:
        return sum(sizes)
    parameters = _parameters(config)
    return 2 * parameters if parameters else None  # in 16 bits


def _parameters(config: dict[str, object]) -> int | None:
    """Of the language model, as if it had plain attention. None if the config leaves out a size."""
    size, experts = functools.partial(files.text_setting, config), _experts(config)
    width, layers, inner = size("hidden_size"), size("num_hidden_layers"), size("intermediate_size")
    inner = size("moe_intermediate_size") or inner if experts else inner or 3 * (width or 0)
    has_uncounted_experts = not experts and re.search(r"experts': [\[1-9]", str(config))
    if has_uncounted_experts or not (width and layers and inner):
        return None
    layer = 4 * width**2 + 3 * width * inner * max(1, experts)
    return layers * layer + 2 * width * (size("vocab_size") or 0)
