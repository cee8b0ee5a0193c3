"""Finds the files that a variant's server reads, beside its code, for its fingerprint."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from graphgate.common import secrets
from graphgate.model import files as model_files
from graphgate.plan import Plan
from graphgate.suite.load import Variant
from graphgate.twins.twin import Twin

# Words in the name of a flag or a variable that tells the server where to write.
_WRITTEN = "logs?|traces?|dump|export|output|save|profiler?|recorder|storage|offload|cache|download"
_WRITES = re.compile(rf"\b({_WRITTEN})\b")
_READS = re.compile(r"\b(input|config)\b")  # these outweigh the words above
_WORD = re.compile(r"""[^\s"'=,@{}\[\]]{2,}""")  # within a value, and so perhaps a path
_NOT_THE_MODELS = (".yaml", ".yml", ".jsonl", ".log", ".md")  # a suite may lie beside the weights
_DEEPEST = 4  # levels of a folder; SGLang keeps its tuning files on the third

LabelledFile = tuple[str, Path]


def read_by(plan: Plan, variant: Variant) -> dict[str, Path]:
    """Return the model's files, and those that flags and SGLang's variables name, by label."""
    inputs = {}
    for label, path in _files_at(plan.model):
        if path.suffix not in _NOT_THE_MODELS:
            inputs[f"the model's {label}"] = path
    for name, value in _settings_that_may_name_inputs(plan, variant).items():
        for label, path in _named_in(value, plan.working_folder, follow=name == "config"):
            while inputs.setdefault(f"{name}'s {label}", path) != path:
                label = f"other {label}"  # as each of two adapters has a file of this name
    for entry in variant.env.get("PYTHONPATH", "").split(os.pathsep):
        if not entry:
            continue
        folder = plan.working_folder / entry
        for library in folder.rglob("*.so"):
            inputs[f"PYTHONPATH's {library.relative_to(folder)}"] = library
    kept = {}
    for label, path in inputs.items():
        if path.suffix != ".log" and path.exists():
            kept[secrets.hide(label)] = path
    return kept


def _settings_that_may_name_inputs(plan: Plan, variant: Variant) -> dict[str, object]:
    """Return the variant's flags and SGLang's variables, but for those that say where to write."""
    if plan.base_url:
        return {}
    settings: dict[str, object] = dict(variant.args)
    for name, text in (os.environ | variant.env).items():
        if name.startswith("SGLANG_"):
            settings[name] = text
    kept = {}
    for name, value in settings.items():
        words = name.lower().replace("_", "-")
        if _READS.search(words) or not _WRITES.search(words):
            kept[name] = value
    return kept


def _named_in(value: object, working_folder: Path, follow: bool = False) -> Iterator[LabelledFile]:
    """Yield the files that a value names, as all of it, or within NAME=PATH or JSON.

    With `follow`, each is a file of more flags, and the files that it names count too.
    """
    values = value if isinstance(value, list) else [value]
    for text in map(str, values):
        for word in dict.fromkeys([text, *_WORD.findall(text)]):
            for label, path in _files_at(model_files.locate(word, working_folder), working_folder):
                yield label, path
                if follow:
                    yield from _named_in(path.read_text(errors="replace"), working_folder)


def _files_at(word: str, working_folder: Path = Path()) -> Iterator[LabelledFile]:
    """Yield the file that a word names, or those of a folder or a cached model that it names."""
    file = working_folder / os.path.expanduser(word)  # noqa: PTH111 - it takes any word
    if os.path.isfile(file):  # noqa: PTH113 - the same
        yield file.name, file
    elif "/" in word or Twin.named(word):
        folder = model_files.local_copy(word)
        if folder:
            yield from _files_in(folder)


def _files_in(folder: Path) -> Iterator[LabelledFile]:
    """Yield a folder's files, but for hidden ones and those of run folders within it."""
    for depth in range(_DEEPEST):
        for path in sorted(folder.glob("[!._]*/" * depth + "[!.]*")):
            is_in_a_run = any((parent / ".lock").exists() for parent in path.parents[:depth])
            if path.is_file() and not is_in_a_run:
                yield str(path.relative_to(folder)), path
