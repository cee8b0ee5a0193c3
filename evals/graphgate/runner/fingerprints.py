"""Takes a variant's fingerprint. Resuming, the cache of answers and merging all go by it."""

import contextlib
import functools
import hashlib
import itertools
import os
import platform
import sys
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path

from graphgate.common import files, secrets
from graphgate.engine import flags
from graphgate.engine.installed import Installed
from graphgate.launch import gpus
from graphgate.plan import Plan
from graphgate.runner.server_inputs import read_by
from graphgate.store.fingerprint import Fingerprint
from graphgate.suite.load import Variant

_SOURCES = (".py", ".cu", ".cuh", ".h", ".cpp")
_ENGINE_VARIABLES = ("SGLANG_", "SGL_", "NCCL_", "FLASHINFER_", "TORCH_", "NVIDIA_TF32")
_WHOLE_BYTES = 16 * 2**20  # a larger file is hashed in samples, and its time of change counts too
_SAMPLES = 64


def take(plan: Plan) -> dict[str, Fingerprint]:
    """Take the fingerprint of each variant's server.

    The baseline's is taken even if it is not run, as shards are told alike by that one.
    """
    names = list(plan.variants)
    if not plan.base_url:
        names.insert(0, plan.suite.baseline)
    taker = _FingerprintTaker()
    by_variant = {}
    for name in dict.fromkeys(names):
        by_variant[name] = taker.take(plan.of(name), plan.suite.variants[name])
    return by_variant


class _FingerprintTaker:
    """Takes several fingerprints at one moment. Variants share most files, so each is read once."""

    def __init__(self) -> None:
        self._hash_package = functools.cache(files.digest_of_folder)
        self._hash_file = functools.cache(_hash_file)
        self._hash_code = functools.cache(_hash_code)
        self._packages = functools.cache(_packages)
        self._driver_and_gpus = gpus.describe()

    def take(self, plan: Plan, variant: Variant) -> Fingerprint:
        """Take one variant's fingerprint. Of someone else's server, only the files are known."""
        hashes = {}
        modified = {}
        for label, file in read_by(plan, variant).items():
            hashes[label] = self._hash_file(file)
            if file.stat().st_size > _WHOLE_BYTES:
                modified[label] = file.stat().st_mtime_ns
        if plan.base_url:
            return Fingerprint(files=hashes, machine={"modified": modified})

        search_path = [*plan.python_path(variant), *_site_packages(plan)]
        code = [*_named_by_command(plan), *plan.python_path(variant)]
        engine = plan.engine(variant)
        if engine:
            code.append(engine.package)
        fingerprint = Fingerprint(
            code=self._hash_code(*code),
            files=hashes,
            packages=self._packages(*search_path),
            gpus=self._driver_and_gpus[1:],
            machine={
                "modified": modified,
                "hardware": self._driver_and_gpus[:1] or _processor(),
                "variables": secrets.hide_in(_inherited_variables()),
            },
        )
        imported = Installed.find([str(folder) for folder in search_path])
        if imported:
            fingerprint.sglang = self._hash_package(imported.package, ("*.log",))
        return fingerprint


def _hash_file(path: Path) -> str:
    """Hash a file's size and content: all of a small one, and even samples of a large one."""
    size = path.stat().st_size
    sample_bytes = _WHOLE_BYTES // _SAMPLES
    digest = hashlib.sha256(str(size).encode())
    with contextlib.suppress(OSError), path.open("rb") as file:
        for start in range(0, size, max(sample_bytes, size // _SAMPLES)):
            file.seek(start)
            digest.update(file.read(sample_bytes))
    return digest.hexdigest()[:16]


def _hash_code(*paths: Path) -> str:
    """Hash these files, and the source in these folders, which may hold logs and runs too."""
    sources = [str(path) for path in paths if path.is_file()]
    for path in paths:
        for folder, subfolders, names in os.walk(path, followlinks=True):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for name in sorted(names):
                if name.endswith(_SOURCES):
                    sources.append(f"{folder}/{name}")
    return files.digest(sources)


def _named_by_command(plan: Plan) -> list[Path]:
    """Return the scripts and modules that the server's command names, but for SGLang's launcher."""
    named = []
    for word_before, word in itertools.pairwise(("", *plan.launcher)):
        if word_before == "-m" and word != flags.LAUNCHER[-1]:
            named += _places_of_module(word, plan.working_folder)
        if os.path.isfile(plan.working_folder / word):  # noqa: PTH113 - it takes any word
            named.append(plan.working_folder / word)
    return named


def _places_of_module(module: str, working_folder: Path) -> list[Path]:
    """Return the file or the folders of the top-level package that a module belongs to."""
    package = module.partition(".")[0]
    spec = PathFinder.find_spec(package, [str(working_folder), *sys.path])
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return [Path(folder) for folder in spec.submodule_search_locations]
    return [Path(str(spec.origin))]


def _site_packages(plan: Plan) -> list[Path]:
    """Return the site-packages of another environment, if the command's program lies in one."""
    program = plan.working_folder / plan.launcher[0]
    if program.parent.name != "bin":
        return []
    return sorted(program.parent.parent.glob("lib/python*/site-packages"))


def _packages(*searched_first: Path) -> dict[str, str]:
    """Return the version of each package that a server would import, but for graphgate's."""
    search_path = [str(folder) for folder in searched_first] + sys.path
    versions: dict[str, str] = {}
    for package in metadata.distributions(path=search_path):
        about = package.metadata
        versions.setdefault(str(about["Name"]).lower(), about["Version"] or "")
    versions.pop("graphgate", None)
    return dict(sorted(versions.items()))


def _inherited_variables() -> dict[str, str]:
    """Return those of graphgate's own variables that the engine or its libraries read."""
    variables = {}
    for name, value in os.environ.items():
        if name.startswith(_ENGINE_VARIABLES):
            variables[name] = value
    return variables


def _processor() -> str:
    """Describe the CPU by its architecture, and a hash of its model and features."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    features = {line for line in lines if line.startswith(("model name", "flags", "Features"))}
    return f"{platform.machine()} {files.digest_of(sorted(features))}"
