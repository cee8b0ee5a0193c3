"""The models that `graphgate_cpu` makes itself: their names, and where their files are."""

import functools
import re
import sys
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from graphgate.common import cache, files

PREFIX, OF_MODEL = "tiny-random-", "tiny-random-of-"
_SWITCH = re.compile("-(with|without)-")
# These two have recipes of their own. Here is the part of their configs that plans read.
MOE, DEEPSEEK_V41 = "tiny-random-moe", "tiny-random-deepseek-v41"
CONFIGS: dict[str, dict[str, object]] = {
    MOE: {"model_type": "qwen3_moe", "max_position_embeddings": 2048},
    DEEPSEEK_V41: {
        "model_type": "deepseek_v41",
        "max_position_embeddings": 4096,
        "sliding_window": 128,
        "vision_config": {
            "num_hidden_layers": 1,
            "hidden_size": 32,
            "num_attention_heads": 2,
            "intermediate_size": 32,
            "patch_size": 14,
            "rope_theta": 10000.0,
            "downsample_ratio": 3,
            "max_image_tokens": 64,
            "min_pixels": 84 * 84,
            "max_wh_ratio": None,
        },
    },
}


def is_tiny(model: str) -> bool:
    return model.startswith(OF_MODEL) or (model.startswith(PREFIX) and "/" not in model)


def is_twin(model: str) -> bool:
    """Of a type in transformers, or of another model."""
    return is_tiny(model) and model not in CONFIGS


def type_of(twin: str) -> str:
    return _SWITCH.split(_dashed(twin.removeprefix(PREFIX)))[0]


def switches(twin: str) -> dict[str, bool]:
    """The keys of its type's config that its name turns on or off."""
    words = _SWITCH.split(_dashed(twin))[1:]
    pairs = zip(words[::2], words[1::2], strict=True)
    return {key.replace("-", "_"): word == "with" for word, key in pairs}


def switched(twin: str, key: str, *, on: bool) -> str:
    return f"{twin}-{'with' if on else 'without'}-{_dashed(key)}"


def sections(config: dict[str, Any]) -> list[dict[str, Any]]:
    """The parts of a config that have keys to switch. The whole comes last."""
    return [*filter(None, map(config.get, ("vision_config", "text_config"))), config]


def booleans(config: dict[str, Any]) -> dict[str, bool]:
    found: dict[str, bool] = {}
    for section in sections(config):
        found |= {key: value for key, value in section.items() if isinstance(value, bool)}
    return found


def _dashed(name: str) -> str:
    return name.lower().replace("_", "-")


def original_of(twin: str) -> str | None:
    return twin.removeprefix(OF_MODEL) if twin.startswith(OF_MODEL) else None


def folder(twin: str) -> Path:
    """In the cache, under its recipe and a folder's files. A Hub model counts by its name."""
    sources = []
    if original := original_of(twin):
        sources = sorted([*Path(original).glob("*.json"), *Path(original).glob("*.jinja")])
    return cache.folder() / "twins" / files.digest_of([twin, files.digest(sources), _recipe()])


@functools.cache
def _recipe() -> list[str]:
    code = files.digest_of_folder(Path(str(resources.files("graphgate_cpu.twins"))))
    # Not a copy that was supplied to one build: every process has to find the same twin.
    installed = [entry for entry in sys.path if not Path(entry).is_relative_to(cache.folder())]
    recipe = [code]
    for name in ("torch", "transformers"):
        recipe += [copy.version for copy in metadata.distributions(name=name, path=installed)]
    return recipe
