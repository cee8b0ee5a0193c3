"""What a model's own files, and SGLang, say about the checks and the variants that apply to it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphgate.common import thinking
from graphgate.engine.installed import Installed
from graphgate.errors import InputError, Problem
from graphgate.model import files

_EXPERT_COUNT_KEYS = ("num_experts", "n_routed_experts", "num_local_experts", "moe_num_experts")
_POINTER_BYTES = 1024  # Git LFS leaves a smaller file in the place of one that it has not fetched
_BYTES_PER_PARAMETER = 2  # in 16 bits
# In a chat template: `enable_thinking`, or an `{% if %}` on a variable named `thinking`.
_THINKING_SWITCH = re.compile(r"\benable_thinking\b|\{%[^%]*\bif\b[^%]*(?<![.\w'\"])thinking\b")
# In a chat template: a setting for how long the model thinks.
_THINKING_AMOUNT = re.compile(r"\b(?:reasoning_effort|thinking_budget)\b")
# SGLang picks this reasoning parser even for a template that only strips thoughts.
_PARSER_FOR_ANY_THINK_TAG = "deepseek-r1"
# The model types whose images SGLang turns off by default, for when it can't be asked.
_IMAGES_OFF_BY_DEFAULT = ("gemma3", "llama4", "step3_vl")


@dataclass(frozen=True)
class Traits:
    """The facts about a model that decide how it can be tested."""

    model_type: str
    architecture: str  # the first in its config, or ""
    has_kda: bool  # Kimi Delta Attention, a kind of linear attention
    sees_images: bool
    images_need_a_flag: bool  # SGLang takes its images only with --enable-multimodal
    graphs_images: bool  # SGLang leaves its CUDA graph for prefill on, though it has images
    experts: int  # 0 for a dense model
    heads: int  # of attention, or their groups where ranks can't split those; 0 if unknown
    context: int | None  # the most tokens that it takes
    weights: int | None  # bytes, roughly
    thinks: bool
    can_stop_thinking: bool
    has_own_code: bool  # Python files that come with the model

    @property
    def has_prefill_graph(self) -> bool:
        """Whether SGLang itself would use a prefill graph. Naming one skips its rules for that."""
        if self.has_kda or self.model_type.startswith("deepseek_v4"):
            return False
        return not self.sees_images or self.graphs_images


def read(model: str, engine: Installed | None) -> Traits:
    """Read a model's traits from its files. Raises InputError if the model can't be read.

    `engine` is the installed SGLang, if there is one. What it does not know is guessed.
    """
    config = _read_config(model)
    architecture = ""
    if config.get("architectures"):
        architecture = str(config["architectures"][0])

    def is_listed(list_name: str, guess: bool = False) -> bool:
        """Say whether one of SGLang's lists has the architecture. Without that list, guess."""
        if not engine:
            return guess
        listed = engine.architectures(list_name)
        if listed is None:
            return guess
        return architecture in listed

    # SGLang's list also has models of sound, which say nothing of images in their config.
    mentions_images = bool(re.search("image|vis", str(config)))
    is_listed_with_images = is_listed("multimodal_model_archs") and mentions_images
    sees_images = files.has_vision(config) or is_listed_with_images
    images_are_off = is_listed(
        "mm_disabled_models", guess=config.get("model_type") in _IMAGES_OFF_BY_DEFAULT
    )
    template = chat_template(model)
    heads = files.text_setting(config, "o_groups")
    if not heads:
        heads = files.text_setting(config, "num_attention_heads")
    return Traits(
        model_type=str(config.get("model_type")),
        architecture=architecture,
        has_kda="kda_layers" in str(config),
        sees_images=sees_images,
        images_need_a_flag=sees_images and images_are_off,
        graphs_images=is_listed("multimodal_breakable_cuda_graph_supported_model_archs"),
        experts=expert_count(config),
        heads=heads or 0,
        context=files.context_length(config),
        weights=_weight_bytes(model, config),
        thinks=_thinks(template, engine),
        can_stop_thinking=bool(_THINKING_SWITCH.search(template)),
        has_own_code="auto_map" in config,
    )


def has_draft(model: str) -> bool:
    """Say whether a checkpoint brings a DSPARK draft, in a subfolder or among its own weights.

    A fine-tune may keep the draft's keys in its config and drop its weights, so the index counts.
    """
    if files.needed_bytes(model, "dspark/config.json"):
        return True
    if "'dspark_" not in str(_read_config(model)):
        return False
    index = files.needed_json(model, "model.safetensors.index.json") or {}
    weights = index.get("weight_map")
    if not isinstance(weights, dict):
        return True
    return any(name.startswith("mtp.") for name in weights)


def _read_config(model: str) -> dict[str, Any]:
    """Read a model's config.json. Raises InputError if it is absent or of the wrong shape."""
    config = files.needed_json(model, "config.json")
    if config is None:
        raise InputError(Problem(f"{model} is no model: it has no config.json"))
    where = f"in the config.json of {model}"
    if config.get("architectures") and not isinstance(config["architectures"], list):
        raise InputError(Problem(f"{where}, `architectures` is not a list"))
    for key in files.NESTED:
        if config.get(key) and not isinstance(config[key], dict):
            raise InputError(Problem(f"{where}, `{key}` is not a mapping"))
    return config


def _thinks(template: str, engine: Installed | None) -> bool:
    """Say whether the model with this chat template thinks before it answers.

    A template that only strips old thoughts from a conversation says nothing about new ones, so a
    think tag alone is not enough.
    """
    if engine and template:
        parser = engine.reasoning_parser(template)
        if parser not in (None, _PARSER_FOR_ANY_THINK_TAG):
            return True
    start_of_answer = template.rpartition("add_generation_prompt")[2]
    if thinking.OPEN.search(start_of_answer):
        return True
    if thinking.OPEN.search(template) and _THINKING_SWITCH.search(template):
        return True
    return bool(_THINKING_AMOUNT.search(template))


def expert_count(config: dict[str, object]) -> int:
    """Return how many experts a layer has, or 0 if no known key says."""
    return max(files.text_setting(config, key) or 0 for key in _EXPERT_COUNT_KEYS)


def chat_template(model: str) -> str:
    """Return a model's chat template from whichever file holds it, or "" if it has none."""
    content = files.needed_bytes(model, "chat_template.jinja")
    if content:
        return content.decode(errors="replace")
    for name in ("chat_template.json", "tokenizer_config.json"):
        settings = files.needed_json(model, name) or {}
        if settings.get("chat_template"):
            return str(settings["chat_template"])
    return ""


def _weight_bytes(model: str, config: dict[str, object]) -> int | None:
    """Return the size of a model's weights: by their index, else their files, else its config."""
    index = files.needed_json(model, "model.safetensors.index.json") or {}
    metadata = index.get("metadata")
    if isinstance(metadata, dict):
        total_size = metadata.get("total_size")
        if isinstance(total_size, int | float):
            return int(total_size)

    file_sizes = []
    for path in Path(model).glob("*.safetensors"):
        if path.exists():  # it may be a broken link
            file_sizes.append(path.stat().st_size)
    if file_sizes and min(file_sizes) > _POINTER_BYTES:
        return sum(file_sizes)

    parameters = _parameter_count(config)
    if not parameters:
        return None
    return _BYTES_PER_PARAMETER * parameters


def _parameter_count(config: dict[str, object]) -> int | None:
    """Estimate the language model's parameters, as if it had plain attention.

    Return None if the config leaves out a size, or counts its experts under a key unknown to us.
    """
    width = files.text_setting(config, "hidden_size")
    layers = files.text_setting(config, "num_hidden_layers")
    if not width or not layers:
        return None

    experts = expert_count(config)
    # A key at any depth that ends in `experts`, and holds a list or a number above 0.
    mentions_experts = re.search(r"experts': [\[1-9]", str(config))
    if mentions_experts and not experts:
        return None

    mlp_width = files.text_setting(config, "intermediate_size")
    if experts:
        mlp_width = files.text_setting(config, "moe_intermediate_size") or mlp_width
    elif not mlp_width:
        mlp_width = 3 * width
    if not mlp_width:
        return None

    attention = 4 * width**2  # query, key, value and output
    mlp = 3 * width * mlp_width * max(1, experts)  # gate, up and down
    vocabulary = files.text_setting(config, "vocab_size") or 0
    embeddings = 2 * width * vocabulary  # input and output
    return layers * (attention + mlp) + embeddings
