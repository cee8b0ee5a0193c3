"""Reads a model's small JSON files, from its folder or from the Hub. Never its weights."""

import contextlib
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphgate.common import files, project
from graphgate.errors import InputError, Problem
from graphgate.twins.twin import Twin

# The sections of a config under which a model may keep its language model's settings.
NESTED = ("text_config", "llm_config", "language_config", "thinker_config")


def locate(model: str, folder: Path) -> str:
    """Return what to serve: a folder relative to `folder`, the runner's copy, or the Hub id."""
    twin = Twin.named(model)
    if twin and twin.original:
        return replace(twin, original=locate(twin.original, folder)).name
    bases = [folder]
    runner_cache = os.environ.get("DEFAULT_MODEL_CACHE_DIR")
    if runner_cache:
        bases.append(Path(runner_cache))
    for base in bases:
        path = project.written_path(model, base)
        if is_folder(path):
            return str(path.resolve())
    return model


def is_folder(path: str | Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises on a name that is too long


def is_hub_id(model: str) -> bool:
    """Say whether a name has the form of an id on the Hub, such as `org/name`."""
    return not model.startswith((".", "/", "~")) and model.count("/") <= 1


def read_json(model: str, name: str) -> dict[str, Any] | None:
    """Read a model's JSON file. Returns None if it is absent, unreadable or out of reach."""
    try:
        return needed_json(model, name)
    except InputError:
        return None


def needed_json(model: str, name: str) -> dict[str, Any] | None:
    """Read a model's JSON file, or return None if the model has no such file.

    Raises InputError if that can't be known, or if the file is not a JSON object.
    """
    data = needed_bytes(model, name)
    if data is None:
        return None
    with contextlib.suppress(ValueError):
        content = json.loads(data)
        if isinstance(content, dict):
            return content
    raise InputError(Problem(f"the {name} of {model} is not a JSON object"))


def needed_bytes(model: str, name: str) -> bytes | None:
    """Read a model's file, or return None if it has none. Raises InputError if that is unknown."""
    twin = Twin.named(model)
    if twin:
        model = str(twin.folder)
    if not (is_folder(model) or is_hub_id(model)):
        raise InputError(Problem(f"there is no folder {model}"))
    path = Path(model, name) if is_folder(model) else _from_hub(model, name)
    try:
        if path and path.exists():
            return path.read_bytes()
        return None
    except OSError as error:
        raise InputError(Problem(f"{path} can't be read: {error.strerror}")) from error


def _from_hub(model: str, name: str) -> Path | None:
    """Find a model's file in the Hub's cache, or download it. Returns None if it has none."""
    import huggingface_hub as hub
    from huggingface_hub import errors

    try:
        cached = hub.try_to_load_from_cache(model, name)
        if isinstance(cached, str):
            return Path(cached)
        # One quick look first: the download itself retries for long when there is no network.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, name), timeout=5)
        return Path(hub.hf_hub_download(model, name))
    except errors.GatedRepoError:
        cause = "it is gated"
        fix = "accept its terms on the Hub, and set HF_TOKEN"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        cause = "there is no such folder, and no such model on the Hub"
        fix = "check the spelling; for a private model, set HF_TOKEN"
    except Exception as error:  # its HTTP library, and so its errors, differ between releases
        status = getattr(getattr(error, "response", None), "status_code", None)
        is_offline = isinstance(error, errors.OfflineModeIsEnabled)
        if status == 404 and name != "config.json":
            return None
        if is_offline and name != "config.json" and local_copy(model):
            return None  # what the cache has of it is all that SGLang would see, too
        cause = f"the Hub answered {status}" if status else f"no answer from the Hub ({error})"
        fix = "check the spelling, HF_TOKEN and the network, or give a folder with the model"
    raise InputError(Problem(f"{model} can't be reached: {cause}", fix=fix))


def local_copy(model: str) -> Path | None:
    """Return the model's folder, or its copy in the Hub's cache or in ours."""
    import huggingface_hub as hub

    twin = Twin.named(model)
    if twin:
        return twin.folder if twin.folder.exists() else None
    if is_folder(model):
        return Path(model)
    with contextlib.suppress(ValueError):
        config = hub.try_to_load_from_cache(model, "config.json")
        if isinstance(config, str):
            return Path(config).parent
    return None


def is_cached_whole(model: str) -> bool:
    """Say whether a Hub model's tokenizer and all of its weights are in the cache."""
    folder = local_copy(model)
    if not folder or folder == Path(model) or Twin.named(model):
        return False
    index = read_json(str(folder), "model.safetensors.index.json") or {}
    shards = index["weight_map"].values() if "weight_map" in index else ["model.safetensors"]
    return all((folder / name).is_file() for name in {"tokenizer_config.json", *shards})


def vocabulary_hash(model: str) -> str | None:
    """Hash the tokenizer's vocabulary, or return None if it is not on this machine.

    Nothing is downloaded, as the server has a copy by then if it runs here.
    """
    folder = local_copy(model)
    if not folder:
        return None
    tokenizer = read_json(str(folder), "tokenizer.json") or {}
    with contextlib.suppress(LookupError, TypeError):
        return files.digest_of(tokenizer["model"]["vocab"])
    return None


def text_setting(config: dict[str, Any] | None, key: str) -> int | None:
    """Return a whole-number setting of the language model, which a vision model nests."""
    for section in _text_sections(config):
        value = section.get(key)
        if isinstance(value, int):
            return value
    return None


def _text_sections(config: object) -> list[dict[str, Any]]:
    """Return the sections that may hold the language model's settings, the innermost first."""
    if not isinstance(config, dict):
        return []
    sections = []
    for name in NESTED:
        sections += _text_sections(config.get(name))
    return [*sections, config]


def has_vision(config: dict[str, Any] | None) -> bool:
    """Say whether a config has a vision encoder, at any depth.

    Some models, such as Qwen3-Omni, keep theirs inside another section. DeepSeek-V4.1's config may
    be flat, or may give its encoder no layers.
    """
    if not config:
        return False
    if "vision_n_layers" in config:
        return bool(config["vision_n_layers"])
    vision = config.get("vision_config")
    if vision is not None:
        return text_setting(vision, "num_hidden_layers") != 0
    return any(isinstance(value, dict) and has_vision(value) for value in config.values())


def sliding_window(config: dict[str, Any] | None) -> int | None:
    """Return the size of the sliding window, unless there is none or it is switched off."""
    if text_setting(config, "use_sliding_window") is False:
        return None
    return text_setting(config, "sliding_window")


def context_length(config: dict[str, Any] | None) -> int | None:
    """Return the longest context that the config means, or None if RoPE scaling may extend it."""
    for section in _text_sections(config):
        scaling = section.get("rope_scaling") or section.get("rope_parameters") or {}
        if not isinstance(scaling, dict):
            return None
        if scaling.get("factor", 1) != 1 and "original_max_position_embeddings" not in scaling:
            return None
    return text_setting(config, "max_position_embeddings")
