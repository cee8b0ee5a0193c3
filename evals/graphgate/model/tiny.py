"""The models that `graphgate_cpu` makes itself: their names, and where their files are."""

import functools
from importlib import metadata, resources
from pathlib import Path

from graphgate.common import cache, files

PREFIX, OF_MODEL = "tiny-random-", "tiny-random-of-"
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
    return twin.removeprefix(PREFIX).lower().replace("_", "-")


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
    packages = (metadata.distributions(name=name) for name in ("torch", "transformers"))
    return [code, *(package.version for copies in packages for package in copies)]
