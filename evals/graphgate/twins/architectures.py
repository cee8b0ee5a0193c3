"""Finds the model types, as transformers names them, that a file of SGLang serves.

Both packages are read as text, and neither is imported.
"""

import ast
import contextlib
import functools
import importlib.util
import re
from pathlib import Path

from graphgate.engine import packages, releases
from graphgate.twins import families

# A model's file hands its classes to SGLang's registry as `EntryClass`: one, a list or a tuple.
_ENTRY_CLASS = re.compile(r"^EntryClass\b[^=\n]*= *(\[[^]]*\]|\([^)]*\)|\w+)", re.MULTILINE)
_MODEL_IMPORT = re.compile(r"^ *from sglang\.srt\.models\.([\w.]+) import", re.MULTILINE)
# The tables in transformers' modeling_auto.py, whose rows read `("llama", "LlamaForCausalLM")`.
_TABLES = ("MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES", "MODEL_FOR_CAUSAL_LM_MAPPING_NAMES")
_TABLE_ROW = re.compile(r'\(\s*"([\w-]+)",\s*"(\w+)",?\s*\)')


def _transformers_folder() -> Path:
    """Return the folder of transformers, and fetch the package if it is not installed.

    It may be missing, as twins are chosen before a build's packages are supplied.
    """
    spec = importlib.util.find_spec("transformers")
    if spec and spec.origin:
        return Path(spec.origin).parent
    return packages.alone(f"transformers=={releases.TRANSFORMERS}") / "transformers"


def types_in_transformers() -> dict[str, str]:
    """Return one model type for the name of each of transformers' generative classes."""
    all_types: dict[str, list[str]] = {}
    source = (_transformers_folder() / "models/auto/modeling_auto.py").read_text()
    for table in _TABLES:
        from_table_on = source.partition(f"\n{table} = ")[2]
        rows = from_table_on.partition("\n)")[0]
        for model_type, class_name in _TABLE_ROW.findall(rows):
            all_types.setdefault(class_name, []).append(model_type)
    return {class_name: _preferred(types) for class_name, types in all_types.items()}


@functools.cache
def _types_by_class() -> dict[str, str]:
    """Return one model type for the name of each model class."""
    types_by_class = types_in_transformers()
    # SGLang serves some families with another class than the one that their config names.
    for model_type, family in families.all_families().items():
        if family.served_as:
            types_by_class[family.served_as] = model_type
    return types_by_class


def _preferred(model_types: list[str]) -> str:
    """Choose among the types of one class: a text-only one if there is one, and the shortest."""
    text_only = [model_type for model_type in model_types if model_type.endswith("_text")]
    if text_only:
        return min(text_only, key=len)
    return min(model_types, key=len)


def _text(file: Path) -> str:
    """Return a file's text, or "" if there is no such file."""
    if not file.is_file():
        return ""
    return file.read_text(errors="replace")


def entry_classes(file: Path) -> list[str]:
    """Name the classes that a file hands to SGLang's registry."""
    entry = _ENTRY_CLASS.search(_text(file))
    if not entry:
        return []
    return re.findall(r"\w+", entry[1])


def served_by(file: Path) -> list[str]:
    """Return the model types of the classes that a file hands to SGLang's registry, each once."""
    types_by_class = _types_by_class()
    model_types = []
    for class_name in entry_classes(file):
        model_type = types_by_class.get(class_name)
        if model_type and model_type not in model_types:
            model_types.append(model_type)
    return model_types


def defaults_of(key: str, package: Path) -> dict[str, object]:
    """Return what transformers sets a key of the config to, by each type that SGLang serves."""
    default = re.compile(rf"^ +{key}\b[^=\n]*= *([^,#\n]+)", re.MULTILINE)
    defaults = {}
    for file in sorted(_transformers_folder().glob("models/*/configuration_*.py")):
        model_type = file.parent.name
        text = _text(file)
        setting = default.search(text) if key in text else None
        if setting and model_type in served_by(package / f"srt/models/{model_type}.py"):
            with contextlib.suppress(ValueError, SyntaxError):
                defaults[model_type] = ast.literal_eval(setting[1].strip())
    return defaults


def touched_by(package: Path, name: str) -> list[str]:
    """Return the model types that an edit to the file `name` in SGLang's `package` concerns.

    They are those that the file serves or, if it serves none, those of its related models.
    """
    model_types = served_by(package / name)
    if model_types:
        return model_types
    for model_file in _related_model_files(package, name):
        for model_type in served_by(model_file):
            if model_type not in model_types:
                model_types.append(model_type)
    return model_types


def _related_model_files(package: Path, name: str) -> list[Path]:
    """Find the models that import a helper or a config, or that a multimodal processor imports."""
    models_folder = package / "srt/models"
    model_files = []
    if name.startswith(("srt/models/", "srt/configs/")):
        module = name.removesuffix(".py").replace("/", ".")
        for model_file in sorted(models_folder.rglob("*.py")):
            if f"sglang.{module} import" in _text(model_file):
                model_files.append(model_file)
    elif name.startswith("srt/multimodal/"):
        for module in _MODEL_IMPORT.findall(_text(package / name)):
            model_files.append(models_folder / f"{module.replace('.', '/')}.py")
    return model_files
