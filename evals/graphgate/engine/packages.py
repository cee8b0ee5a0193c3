"""Supplies, in the cache, what a build requires and the environment lacks."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from graphgate.common import cache, files
from graphgate.common.children import end_with_parent
from graphgate.common.heartbeat import HEARTBEAT
from graphgate.engine import requirements
from graphgate.errors import InputError, Problem


@dataclass
class Unmet:
    """The requirements that the installed packages do not meet, by what is done about each."""

    supplied: list[Requirement] = field(default_factory=list)
    kept: list[Requirement] = field(default_factory=list)  # the installed version is served
    blocking: list[Requirement] = field(default_factory=list)  # the user has to install these


def unmet(required: Sequence[Requirement], *, on_gpus: bool) -> Unmet:
    """Sort the requirements that are not met.

    Torch and the kernels are never replaced: they are built for each other, and may be the user's
    own build. Nor is a package that the user moved from the pin of the SGLang that they installed.
    """
    lacking = [requirement for requirement in required if not requirements.is_met(requirement)]
    pins_when_installed = set(map(str, requirements.when_installed()))
    is_torch_as_pinned = "torch" not in map(requirements.name_of, lacking)
    result = Unmet()
    for requirement in lacking:
        name = requirements.name_of(requirement)
        if requirements.is_for_gpus(name) and not on_gpus:
            continue
        version = requirements.installed_version(name)
        is_compiled = requirements.is_of_torch(name) or requirements.is_for_gpus(name)
        is_moved_by_user = str(requirement) in pins_when_installed
        if version:
            is_settled = is_compiled or is_moved_by_user
        else:
            is_settled = bool(_original_of(name)) and not on_gpus
        if is_compiled and on_gpus:
            if not is_moved_by_user and _is_behind(requirement, version):
                result.blocking.append(requirement)
            else:
                result.kept.append(requirement)
        elif is_settled:
            result.kept.append(requirement)
        elif name == "torch":
            result.blocking.append(requirement)
        elif is_compiled and not is_torch_as_pinned:
            result.supplied.append(Requirement(name))  # pip finds the one for the installed torch
        else:
            result.supplied.append(requirement)
    return result


def in_place_of(requirement: Requirement, supplied: Path | None) -> str:
    """Name the package that a server gets for a requirement, with its version."""
    name = requirements.name_of(requirement)
    path = [str(supplied), *sys.path] if supplied else sys.path
    for candidate in (name, requirements.FORKED_FROM.get(name, name)):
        for package in metadata.distributions(name=candidate, path=path):
            return f"{candidate} {package.version}"
    return f"no {name}"


def _original_of(name: str) -> str | None:
    """Return the installed version of the package that this one is a fork of."""
    original = requirements.FORKED_FROM.get(name)
    if not original:
        return None
    return requirements.installed_version(original)


def _is_behind(requirement: Requirement, version: str | None) -> bool:
    """Say whether a package is missing, or older than asked. SGLang takes a newer kernel."""
    if version is None:
        return True
    for clause in requirement.specifier:
        if clause.operator in ("==", ">=", "~="):
            floor = Requirement(f"{requirement.name}>={clause.version.removesuffix('.*')}")
            return not requirements.is_met(floor)
    return False


def supply(wanted: Sequence[Requirement]) -> Path | None:
    """Return a folder with these, and with those of their dependencies that are not installed.

    Raises InputError if pip can't get them.
    """
    if not wanted:
        return None
    return _cached(place_of(wanted), lambda: _resolved_or_original(wanted))


def place_of(wanted: Sequence[Requirement]) -> Path:
    """Return where `supply` keeps these packages, whether or not it has got them yet."""
    return _entry([sorted(map(str, wanted)), _installed()])


def alone(line: str) -> Path:
    """Return a folder with one package, without its dependencies."""
    return _cached(_entry([line]), lambda: [line])


def download(lines: Sequence[str], folder: Path) -> None:
    """Put just these packages in a new folder, without their dependencies."""
    folder.mkdir()
    if lines:
        _pip(lines, "--no-deps", "--no-compile", "--target", str(folder))


def _entry(key: list[object]) -> Path:
    return _folder() / files.digest_of([*key, sys.implementation.cache_tag])


def _cached(entry: Path, choose: Callable[[], list[str]]) -> Path:
    """Return this folder of the cache. If it is missing, download what `choose` lists."""
    if not cache.is_whole(entry):
        HEARTBEAT.doing = "getting the packages that SGLang requires, into the cache"
        cache.store(entry, lambda draft: download(choose(), draft))
    cache.mark_used(entry)
    return entry


def over(folder: Path | None, env: Mapping[str, str]) -> dict[str, str]:
    """Return these variables, for a process that is to find the supplied packages too."""
    if folder is None:
        return dict(env)
    path = str(folder)
    if env.get("PYTHONPATH"):
        path = env["PYTHONPATH"] + os.pathsep + path
    return {**env, "PYTHONPATH": path}


def supplied_in(env: Mapping[str, str]) -> Path | None:
    """Return the folder that `over` put in these variables."""
    for entry in env.get("PYTHONPATH", "").split(os.pathsep):
        if Path(entry).parent == _folder():
            return Path(entry)
    return None


def _folder() -> Path:
    return cache.folder() / "packages"


def _installed() -> dict[str, str]:
    """Return the version of each installed package. Of two copies, the first on the path counts."""
    versions: dict[str, str] = {}
    for package in metadata.distributions():
        about = package.metadata
        versions.setdefault(canonicalize_name(about["Name"] or ""), about["Version"])
    return versions


def _resolved_or_original(wanted: Sequence[Requirement]) -> list[str]:
    """List what pip would install for these requirements.

    Where the index lacks one of SGLang's forks, take the package that it was forked from.
    """
    lines = []
    for requirement in wanted:
        line = str(requirement)
        original = requirements.FORKED_FROM.get(requirements.name_of(requirement))
        if original:
            try:
                _pip([line], "--dry-run", "--no-deps", "--report", os.devnull)
            except InputError:
                line = original
        lines.append(line)
    return _resolved(lines)


def _resolved(lines: list[str]) -> list[str]:
    """Ask pip what it would install for these, with torch held where it is."""
    installed = _installed()
    held = [f"{name}=={installed[name]}" for name in installed if requirements.is_of_torch(name)]
    with tempfile.TemporaryDirectory() as scratch:
        constraints = Path(scratch, "constraints.txt")
        constraints.write_text("\n".join(held))
        report = Path(scratch, "report.json")
        _pip(lines, "--dry-run", "--constraint", str(constraints), "--report", str(report))
        chosen = json.loads(report.read_bytes())["install"]
    resolved = []
    for package in chosen:
        name = canonicalize_name(package["metadata"]["name"])
        # Pip would also put back a library of torch's that the user has moved, such as NCCL.
        if name != "sglang" and not (requirements.is_for_gpus(name) and name in installed):
            resolved.append(_exactly(package, lines))
    return resolved


def _exactly(package: dict[str, Any], lines: Iterable[str]) -> str:
    """Pin a package of pip's report: to the URL that `lines` ask for, or else to its version."""
    name = package["metadata"]["name"]
    for line in lines:
        asked = Requirement(line)
        if asked.url and requirements.name_of(asked) == canonicalize_name(name):
            return line
    return f"{name}=={package['metadata']['version']}"


def _pip(lines: Sequence[str], *options: str) -> None:
    """Run `pip install` on these requirements. Raises InputError with pip's reason."""
    command = [sys.executable, "-P", "-m", "pip", "install", "--quiet"]
    command += ["--disable-pip-version-check", *options, *lines]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        preexec_fn=end_with_parent,
    )
    if not done.returncode:
        return
    said = done.stderr.strip().splitlines() or ["no message"]
    errors = [line for line in said if line.startswith("ERROR") and "for help" not in line]
    cause = (errors or said)[-1].removeprefix("ERROR: ")
    what = lines[0] if len(lines) == 1 else "what SGLang requires"
    raise InputError(Problem(f"pip could not get {what}: {cause}"))
