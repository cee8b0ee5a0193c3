"""Writes the twin of a family that transformers does not have.

The family's file has the whole config, and a module of layouts/ has the names and shapes of the
weights.
"""

import importlib
import json
from pathlib import Path

import torch
from safetensors.torch import save_file

from graphgate.twins import families
from graphgate.twins.twin import Twin
from graphgate_cpu.make import tokens
from graphgate_cpu.make.switches import switched


def write(folder: Path, twin: Twin) -> None:
    """Write the tokenizer, the config and the weights."""
    family = families.of(twin.model_type)
    tokenizer = tokens.without_template(family)
    tokenizer.save_pretrained(folder)

    ends = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    config = switched(family.config, twin) | ends | tokens.ids(tokenizer, family)
    config["vocab_size"] = len(tokenizer)
    (folder / "config.json").write_text(json.dumps(config, indent=1))
    (folder / "generation_config.json").write_text(json.dumps(ends, indent=1))

    layout = importlib.import_module(f"graphgate_cpu.make.layouts.{family.layout}")
    torch.manual_seed(0)
    save_file(layout.weights(config), folder / "model.safetensors", {"format": "pt"})
