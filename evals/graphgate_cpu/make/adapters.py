"""Writes a twin's LoRA adapters, as PEFT saves them."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file

from graphgate.errors import GraphgateError
from graphgate.twins.adapters import ADAPTERS, CONFIG, EMBEDDING, HEAD, Adapter
from graphgate.twins.twin import Twin
from graphgate_cpu import peft_files

_STRENGTH = 0.3  # the size of what an adapter adds to a module's output, whose own is about 1


def write(folder: Path, twin: Twin) -> None:
    """Write each adapter into a folder of its name. Raise GraphgateError if none would fit."""
    modules = _adaptable(twin.folder)
    for seed, adapter in enumerate(ADAPTERS):
        torch.manual_seed(seed)
        _write_one(folder / adapter.name, adapter, modules)


def _adaptable(twin_folder: Path) -> dict[str, Any]:
    """Return the language model's embedding, head and linear layers, by transformers' names."""
    config = transformers.AutoConfig.from_pretrained(twin_folder)
    auto_class = transformers.AutoModelForCausalLM
    if getattr(config, "vision_config", None):
        auto_class = transformers.AutoModelForImageTextToText
    with torch.device("meta"):
        model = auto_class.from_config(config)
    of_language = {model.get_output_embeddings(), *model.get_decoder().modules()}
    modules = {}
    for name, module in model.named_modules():
        # SGLang adapts no embedding of a class of its own, such as Gemma's, which scales.
        if module in of_language and type(module) in (torch.nn.Linear, torch.nn.Embedding):
            modules[name] = module
    if any(name.endswith(".experts") for name, _ in model.named_modules()):
        # SGLang takes the MLP's names to mean the experts too, and adapts those only on a GPU.
        return {name: module for name, module in modules.items() if not _is_of_mlp(name)}
    return modules


def _is_of_mlp(name: str) -> bool:
    return name.endswith(("gate_proj", "up_proj", "down_proj"))


def _write_one(folder: Path, adapter: Adapter, modules: dict[str, Any]) -> None:
    config: dict[str, Any] = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "r": adapter.rank,
        "lora_alpha": adapter.alpha,
        "use_rslora": adapter.is_rank_stabilised,
    }
    spread = _STRENGTH / peft_files.scale(config) / adapter.rank**0.5
    weights = {}
    targets = set()
    for name, module in modules.items():
        target = name.rpartition(".")[2]
        if target not in adapter.targets:
            continue
        targets.add(target)
        if target == EMBEDDING:
            down = torch.randn(adapter.rank, module.num_embeddings)
            width = module.embedding_dim
        else:
            down = torch.randn(adapter.rank, module.in_features) / module.in_features**0.5
            width = module.out_features
        down_key, up_key = peft_files.keys(name, is_embedding=target == EMBEDDING)
        weights[down_key] = down
        weights[up_key] = spread * torch.randn(width, adapter.rank)
    if targets <= {EMBEDDING, HEAD}:
        raise GraphgateError(f"its layers have none of {', '.join(adapter.targets)} to adapt")
    config["target_modules"] = sorted(targets)
    folder.mkdir(parents=True)
    (folder / CONFIG).write_text(json.dumps(config, indent=1))
    save_file(weights, folder / peft_files.WEIGHTS, {"format": "pt"})
