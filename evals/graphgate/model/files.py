"""A model's small JSON files, from its folder or from the Hub. Never its weights."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from graphgate.common import files, project
from graphgate.errors import InputError, Problem
from graphgate.twins.twin import Twin

NESTED = ("text_config", "llm_config", "language_config", "thinker_config")


def locate(model: str, folder: Path) -> str:
    """What to serve: a folder relative to `folder`, the runner's own copy, or the Hub id."""
    twin = Twin.named(model)
    if twin and twin.original:
        return Twin(original=locate(twin.original, folder)).name
    for base in filter(None, [str(folder), os.environ.get("DEFAULT_MODEL_CACHE_DIR")]):
        path = project.written_path(model, Path(base))
        if is_folder(path):
            return str(path.resolve())
    return model


def is_folder(path: str | Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises on a name that is too long


def is_hub_id(model: str) -> bool:
    return not model.startswith((".", "/", "~")) and model.count("/") <= 1


def read_json(model: str, name: str) -> dict[str, Any] | None:
    """None where the file is absent or the Hub is out of reach."""
    try:
        return needed_json(model, name)
    except InputError:
        return None


def needed_json(model: str, name: str) -> dict[str, Any] | None:
    """None where the model has no such file. Raises InputError if that can't be known."""
    if (data := needed_bytes(model, name)) is None:
        return None
    with contextlib.suppress(ValueError):
        if isinstance(content := json.loads(data), dict):
            return content
    raise InputError(Problem(f"the {name} of {model} is not a JSON object"))


def needed_bytes(model: str, name: str) -> bytes | None:
    twin = Twin.named(model)
    if twin:
        model = str(twin.folder)
    if not (is_folder(model) or is_hub_id(model)):
        raise InputError(Problem(f"there is no folder {model}"))
    path = Path(model, name) if is_folder(model) else _from_hub(model, name)
    try:
        return path.read_bytes() if path and path.exists() else None
    except OSError as error:
        raise InputError(Problem(f"{path} can't be read: {error.strerror}")) from error


def _from_hub(model: str, name: str) -> Path | None:
    import huggingface_hub as hub
    from huggingface_hub import errors

    try:
        if isinstance(cached := hub.try_to_load_from_cache(model, name), str):
            return Path(cached)
        # One quick look first: the download itself retries for long when there is no network.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, name), timeout=5)
        return Path(hub.hf_hub_download(model, name))
    except errors.GatedRepoError:
        cause, fix = "it is gated", "accept its terms on the Hub, and set HF_TOKEN"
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
    """The model's folder, or its copy in the Hub's cache or in ours."""
    import huggingface_hub as hub

    twin = Twin.named(model)
    if twin:
        return twin.folder if twin.folder.exists() else None
    if is_folder(model):
        return Path(model)
    with contextlib.suppress(ValueError):
        if isinstance(config := hub.try_to_load_from_cache(model, "config.json"), str):
            return Path(config).parent
    return None


def is_cached_whole(model: str) -> bool:
    """Whether a Hub model's tokenizer and all of its weights are in the cache."""
    if not (folder := local_copy(model)) or folder == Path(model) or Twin.named(model):
        return False
    index = read_json(str(folder), "model.safetensors.index.json") or {}
    shards = index["weight_map"].values() if "weight_map" in index else ["model.safetensors"]
    return all((folder / name).is_file() for name in {"tokenizer_config.json", *shards})


def vocabulary_hash(model: str) -> str | None:
    """Only from a copy on this machine, as the server has one by then if it runs here."""
    if not (folder := local_copy(model)):
        return None
    tokenizer = read_json(str(folder), "tokenizer.json") or {}
    with contextlib.suppress(LookupError, TypeError):
        return files.digest_of(tokenizer["model"]["vocab"])
    return None


def text_setting(config: dict[str, Any] | None, key: str) -> int | None:
    """A whole-number setting of the language model, which a vision model nests."""
    values = (section.get(key) for section in _text_sections(config))
    return next((value for value in values if isinstance(value, int)), None)


def _text_sections(config: object) -> list[dict[str, Any]]:
    """The innermost first."""
    if not isinstance(config, dict):
        return []
    return [section for name in NESTED for section in _text_sections(config.get(name))] + [config]


def has_vision(config: dict[str, Any] | None) -> bool:
    """Some models, such as Qwen3-Omni, keep their `vision_config` inside another section."""
    sections = [value for value in (config or {}).values() if isinstance(value, dict)]
    return (config or {}).get("vision_config") is not None or any(map(has_vision, sections))


def sliding_window(config: dict[str, Any] | None) -> int | None:
    is_off = text_setting(config, "use_sliding_window") is False
    return None if is_off else text_setting(config, "sliding_window")


def context_length(config: dict[str, Any] | None) -> int | None:
    """The longest context that the config could mean. None where RoPE scaling may extend it."""
    for section in _text_sections(config):
        scaling = section.get("rope_scaling") or section.get("rope_parameters") or {}
        if not isinstance(scaling, dict):
            return None
        if scaling.get("factor", 1) != 1 and "original_max_position_embeddings" not in scaling:
            return None
    return text_setting(config, "max_position_embeddings")
