"""Rewrites a twin's folder in a quantisation scheme."""

import json
import re
import shutil
import zlib
from fnmatch import fnmatchcase
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from graphgate.twins import schemes
from graphgate_cpu.make.quantising.scheme import IN_LAYERS, Scheme, Stored, UnfitError
from graphgate_cpu.make.shrink import Config

_WEIGHTS = "model.safetensors"
_SPELLINGS = ("ignored_layers", "modules_to_not_convert")
_TOWER = re.compile("visual|vision|audio|projector")
# The sides of the tiles that get a gain of their own, and how many octaves it may be from 1.
_TILES = ((128, 1.0), (32, 0.5))


def quantise(folder: Path, scheme: Scheme) -> None:
    """Store a twin's weights in a scheme, with a copy that has the values which they stand for."""
    exact = {name: weight.clone() for name, weight in load_file(folder / _WEIGHTS).items()}
    left_out_key = _left_out_key(scheme)
    listed = list(scheme.config.get(left_out_key) or [])
    tensors: dict[str, Tensor] = {}
    unlisted = []
    for name, weight in exact.items():
        module = name.removesuffix(".weight")
        if is_listed(module, listed):
            tensors[name] = weight
            continue
        stored = _stored(name, weight, scheme)
        if stored:
            tensors |= stored.tensors
            exact[name] = stored.values
            continue
        tensors[name] = weight
        if _is_matrix(name, weight) and (_TOWER.search(module) or re.search(IN_LAYERS, module)):
            unlisted.append(module)  # or SGLang would take it to be quantised
    if tensors.keys() == exact.keys():
        raise UnfitError("none of its layers has a name and a shape that the scheme knows")

    shutil.copytree(folder, folder / schemes.DEQUANTISED, ignore=lambda *_: [schemes.DEQUANTISED])
    _save(folder / schemes.DEQUANTISED, exact)
    _save(folder, tensors)
    quantisation = dict(scheme.config)
    if unlisted:
        quantisation[left_out_key] = listed + unlisted
    _add_to_config(folder, quantisation)


def _left_out_key(scheme: Scheme) -> str:
    """Return the key that lists plain modules. SGLang's `fp8` reads the first of two spellings."""
    if scheme.left_out_key in _SPELLINGS:
        for key in _SPELLINGS:
            if key in scheme.config:
                return key
    return scheme.left_out_key


def is_listed(module: str, patterns: list[str]) -> bool:
    """Say whether a config's list has a module: by `re:`, by a glob, or by a run of its parts."""
    for pattern in patterns:
        if pattern.startswith("re:"):
            if re.match(pattern.removeprefix("re:"), module):
                return True
        elif fnmatchcase(module, pattern) or f".{pattern.strip('.')}." in f".{module}.":
            return True
    return False


def _is_matrix(name: str, weight: Tensor) -> bool:
    return name.endswith(".weight") and weight.ndim == 2


def _stored(name: str, weight: Tensor, scheme: Scheme) -> Stored | None:
    """Return a weight as the scheme stores it, or None if it stays as it is."""
    module = name.removesuffix(".weight")
    if not re.search(scheme.modules, module):
        return None
    is_stack = weight.ndim == 3 and "experts" in name
    if is_stack and not scheme.takes_stacked_experts:
        raise UnfitError("its checkpoint has all of a layer's experts in one tensor")
    if not (is_stack or _is_matrix(name, weight)):
        return None
    torch.manual_seed(zlib.crc32(module.encode()))
    uneven = _uneven(weight.flatten(0, -2)).view_as(weight)
    return scheme.store(module, uneven, scheme.config)


def _uneven(weight: Tensor) -> Tensor:
    """Give each tile of a weight a gain of its own.

    Random tiles all have about the same largest value, so a misplaced scale would hardly show.
    """
    rows, columns = weight.shape
    gains = torch.ones_like(weight)
    for side, octaves in _TILES:
        exponents = torch.empty(-(-rows // side), -(-columns // side)).uniform_(-octaves, octaves)
        spread = exponents.repeat_interleave(side, 0).repeat_interleave(side, 1)
        gains *= 2 ** spread[:rows, :columns]
    return weight * gains * 0.8  # which leaves the outputs about as large as they were


def _save(folder: Path, tensors: dict[str, Tensor]) -> None:
    """Replace a folder's weights, and their index if it has one."""
    contiguous = {name: tensor.contiguous() for name, tensor in tensors.items()}
    save_file(contiguous, folder / _WEIGHTS, {"format": "pt"})
    index_file = folder / f"{_WEIGHTS}.index.json"
    if index_file.exists():
        index = {"metadata": {}, "weight_map": dict.fromkeys(tensors, _WEIGHTS)}
        index_file.write_text(json.dumps(index))


def _add_to_config(folder: Path, quantisation: Config) -> None:
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = quantisation
    (folder / "config.json").write_text(json.dumps(config, indent=1))
