"""Writes the twin of a family that transformers does not have.

The config is a model's own, or else the one in the family's file. A module of layouts/ shrinks it,
and has the names and shapes of the weights.
"""

import importlib
import json
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

import torch
import transformers
from safetensors.torch import save_file

from graphgate.errors import GraphgateError
from graphgate.twins.families import Family
from graphgate.twins.twin import Twin, sections
from graphgate_cpu.make import tokens
from graphgate_cpu.make.shrink import Config
from graphgate_cpu.make.switches import switched


def write_of_type(folder: Path, twin: Twin, family: Family, sizes: Mapping[str, int]) -> None:
    """Write a twin of the config in the family's file, with a tokenizer of its own."""
    tokenizer = tokens.without_template(family)
    tokenizer.save_pretrained(folder)
    config = switched(family.config, twin)
    for key, token_id in tokens.ids(tokenizer, family).items():
        for section in sections(config):
            if key in section:
                section[key] = token_id
    _layout_of(family).fit(config, tokenizer)
    _write_model(folder, config, family, sizes)


def write_of_model(
    folder: Path, model: str, config: Config, family: Family, sizes: Mapping[str, int]
) -> None:
    """Write a twin of a real model's config, not quantised, with that model's tokenizer."""
    try:
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(model)
    except (OSError, ValueError) as error:
        raise GraphgateError("it has no tokenizer.json that can be read") from error
    tokenizer.save_pretrained(folder)
    config.pop("quantization_config", None)
    try:
        _write_model(folder, config, family, sizes)
    except KeyError as key:
        raise GraphgateError(f"its config.json lacks {key}, which {family.config_of} has") from key


def _layout_of(family: Family) -> ModuleType:
    return importlib.import_module(f"graphgate_cpu.make.layouts.{family.layout}")


def _write_model(folder: Path, full_size: Config, family: Family, sizes: Mapping[str, int]) -> None:
    """Write the shrunk config and its weights. `sizes` are those that a quantisation needs."""
    layout = _layout_of(family)
    config = layout.shrunk(full_size)
    config["text_config"] |= sizes
    ends = {key: config[key] for key in ("bos_token_id", "eos_token_id")}
    (folder / "config.json").write_text(json.dumps(config, indent=1))
    (folder / "generation_config.json").write_text(json.dumps(ends, indent=1))
    torch.manual_seed(0)
    save_file(layout.weights(config), folder / "model.safetensors", {"format": "pt"})
