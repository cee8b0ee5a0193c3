"""Copies of SGLang's package in the cache, to be laid over the installed dependencies."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from graphgate.common import cache, files
from graphgate.engine.installed import Installed
from graphgate.errors import InputError, Problem

_ALSO_NEEDED = {"1.0.1": ["meteorjson", "blake3"]}  # beyond what 0.5.23 depends on


def is_installed(folder: Path) -> bool:
    """Such a folder holds other packages too, and must not move to the front of the path."""
    return any(Path(str(wheel.locate_file(""))) == folder for wheel in _wheels())


def _wheels() -> list[metadata.Distribution]:
    """The installed SGLang, if that is a wheel and not a checkout."""
    wheels, installed = metadata.distributions(name="sglang"), Installed.find([])
    package = installed.package if installed else None
    return [wheel for wheel in wheels if Path(str(wheel.locate_file("sglang"))) == package]


def of_release(version: str) -> Path:
    for wheel in _wheels():
        if wheel.version == version:
            return Path(str(wheel.locate_file("")))

    def install(folder: Path) -> None:
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
        pip += ["--disable-pip-version-check", "--target", str(folder), f"sglang=={version}"]
        pip += _ALSO_NEEDED.get(version, ())
        done = subprocess.run(pip, capture_output=True, text=True)
        if done.returncode:
            cause = (done.stderr.strip().splitlines() or ["no message"])[-1]
            raise InputError(Problem(f"pip could not get sglang=={version}: {cause}"))

    return _cached(f"{version}-{sys.implementation.cache_tag}", install)


def of_folder(package: Path) -> Path:
    def copy(target: Path) -> None:
        ignore = shutil.ignore_patterns(*files.NOT_SOURCE, "*.so")
        shutil.copytree(package, target, ignore=ignore, ignore_dangling_symlinks=True)

    if is_installed(package.parent):
        return package.parent
    return made(files.digest_of_folder(package, skip=["*.so"]), copy, package)


def made(key: str, write_package: Callable[[Path], None], *sources: Path) -> Path:
    """Compiled modules are never copied. They are links into `sources`, or the installed SGLang.

    The links are part of the key, so no overlay is used with links that are not today's.
    """
    installed, libraries = Installed.find([]), dict[str, str]()
    for source in [*sources, installed.package] if installed else sources:
        for library in files.walk(source):
            if library.suffix == ".so" and library.exists():
                libraries.setdefault(str(library.relative_to(source)), str(library.absolute()))

    def write(folder: Path) -> None:
        write_package(folder / "sglang")
        for name, library in libraries.items():
            link = folder / "sglang" / name
            if link.parent.is_dir() and not link.exists():
                link.symlink_to(library)

    return _cached(files.digest_of([key, libraries]), write)


def _cached(key: str, write: Callable[[Path], None]) -> Path:
    entry = cache.folder() / "builds" / key
    if not cache.is_whole(entry):
        cache.store(entry, write)
    cache.mark_used(entry)
    return entry
