"""Which of transformers' model types a file of SGLang serves. It imports neither."""

import functools
import importlib.util
import re
from pathlib import Path

from graphgate.engine import packages, releases
from graphgate.twins import families

_ENTRY = re.compile(r"^EntryClass\b[^=\n]*= *(\[[^]]*\]|\([^)]*\)|\w+)", re.MULTILINE)
_IMPORT = re.compile(r"^ *from sglang\.srt\.models\.([\w.]+) import", re.MULTILINE)
_TABLES = ("MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES", "MODEL_FOR_CAUSAL_LM_MAPPING_NAMES")


def _transformers() -> Path:
    """Return its package. Twins are chosen before a build's packages are supplied."""
    spec = importlib.util.find_spec("transformers")
    if spec and spec.origin:
        return Path(spec.origin).parent
    return packages.alone(f"transformers=={releases.TRANSFORMERS}") / "transformers"


@functools.cache
def _types_by_class() -> dict[str, str]:
    """A class may have several: then that of its text alone if there is one, or the shortest."""
    types: dict[str, list[str]] = {}
    source = (_transformers() / "models/auto/modeling_auto.py").read_text()
    for table in _TABLES:
        rows = source.partition(f"\n{table} = ")[2].partition("\n)")[0]
        for model_type, name in re.findall(r'\(\s*"([\w-]+)",\s*"(\w+)",?\s*\)', rows):
            types.setdefault(name, []).append(model_type)
    for model_type, family in families.all_families().items():
        if family.served_as:
            types[family.served_as] = [model_type]
    return {
        name: min(listed, key=lambda one: (not one.endswith("_text"), len(one)))
        for name, listed in types.items()
    }


def _text(file: Path) -> str:
    return file.read_text(errors="replace") if file.is_file() else ""


def served_by(file: Path) -> list[str]:
    """The types of the classes that a model's file hands to SGLang's registry."""
    entry, types = _ENTRY.search(_text(file)), _types_by_class()
    names = re.findall(r"\w+", entry[1]) if entry else []
    return list(dict.fromkeys(types[name] for name in names if name in types))


def touched_by(package: Path, name: str) -> list[str]:
    """A model's own, or those of the models that use a helper, or for which a processor is."""
    models, file = package / "srt/models", package / name
    if own := served_by(file):
        return own
    related = []
    if name.startswith(("srt/models/", "srt/configs/")):
        imported = f"sglang.{name.removesuffix('.py').replace('/', '.')} import"
        related = [model for model in sorted(models.rglob("*.py")) if imported in _text(model)]
    elif name.startswith("srt/multimodal/"):
        related = [models / f"{one.replace('.', '/')}.py" for one in _IMPORT.findall(_text(file))]
    return list(dict.fromkeys(one for model in related for one in served_by(model)))
