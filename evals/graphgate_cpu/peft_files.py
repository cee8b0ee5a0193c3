"""LoRA adapters in PEFT's format, and how the oracle merges one into a model's weights."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Place:
    """Where one matrix is in a model of transformers."""

    module: Any
    parameter: str
    index: tuple[int | slice, ...] = ()  # within the parameter, if that holds several

    @property
    def matrix(self) -> Any:
        return getattr(self.module, self.parameter)[self.index]

    @property
    def is_embedding(self) -> bool:
        return isinstance(self.module, torch.nn.Embedding)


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


def places(model: Any) -> dict[str, Place]:
    """Return each matrix of a model that an adapter may have factors for, by its name there.

    transformers stacks a layer's experts, and an adapter has them one by one.
    """
    by_name = {}
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Linear | torch.nn.Embedding):
            by_name[name] = Place(module, "weight")
        elif _are_stacked_experts(module):
            count, _, width = module.down_proj.shape
            for expert in range(count):
                gate = (expert, slice(width))
                up = (expert, slice(width, None))
                by_name[f"{name}.{expert}.gate_proj"] = Place(module, "gate_up_proj", gate)
                by_name[f"{name}.{expert}.up_proj"] = Place(module, "gate_up_proj", up)
                by_name[f"{name}.{expert}.down_proj"] = Place(module, "down_proj", (expert,))
    return by_name


def _are_stacked_experts(module: Any) -> bool:
    """Say whether a module has experts in the usual layout, with all gate rows before the rest."""
    gate_up: Any = getattr(module, "gate_up_proj", None)
    if not torch.is_tensor(gate_up) or getattr(module, "is_transposed", False):
        return False
    count, hidden, width = module.down_proj.shape
    return bool(gate_up.shape == (count, 2 * width, hidden))


@contextlib.contextmanager
def merged(model: Any, adapter: str | None) -> Iterator[None]:
    """Add the adapter in this folder to the model's weights, for as long as the block lasts.

    A module gets a new weight. So a head that is tied to the embedding keeps apart, as in PEFT.
    """
    changes = _changes(model, Path(adapter)) if adapter else []
    originals = {}
    for place, change in changes:
        if (place.module, place.parameter) not in originals:
            weight = getattr(place.module, place.parameter)
            originals[place.module, place.parameter] = weight
            copy = torch.nn.Parameter(weight.detach().clone(), requires_grad=False)
            setattr(place.module, place.parameter, copy)
        place.matrix.add_(change)
    try:
        yield
    finally:
        for (module, parameter), weight in originals.items():
            setattr(module, parameter, weight)


def _changes(model: Any, folder: Path) -> list[tuple[Place, torch.Tensor]]:
    """Return what an adapter adds to each matrix. Raise ValueError unless that is all it does."""
    config = json.loads((folder / CONFIG).read_bytes())
    for key in _NOT_FOLLOWED.split():
        if config.get(key):
            raise ValueError(f"the oracle can't follow `{key}` of the adapter in {folder}")
    factors = load_file(folder / WEIGHTS)
    changes = []
    for name, place in places(model).items():
        down_key, up_key = keys(name, is_embedding=place.is_embedding)
        if down_key not in factors:
            continue
        change = scale(config) * factors.pop(up_key).float() @ factors.pop(down_key).float()
        if place.is_embedding:
            change = change.T
        changes.append((place, change))
    for key in factors:
        if ".base_layer." not in key:  # PEFT saves a copy of an embedding that it adapts
            raise ValueError(f"the model has no place for {key} of the adapter in {folder}")
    return changes
