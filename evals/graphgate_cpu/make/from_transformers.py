"""Writes the twin of a model type of transformers, or of a model's own small files."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import transformers
from safetensors.torch import load_file, save_file

from graphgate.errors import GraphgateError, suggest
from graphgate.suite.document import merge
from graphgate.twins import families
from graphgate.twins.families import Family
from graphgate.twins.twin import Twin, sections
from graphgate_cpu.make import random_model, shrink, tokens
from graphgate_cpu.make.quantising.sizes import widened
from graphgate_cpu.make.switches import switched

# The tokens of an image, where a processor takes images of any size.
_FEWEST_IMAGE_TOKENS = 4
_MOST_IMAGE_TOKENS = 64


def write(folder: Path, twin: Twin, sizes: Mapping[str, int]) -> None:
    """Write the config, the processor and the weights, as a published checkpoint has them.

    `sizes` are those that a quantisation scheme needs. The weights are still in float32.
    """
    if twin.original:
        config, processor = _of_model(twin.original, sizes)
    else:
        config, processor = _of_type(twin, sizes)
    family = families.of(config.model_type)
    image_processor = getattr(processor, "image_processor", None)
    if image_processor and (twin.original or "size" not in family.pixels):
        _limit_area(image_processor, family)
    random_model.of(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    _config_as_published(folder, config, family)
    _weights_as_published(folder, family)
    for name, content in family.more_files.items():
        (folder / name).write_text(json.dumps(content))


def _of_model(model: str, sizes: Mapping[str, int]) -> tuple[Any, Any]:
    """Return a real model's config, shrunk and not quantised, and its own processor."""
    config = transformers.AutoConfig.from_pretrained(model, trust_remote_code=False)
    processor = transformers.AutoProcessor.from_pretrained(model, trust_remote_code=False)
    settings = config.to_dict()
    for section in sections(settings):
        section.pop("quantization_config", None)
    small = _resized(settings, families.of(config.model_type), sizes)
    return type(config).from_dict(small), processor


def _of_type(twin: Twin, sizes: Mapping[str, int]) -> tuple[Any, Any]:
    """Return a type's default config, shrunk, and a tokenizer or processor that fits it."""
    family = families.of(twin.model_type)
    model_type = family.built_as or _as_transformers_spells(twin.model_type)
    config_class = transformers.CONFIG_MAPPING[model_type]
    defaults = merge(config_class().to_dict(), family.config)
    full_size = config_class.from_dict(switched(defaults, twin))
    settings = _resized(full_size.to_dict(), family, sizes)
    text = settings.get("text_config", settings)
    if not text:
        raise GraphgateError("transformers' default config for it has no language model")
    _settle_defaults(settings, text)
    tokenizer = tokens.with_template(family)
    _fit_to_tokenizer(settings, text, tokenizer)
    config = config_class.from_dict(settings | tokens.ids(tokenizer, family))
    if not settings.get("vision_config"):
        return config, tokenizer
    if not family.image:
        of_model = Twin(original="MODEL").name
        ways = f"use {of_model}, or add graphgate/twins/families/{model_type}.yaml"
        raise GraphgateError(f"how {twin.model_type} marks an image is not known; {ways}")
    return config, tokens.processor(model_type, family, tokenizer)


def _resized(settings: dict[str, Any], family: Family, sizes: Mapping[str, int]) -> dict[str, Any]:
    """Shrink a config, and widen it again to the sizes of a quantisation scheme.

    transformers tells transposed experts by their shape, so those must not be square.
    """
    if family.transposed and "moe_intermediate_size" in sizes:
        sizes = {**sizes, "moe_intermediate_size": sizes["moe_intermediate_size"] * 3 // 2}
    return widened(_shrunk(settings, family), sizes)


def _shrunk(settings: dict[str, Any], family: Family) -> dict[str, Any]:
    """Shrink a config by the general rules, and then give it the family's own sizes."""
    small = shrink.shrunk(settings)
    text = small.get("text_config") or small
    text.update(family.sizes)
    return small


def _as_transformers_spells(dashed_type: str) -> str:
    """Return the name of a model type in transformers, or raise GraphgateError if it has none."""
    known = {families.dashed(name): name for name in transformers.CONFIG_MAPPING}
    if dashed_type not in known:
        hint = suggest(dashed_type, [*known, *families.all_families()])
        raise GraphgateError(f"transformers has no model type {dashed_type}; {hint}")
    return str(known[dashed_type])


def _settle_defaults(settings: dict[str, Any], text: dict[str, Any]) -> None:
    """Mend the defaults of transformers with which its own models can't run."""
    if text.get("head_dim", 0) is None:
        text["head_dim"] = text["hidden_size"] // text["num_attention_heads"]
    if "tie_word_embeddings" in text and "tie_word_embeddings" in settings:
        text["tie_word_embeddings"] = settings["tie_word_embeddings"]


def _fit_to_tokenizer(settings: dict[str, Any], text: dict[str, Any], tokenizer: Any) -> None:
    """Pad the tokenizer, so that every id has a text, and give the config its size and its ids."""
    tokens.pad(tokenizer)
    size = len(tokenizer)
    text["vocab_size"] = size
    if "vocab_size_per_layer_input" in text:
        text["vocab_size_per_layer_input"] = size
    for key in ("bos_token_id", "eos_token_id", "pad_token_id"):
        settings[key] = getattr(tokenizer, key)
        text[key] = getattr(tokenizer, key)


def _limit_area(image_processor: Any, family: Family) -> None:
    """Keep an image to a few tokens, if the processor's limits are areas in pixels."""
    merge_size = getattr(image_processor, "merge_size", None)
    if not (merge_size and image_processor.size and image_processor.size.get("longest_edge")):
        return
    token_area = (image_processor.patch_size * merge_size) ** 2
    if family.counts_frames:
        token_area *= image_processor.temporal_patch_size
    image_processor.size["shortest_edge"] = _FEWEST_IMAGE_TOKENS * token_area
    image_processor.size["longest_edge"] = _MOST_IMAGE_TOKENS * token_area


def _config_as_published(folder: Path, config: Any, family: Family) -> None:
    """Add the keys that SGLang reads in published configs, and that transformers leaves out."""
    saved = merge(json.loads((folder / "config.json").read_text()), family.also_saved)
    text = saved.get("text_config", saved)
    for alias, key in config.get_text_config().attribute_map.items():
        if key in text:
            text[alias] = text[key]
    if "hidden_activation" in text:
        text.setdefault("hidden_act", text["hidden_activation"])
    (folder / "config.json").write_text(json.dumps(saved, indent=1))


def _weights_as_published(folder: Path, family: Family) -> None:
    """Give the weights their published names and shapes.

    transformers reads several layouts of a checkpoint, and may save one that SGLang can't load.
    """
    weights = {}
    for name, weight in load_file(folder / "model.safetensors").items():
        if family.transposed and re.search(family.transposed, name):
            weight = weight.mT.contiguous()
        for pattern, replacement in family.renamed.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = weight.clone()  # it is mapped from the file that is about to be replaced
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    if family.also_in:
        (folder / family.also_in).mkdir()
        (folder / family.also_in / "model.safetensors").symlink_to("../model.safetensors")
    if family.has_index:
        index = {"metadata": {}, "weight_map": dict.fromkeys(weights, "model.safetensors")}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
