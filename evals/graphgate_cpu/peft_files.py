"""LoRA adapters in PEFT's format, and how the oracle merges one into a model's weights."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from graphgate.twins.adapters import CONFIG

WEIGHTS = "adapter_model.safetensors"
_PREFIX = "base_model.model."
# With any of these set, PEFT computes something else than `merged` does.
_NOT_FOLLOWED = """use_dora lora_bias rank_pattern alpha_pattern fan_in_fan_out layer_replication
    alora_invocation_tokens"""


def keys(module: str, *, is_embedding: bool) -> tuple[str, str]:
    """Return the names of a module's two factors: the one that goes down to the rank, and up."""
    if is_embedding:
        return f"{_PREFIX}{module}.lora_embedding_A", f"{_PREFIX}{module}.lora_embedding_B"
    return f"{_PREFIX}{module}.lora_A.weight", f"{_PREFIX}{module}.lora_B.weight"


def scale(config: dict[str, Any]) -> float:
    """Return what the product of an adapter's factors is multiplied by."""
    if config.get("use_rslora"):
        return float(config["lora_alpha"] / config["r"] ** 0.5)
    return float(config["lora_alpha"] / config["r"])


@contextlib.contextmanager
def merged(model: Any, adapter: str | None) -> Iterator[None]:
    """Add the adapter in this folder to the model's weights, for as long as the block lasts.

    A module gets a new weight. So a head that is tied to the embedding keeps apart, as in PEFT.
    """
    originals = {}
    try:
        if adapter:
            for module, change in _changes(model, Path(adapter)).items():
                originals[module] = module.weight
                module.weight = torch.nn.Parameter(module.weight + change, requires_grad=False)
        yield
    finally:
        for module, weight in originals.items():
            module.weight = weight


def _changes(model: Any, folder: Path) -> dict[Any, torch.Tensor]:
    """Return what to add to each module's weight. Raise ValueError unless that is all it does."""
    config = json.loads((folder / CONFIG).read_bytes())
    for key in _NOT_FOLLOWED.split():
        if config.get(key):
            raise ValueError(f"the oracle can't follow `{key}` of the adapter in {folder}")
    factors = load_file(folder / WEIGHTS)
    changes = {}
    for name, module in model.named_modules():
        is_embedding = isinstance(module, torch.nn.Embedding)
        down_key, up_key = keys(name, is_embedding=is_embedding)
        if down_key not in factors:
            continue
        change = scale(config) * factors.pop(up_key).float() @ factors.pop(down_key).float()
        if is_embedding:
            change = change.T
        changes[module] = change
    for key in factors:
        if ".base_layer." not in key:  # PEFT saves a copy of an embedding that it adapts
            raise ValueError(f"the model has no place for {key} of the adapter in {folder}")
    return changes
