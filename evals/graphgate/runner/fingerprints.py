"""Takes a variant's fingerprint. Resuming, the cache of answers and merging all go by it."""

import contextlib
import functools
import hashlib
import itertools
import os
import platform
import re
import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path

from graphgate.common import files, secrets
from graphgate.engine import flags
from graphgate.engine.installed import Installed
from graphgate.launch import gpus
from graphgate.model import files as model_files
from graphgate.plan import Plan
from graphgate.store.fingerprint import Fingerprint
from graphgate.suite.load import Variant
from graphgate.twins.twin import Twin

_SOURCES = (".py", ".cu", ".cuh", ".h", ".cpp")
_ENGINE_VARIABLES = ("SGLANG_", "SGL_", "NCCL_", "FLASHINFER_", "TORCH_", "NVIDIA_TF32")
# Words in the name of a flag or a variable that tells the server where to write.
_WRITTEN = "logs?|traces?|dump|export|output|save|profiler?|recorder|storage|offload|cache|download"
_WRITES = re.compile(rf"\b({_WRITTEN})\b")
_READS = re.compile(r"\b(input|config)\b")
_NOT_THE_MODELS = (".yaml", ".yml", ".jsonl", ".log", ".md")  # a suite may lie beside the weights
_DEEPEST = 4  # levels of a folder; SGLang keeps its tuning files on the third
_WHOLE_BYTES, _SAMPLES = 16 * 2**20, 64  # a larger file is hashed in so many even samples


def take(plan: Plan) -> dict[str, Fingerprint]:
    """Of each variant's server, and always the baseline's, by which shards are told alike."""
    # Variants share most of their files, so each is read once.
    of_package, of_file = functools.cache(files.digest_of_folder), functools.cache(_hash_file)
    of_code = functools.cache(_hash_code)
    of_packages, prints, kinds = functools.cache(_packages), {}, gpus.describe()
    for name in plan.variants if plan.base_url else {plan.suite.baseline: None} | plan.variants:
        own, variant = plan.of(name), plan.suite.variants[name]
        hashes, modified = {}, {}
        for label, file in read_by(own, variant).items():
            hashes[label] = of_file(file)
            if file.stat().st_size > _WHOLE_BYTES:
                modified[label] = file.stat().st_mtime_ns
        machine: dict[str, object] = {"modified": modified}
        if plan.base_url:
            prints[name] = Fingerprint(files=hashes, machine=machine)
            continue
        path = [*own.python_path(variant), *_site_packages(own)]
        engine, imported = own.engine(variant), Installed.find(list(map(str, path)))
        code = [*_named_by_command(own), *own.python_path(variant)]
        variables = {k: v for k, v in os.environ.items() if k.startswith(_ENGINE_VARIABLES)}
        machine |= {"hardware": kinds[:1] or _processor(), "variables": secrets.hide_in(variables)}
        prints[name] = Fingerprint(
            code=of_code(*code, *([engine.package] if engine else [])),
            sglang=of_package(imported.package, ("*.log",)) if imported else None,
            files=hashes,
            packages=of_packages(*path),
            gpus=kinds[1:],
            machine=machine,
        )
    return prints


def read_by(plan: Plan, variant: Variant) -> dict[str, Path]:
    """The model's files, and those that flags and SGLang's variables name, each under a label."""
    inputs = {}
    for label, path in _files_at(plan.model):
        if path.suffix not in _NOT_THE_MODELS:
            inputs[f"the model's {label}"] = path
    variables = {k: v for k, v in (os.environ | variant.env).items() if k.startswith("SGLANG_")}
    for name, value in (variant.args | variables).items() if not plan.base_url else ():
        words = name.lower().replace("_", "-")
        if _READS.search(words) or not _WRITES.search(words):
            for label, path in _named_in(value, plan, follow=name == "config"):
                while inputs.setdefault(f"{name}'s {label}", path) != path:
                    label = f"other {label}"  # as each of two adapters has a file of this name
    for entry in filter(None, variant.env.get("PYTHONPATH", "").split(os.pathsep)):
        top = plan.working_folder / entry
        inputs |= {f"PYTHONPATH's {path.relative_to(top)}": path for path in top.rglob("*.so")}
    kept = {
        label: path for label, path in inputs.items() if path.suffix != ".log" and path.exists()
    }
    return {secrets.hide(label): path for label, path in kept.items()}


def _named_in(value: object, plan: Plan, follow: bool = False) -> Iterator[tuple[str, Path]]:
    """A path may be all of a value, or lie within NAME=PATH, JSON, or a file of more flags."""
    for given in map(str, value if isinstance(value, list) else [value]):
        for word in dict.fromkeys([given, *re.findall(r"""[^\s"'=,@{}\[\]]{2,}""", given)]):
            for label, path in _files_at(model_files.locate(word, plan.working_folder), plan):
                yield label, path
                if follow:
                    yield from _named_in(path.read_text(errors="replace"), plan)


def _files_at(word: str, plan: Plan | None = None) -> Iterator[tuple[str, Path]]:
    """A file, or those in a folder or a cached model, but for hidden ones and runs."""
    file = os.path.join(plan.working_folder if plan else "", os.path.expanduser(word))  # noqa: PTH111, PTH118
    if os.path.isfile(file):  # noqa: PTH113 - it takes any word
        yield Path(file).name, Path(file)
    elif ("/" in word or Twin.named(word)) and (folder := model_files.local_copy(word)):
        for depth in range(_DEEPEST):
            for path in sorted(folder.glob("[!._]*/" * depth + "[!.]*")):
                if path.is_file() and not any(
                    (up / ".lock").exists() for up in path.parents[:depth]
                ):
                    yield str(path.relative_to(folder)), path


def _hash_file(path: Path) -> str:
    size, piece = path.stat().st_size, _WHOLE_BYTES // _SAMPLES
    digest = hashlib.sha256(str(size).encode())
    with contextlib.suppress(OSError), path.open("rb") as file:
        for start in range(0, size, max(piece, size // _SAMPLES)):
            file.seek(start)
            digest.update(file.read(piece))
    return digest.hexdigest()[:16]


def _hash_code(*paths: Path) -> str:
    """Of these files, and of the source in these folders, which may hold logs and runs too."""
    sources = [path for path in paths if path.is_file()]
    for path in paths:
        for folder, subfolders, names in os.walk(path, followlinks=True):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            sources += [Path(folder, name) for name in sorted(names) if name.endswith(_SOURCES)]
    return files.digest(sources)


def _named_by_command(plan: Plan) -> list[Path]:
    named: list[Path] = []
    for before, word in itertools.pairwise(("", *plan.launcher)):
        if before == "-m" and word != flags.LAUNCHER[-1]:
            top, search_path = word.partition(".")[0], [str(plan.working_folder), *sys.path]
            if spec := PathFinder.find_spec(top, search_path):
                named += map(Path, spec.submodule_search_locations or [str(spec.origin)])
        if os.path.isfile(plan.working_folder / word):  # noqa: PTH113 - it takes any word
            named.append(plan.working_folder / word)
    return named


def _site_packages(plan: Plan) -> list[Path]:
    """Those of another environment, if the command starts with a program of one."""
    program = plan.working_folder / plan.launcher[0]
    is_in_one = program.parent.name == "bin"
    return sorted(program.parent.parent.glob("lib/python*/site-packages")) if is_in_one else []


def _packages(*first: Path) -> dict[str, str]:
    versions: dict[str, str] = {}
    for package in metadata.distributions(path=[*map(str, first), *sys.path]):
        about = package.metadata
        versions.setdefault(str(about["Name"]).lower(), about["Version"] or "")
    return {name: versions[name] for name in sorted(versions) if name != "graphgate"}


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    features = {line for line in lines if line.startswith(("model name", "flags", "Features"))}
    return f"{platform.machine()} {files.digest_of(sorted(features))}"
