"""A local model folder that a small CPU can serve."""

import hashlib
import importlib
import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from graphgate import tiny_models
from graphgate.files import cache_folder

VISION_ARCHITECTURE = "Idefics3ForConditionalGeneration"
_FILES = ["*.json", "*.jinja", "*.txt", "*.safetensors"]
_RECIPES = {tiny_models.MOE: "tiny_moe", tiny_models.DEEPSEEK_V41: "tiny_v41"}


def local_folder(model: str, ranks: int) -> Path:
    """Download the model if need be. SmolVLM is adapted once, in the cache."""
    if model in _RECIPES:
        return _tiny(model)
    source = Path(model)
    if not source.is_dir():
        from huggingface_hub import snapshot_download

        source = Path(snapshot_download(model, allow_patterns=_FILES))
    if not is_smolvlm(source):
        return source

    def adapt(draft: Path) -> None:
        shutil.copytree(source, draft)
        _use_one_tile(draft)
        _pad_heads(draft, ranks)

    stamps = sorted((str(file), file.stat().st_mtime_ns) for file in source.resolve().iterdir())
    return _cached(f"{hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]}-tp{ranks}", adapt)


def _tiny(model: str) -> Path:
    """Cached under its recipe, so that no upgrade serves an old one. Importing that loads torch."""
    recipe = Path(__file__).with_name(f"{_RECIPES[model]}.py")
    digest = hashlib.sha256(recipe.read_bytes() + Path(tiny_models.__file__).read_bytes())

    def write(folder: Path) -> None:
        importlib.import_module(f"graphgate_cpu.{recipe.stem}").write(folder)

    return _cached(f"{model}-{digest.hexdigest()[:8]}", write)


def _cached(name: str, write: Callable[[Path], None]) -> Path:
    target = cache_folder() / "models" / name
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            write(draft := Path(scratch, "model"))
            if not target.exists():
                draft.rename(target)
    return target


def is_smolvlm(folder: Path) -> bool:
    config = json.loads((folder / "config.json").read_text())
    return VISION_ARCHITECTURE in config.get("architectures", [])


def is_deepseek_v41(folder: Path) -> bool:
    config = json.loads((folder / "config.json").read_text())
    return bool(config.get("model_type") == "deepseek_v41")


def _use_one_tile(folder: Path) -> None:
    """64 tokens an image. The default is up to 17 tiles, which is over a minute on a CPU."""
    file = folder / "preprocessor_config.json"
    config = json.loads(file.read_text())
    config.update(do_image_splitting=False, size=config["max_image_size"])
    file.write_text(json.dumps(config))


def _pad_heads(folder: Path, ranks: int) -> None:
    """Add attention heads of zeros until the ranks divide them. The function stays the same."""
    config = json.loads((folder / "config.json").read_text())
    text = config["text_config"]
    extra_kv = -text["num_key_value_heads"] % ranks
    if not extra_kv:
        return
    from safetensors.torch import load_file, save_file
    from torch.nn.functional import pad

    extra_q = extra_kv * text["num_attention_heads"] // text["num_key_value_heads"]
    q_rows, kv_rows = extra_q * text["head_dim"], extra_kv * text["head_dim"]
    padding = {
        "q_proj": (0, 0, 0, q_rows),
        "k_proj": (0, 0, 0, kv_rows),
        "v_proj": (0, 0, 0, kv_rows),
        "o_proj": (0, q_rows),
    }
    weights = load_file(folder / "model.safetensors")
    for name in weights:
        if "text_model" in name and "self_attn" in name:
            weights[name] = pad(weights[name], padding[name.split(".")[-2]])
    save_file(weights, folder / "padded", {"format": "pt"})
    (folder / "padded").replace(folder / "model.safetensors")
    text["num_attention_heads"] += extra_q
    text["num_key_value_heads"] += extra_kv
    (folder / "config.json").write_text(json.dumps(config))
