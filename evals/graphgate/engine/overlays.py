"""Copies of SGLang's package in the cache, to be laid over the installed dependencies."""

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from graphgate.common import files
from graphgate.engine.installed import Installed
from graphgate.errors import InputError, Problem

_ALSO_NEEDED = {"1.0.1": ["meteorjson", "blake3"]}  # beyond what 0.5.23 depends on
_NOT_SOURCE = ("__pycache__", ".git")
_KEPT_SECONDS = 14 * 24 * 3600


def is_installed(folder: Path) -> bool:
    """Such a folder holds other packages too, and must not move to the front of the path."""
    return any(Path(str(own.locate_file(""))) == folder for own in _wheels())


def _wheels() -> list[metadata.Distribution]:
    """The installed SGLang, if that is a wheel and not a checkout."""
    found, installed = metadata.distributions(name="sglang"), Installed.find([])
    package = installed.package if installed else None
    return [own for own in found if Path(str(own.locate_file("sglang"))) == package]


def of_release(version: str) -> Path:
    for own in _wheels():
        if own.version == version:
            return Path(str(own.locate_file("")))

    def install(folder: Path) -> None:
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
        pip += ["--disable-pip-version-check", "--target", str(folder), f"sglang=={version}"]
        done = subprocess.run(
            [*pip, *_ALSO_NEEDED.get(version, ())], capture_output=True, text=True
        )
        if done.returncode:
            cause = (done.stderr.strip().splitlines() or ["no message"])[-1]
            raise InputError(Problem(f"pip could not get sglang=={version}: {cause}"))

    return _once(files.cache_folder() / "sglang" / version, install)


def of_folder(package: Path, key: str) -> Path:
    def copy(target: Path) -> None:
        ignore = shutil.ignore_patterns(*_NOT_SOURCE)
        shutil.copytree(package, target, ignore=ignore, ignore_dangling_symlinks=True)

    return package.parent if is_installed(package.parent) else made(key, copy)


def made(key: str, write_package: Callable[[Path], None]) -> Path:
    """Each is some 100 MB, so those that nobody has used for two weeks go."""

    def write(folder: Path) -> None:
        write_package(folder / "sglang")
        _link_extensions(folder / "sglang")

    target = _once(files.cache_folder() / "builds" / key, write)
    target.touch()
    for other in target.parent.iterdir():
        with contextlib.suppress(OSError):
            if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(other.rename(other.with_name(f"{other.name}.gone")))
    return target


def _link_extensions(package: Path) -> None:
    """Git has none of the modules that are compiled into the package, so the installed ones do."""
    if installed := Installed.find([]):
        for library in installed.package.rglob("*.so"):
            ours = package / library.relative_to(installed.package)
            if ours.parent.is_dir() and not ours.exists():
                ours.symlink_to(library)


def _once(target: Path, write: Callable[[Path], None]) -> Path:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            write(draft := Path(scratch, "new"))
            with contextlib.suppress(OSError):  # another run got there first
                draft.rename(target)
    return target


def hash_package(package: Path) -> str:
    """Of every file's name and content, but for those that an installation makes."""
    digest = hashlib.sha256()
    for folder, subfolders, names in os.walk(package):
        subfolders[:] = sorted(set(subfolders).difference(_NOT_SOURCE))
        for path in (Path(folder, name) for name in sorted(names)):
            if path.suffix != ".so" and path.name != "_version.py":
                digest.update(os.fsencode(path.relative_to(package)) + b"\0")
                with contextlib.suppress(OSError):  # a link to nothing
                    digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
