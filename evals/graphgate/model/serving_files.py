"""Finds the files of SGLang that serve a model. SGLang is read as text, and is not imported."""

import re
from pathlib import Path

from graphgate.twins import architectures

_MODELS = "srt/models"
_PROCESSORS = "srt/multimodal/processors"


def find(package: Path, architecture: str, model_type: str) -> list[str]:
    """List the model's file, the models' files that it imports, and its multimodal processors.

    Each is a path inside SGLang's `package`. The list is empty if the registry lacks the model.
    """
    registry = _registry(package)
    class_name = architecture
    if class_name not in registry:
        class_name = _renamed(package, architecture, model_type, registry)
    if class_name not in registry:
        return []
    files = [registry[class_name]]
    for module in re.findall(r"^from sglang\.srt\.models\.([\w.]+) ", _text(files[0]), re.M):
        imported = package / _MODELS / f"{module.replace('.', '/')}.py"
        if imported.is_file() and imported not in files:
            files.append(imported)
    for processor in sorted((package / _PROCESSORS).glob("*.py")):
        if re.search(rf"\b{class_name}\b", _text(processor)):
            files.append(processor)
    return [file.relative_to(package).as_posix() for file in files]


def _registry(package: Path) -> dict[str, Path]:
    """Return the file of each class that SGLang's registry would hold."""
    registry = {}
    for file in sorted((package / _MODELS).glob("*.py")):
        for class_name in architectures.entry_classes(file):
            registry[class_name] = file
    return registry


def _renamed(package: Path, architecture: str, model_type: str, registry: dict[str, Path]) -> str:
    """Return the class that SGLang's config for this type serves in its place, if there is one."""
    for file in sorted((package / "srt/configs").glob("*.py")):
        text = _text(file)
        if f'model_type = "{model_type}"' not in text or f'"{architecture}"' not in text:
            continue
        for quoted in re.findall(r'"(\w+)"', text):
            if quoted in registry:
                return str(quoted)
    return ""


def _text(file: Path) -> str:
    return file.read_text(errors="replace")
