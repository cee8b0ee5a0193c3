"""Writes a twin's LoRA adapters, as PEFT saves them."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file

from graphgate.errors import GraphgateError
from graphgate.twins.adapters import ADAPTERS, CONFIG, MLP, Adapter
from graphgate.twins.twin import Twin
from graphgate_cpu import peft_files
from graphgate_cpu.make import random_model
from graphgate_cpu.peft_files import Place

_STRENGTH = 0.3  # the size of what an adapter adds to a module's output, whose own is about 1


def write(folder: Path, twin: Twin) -> None:
    """Write each adapter into a folder of its name. Raise GraphgateError if one fits no layer."""
    model = _without_weights(twin.dequantised_folder)
    places = _of_the_language_model(model)
    has_experts = any(name.endswith(".experts") for name, _ in model.named_modules())
    for seed, adapter in enumerate(ADAPTERS):
        targets = set(adapter.targets)
        if has_experts and not adapter.adapts_experts:
            targets -= set(MLP)  # SGLang would take these names to mean the experts too
        adapted = {name: place for name, place in places.items() if _target(name) in targets}
        if not (adapted or adapter.adapts_experts):
            raise GraphgateError(f"its layers have none of {', '.join(adapter.targets)} to adapt")
        torch.manual_seed(seed)
        _write_one(folder / adapter.name, adapter, adapted)


def _without_weights(twin_folder: Path) -> Any:
    config = transformers.AutoConfig.from_pretrained(twin_folder)
    with torch.device("meta"):
        return random_model.auto_class(config).from_config(config)


def _of_the_language_model(model: Any) -> dict[str, Place]:
    """Return the matrices of the embedding, the layers and the head, which SGLang can adapt."""
    embedding = model.get_input_embeddings()
    head = model.get_output_embeddings()
    modules = {head, *model.get_decoder().modules()}
    # SGLang adapts no embedding of a class of its own, such as Gemma's, nor the head tied to that.
    if type(embedding) is not torch.nn.Embedding:
        modules -= {embedding, head}
    places = peft_files.places(model)
    return {name: place for name, place in places.items() if place.module in modules}


def _target(name: str) -> str:
    return name.rpartition(".")[2]


def _write_one(folder: Path, adapter: Adapter, places: dict[str, Place]) -> None:
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "r": adapter.rank,
        "lora_alpha": adapter.alpha,
        "use_rslora": adapter.is_rank_stabilised,
        "target_modules": sorted({_target(name) for name in places}),
    }
    spread = _STRENGTH / peft_files.scale(config) / adapter.rank**0.5
    weights = {}
    for name, place in places.items():
        if place.is_embedding:
            tokens, outputs = place.matrix.shape
            down = torch.randn(adapter.rank, tokens)
        else:
            outputs, inputs = place.matrix.shape
            down = torch.randn(adapter.rank, inputs) / inputs**0.5
        down_key, up_key = peft_files.keys(name, is_embedding=place.is_embedding)
        weights[down_key] = down
        weights[up_key] = spread * torch.randn(outputs, adapter.rank)
    folder.mkdir(parents=True)
    (folder / CONFIG).write_text(json.dumps(config, indent=1))
    save_file(weights, folder / peft_files.WEIGHTS, {"format": "pt"})
