"""The packages that a copy of SGLang requires, and which of them a twin can do without.

`python -m graphgate.engine.requirements` lists what twins need on the installed SGLang, for pip.
"""

import contextlib
import re
import sys
import tomllib
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from graphgate.engine.installed import Installed

# These are built for one another, so none is ever replaced on its own.
_TORCH = re.compile("torch|torchvision|torchaudio|torchcodec|triton")
# SGLang imports these only on a GPU. They are 4 GB, and some are not on every index.
_FOR_GPUS = re.compile(
    r"(cuda|flash|nvidia-(?!ml-py)|nvshmem|sgl-(?!eval|deepseek-recipe)|tml-).*|(.*-)?kernels?"
    r"|tilelang|torch-memory-saver"
)
# SGLang's own fork of a package, which not every index has, and the one that it was forked from.
FORKED_FROM = {"sgl-deepseek-recipe": "deepseek-recipe"}


def name_of(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def is_of_torch(name: str) -> bool:
    return bool(_TORCH.fullmatch(name))


def is_for_gpus(name: str) -> bool:
    return bool(_FOR_GPUS.fullmatch(name))


def of_package(package: Path) -> list[Requirement]:
    """Read a package's requirements from the pyproject.toml beside it, or its wheel's metadata."""
    with contextlib.suppress(OSError, UnicodeError):
        return of_project((package.parent / "pyproject.toml").read_text())
    for wheel in metadata.distributions(name="sglang", path=[str(package.parent)]):
        return _applying(wheel.requires or [])
    return []


def of_project(pyproject: str) -> list[Requirement]:
    """Read the requirements in the text of a pyproject.toml. One that is not TOML has none."""
    try:
        return _applying(tomllib.loads(pyproject).get("project", {}).get("dependencies", []))
    except tomllib.TOMLDecodeError:
        return []


def when_installed() -> list[Requirement]:
    """Return what the installed SGLang required when pip installed it."""
    try:
        return _applying(metadata.requires("sglang") or [])
    except metadata.PackageNotFoundError:
        return []


def installed_version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def is_met(requirement: Requirement) -> bool:
    version = installed_version(requirement.name)
    return version is not None and requirement.specifier.contains(version, prereleases=True)


def _applying(lines: Iterable[str], extra: str = "") -> list[Requirement]:
    """Parse the requirements that hold on this machine with this extra, and drop their markers."""
    requirements = []
    for line in lines:
        with contextlib.suppress(InvalidRequirement):
            requirement = Requirement(line)
            if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
                requirement.marker = None
                requirements.append(requirement)
    return requirements


def main() -> None:
    installed = Installed.find([])
    required = of_package(installed.package) if installed else []
    if not required:
        sys.exit("there is no SGLang here that says what it requires")
    for requirement in required:
        name = name_of(requirement)
        # A run supplies a fork itself, since it can fall back on the original.
        if not (is_for_gpus(name) or name in FORKED_FROM):
            print(requirement)
    # With our own, the installer keeps within their bounds too. Which torch is for SGLang to say.
    for requirement in _applying(metadata.requires("graphgate") or [], "cpu"):
        if not is_of_torch(name_of(requirement)):
            print(requirement)


if __name__ == "__main__":
    main()
