"""Writes a twin's folder, from a model type of transformers or from a model's own small files."""

import json
import re
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file

from graphgate.errors import GraphgateError, suggest
from graphgate.model import tiny
from graphgate.suite.document import merge
from graphgate_cpu.twins import families, shrink, tokens
from graphgate_cpu.twins.families import Family

_MOST_WEIGHTS = 100_000_000  # a real vocabulary takes up to 70 million of them
_IMAGE_TOKENS = 4, 64  # the fewest and the most, where a processor takes images of any size


def write(folder: Path, name: str) -> None:
    """Raises GraphgateError, or whatever transformers raises, if there can be no such twin."""
    original = tiny.original_of(name)
    config, processor = _of_model(original) if original else _of_type(name)
    family, images = families.of(config.model_type), getattr(processor, "image_processor", None)
    if images and (original or "size" not in family.pixels):
        _limit_area(images)
    model = _model(config)
    _randomise(model)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    _as_published(folder, config, family)


def _of_model(model: str) -> tuple[Any, Any]:
    config = transformers.AutoConfig.from_pretrained(model, trust_remote_code=False)
    processor = transformers.AutoProcessor.from_pretrained(model, trust_remote_code=False)
    settings = config.to_dict()
    settings.pop("quantization_config", None)
    return type(config).from_dict(shrink.shrunk(settings)), processor


def _of_type(twin: str) -> tuple[Any, Any]:
    written = tiny.type_of(twin)
    known = {name.replace("_", "-"): name for name in transformers.CONFIG_MAPPING}
    if written not in known:
        raise GraphgateError(f"transformers has no model type {written}; {suggest(written, known)}")
    family, kind = families.of(known[written]), transformers.CONFIG_MAPPING[known[written]]
    usual = merge(kind().to_dict(), family.config)
    full_size = kind.from_dict(_switched(usual, tiny.switches(twin)))
    settings, tokenizer = (
        shrink.shrunk(full_size.to_dict()),
        tokens.tokenizer(known[written], family),
    )
    text = settings.get("text_config", settings)
    text["vocab_size"] = -(-len(tokenizer) // 64) * 64  # SGLang pads it so in any case
    if text.get("head_dim", 0) is None:  # a default of transformers, which not all its models take
        text["head_dim"] = text["hidden_size"] // text["num_attention_heads"]
    if "vocab_size_per_layer_input" in text:
        text["vocab_size_per_layer_input"] = text["vocab_size"]
    tokenizer.add_tokens([f"<{number}>" for number in range(len(tokenizer), text["vocab_size"])])
    for role in ("bos", "eos", "pad"):
        for section in (settings, text):
            section[f"{role}_token_id"] = getattr(tokenizer, f"{role}_token_id")
    if "tie_word_embeddings" in text.keys() & settings.keys():  # their defaults may disagree
        text["tie_word_embeddings"] = settings["tie_word_embeddings"]
    for key, token in family.tokens.items():
        settings[key] = tokenizer.convert_tokens_to_ids(token)
    if not settings.get("vision_config"):
        return kind.from_dict(settings), tokenizer
    if not family.image:
        ways = f"use {tiny.OF_MODEL}MODEL, or add it to graphgate_cpu/twins/families.yaml"
        raise GraphgateError(f"how {written} marks an image is not known; {ways}")
    return kind.from_dict(settings), tokens.processor(known[written], family, tokenizer)


def _switched(config: dict[str, Any], switches: dict[str, bool]) -> dict[str, Any]:
    known = tiny.booleans(config)
    for key, is_on in switches.items():
        if key not in known:
            raise GraphgateError(f"its config has no true or false {key}; {suggest(key, known)}")
        for section in tiny.sections(config):
            if key in section:
                section[key] = is_on
    return config


def _limit_area(images: Any) -> None:
    if getattr(images, "merge_size", None) and images.size.get("longest_edge"):
        area = (images.patch_size * images.merge_size) ** 2
        if type(images).__name__.startswith("Glm"):  # it counts an image as two frames
            area *= images.temporal_patch_size
        images.size["shortest_edge"], images.size["longest_edge"] = (
            n * area for n in _IMAGE_TOKENS
        )


def _model(config: Any) -> Any:
    has_images = getattr(config, "vision_config", None)
    auto = (
        transformers.AutoModelForImageTextToText
        if has_images
        else transformers.AutoModelForCausalLM
    )
    if type(config) not in auto._model_mapping:
        raise GraphgateError(f"{config.model_type} is no model that generates text")
    with torch.device("meta"):
        count = auto.from_config(config).num_parameters()
    if count > _MOST_WEIGHTS:
        cause = "its config has sizes that graphgate_cpu/twins/shrink.py does not know"
        raise GraphgateError(f"it would still have {count:,} weights, as {cause}")
    torch.manual_seed(0)
    return auto.from_config(config, dtype=torch.float32)


def _randomise(model: Any) -> None:
    """Matrices keep their input's scale. No bias is 0 and no norm is 1, so a lost one shows."""
    head = model.get_output_embeddings().weight
    tables = {id(part.weight) for part in model.modules() if isinstance(part, torch.nn.Embedding)}
    with torch.no_grad():
        for weight in model.parameters():
            if weight is head:  # or all tokens would be about as likely, and no fault would show
                weight.normal_(std=3 / shrink.WIDTH**0.5)
            elif id(weight) in tables:
                weight.normal_()
            elif weight.ndim <= 1:
                weight.add_(0.1 * torch.randn_like(weight))
            else:
                inputs = weight.shape[-1] if weight.ndim <= 3 else weight[0].numel()
                weight.normal_(std=inputs**-0.5)
        saved = model.state_dict()
        for name, buffer in model.named_buffers():  # such as a router's bias
            if name in saved and buffer.is_floating_point() and buffer.ndim == 1:
                buffer.add_(0.1 * torch.randn_like(buffer))
        if id(head) in tables:
            _stop_echo(model.get_decoder())


def _stop_echo(decoder: Any) -> None:
    """A tied head would repeat the last token so surely that no fault could show.

    So half of the last norm's gains go from 1 to -1, whether it stores them as 1 or as 0.
    """
    norms = [part for part in decoder.children() if "Norm" in type(part).__name__]
    if norms and getattr(norms[-1], "weight", None) is not None:
        norms[-1].weight[::2] -= 2


def _as_published(folder: Path, config: Any, family: Family) -> None:
    """transformers reads several layouts of a checkpoint, and may save one that SGLang can't."""
    saved = merge(json.loads((folder / "config.json").read_text()), family.also_saved)
    text = saved.get("text_config", saved)
    for alias, key in config.get_text_config().attribute_map.items():
        if key in text:
            text[alias] = text[key]
    if "hidden_activation" in text:  # published configs give it under both names
        text.setdefault("hidden_act", text["hidden_activation"])
    (folder / "config.json").write_text(json.dumps(saved, indent=1))
    weights = {}
    for name, weight in load_file(folder / "model.safetensors").items():
        is_turned = family.transposed and re.search(family.transposed, name)
        for pattern, replacement in family.renamed.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = weight.mT.contiguous() if is_turned else weight.clone()
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    if family.has_index:
        index = {"metadata": {}, "weight_map": dict.fromkeys(weights, "model.safetensors")}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
