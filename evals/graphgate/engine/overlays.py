"""Copies of SGLang's package in the cache, to be laid over the installed dependencies."""

import contextlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

from graphgate.common import cache, files
from graphgate.engine import packages, sources
from graphgate.engine.earlier_builds import EarlierBuilds
from graphgate.engine.installed import UNKNOWN_VERSION, Installed
from graphgate.errors import InputError, Problem

_TRIES = 3
_TAG = sys.implementation.cache_tag
_VERSION_FILE = "__version__ = {!r}\n__version_tuple__ = tuple(__version__.split('.'))\n"


@dataclass(frozen=True)
class Additions:
    """What an installation adds to SGLang's sources."""

    version: str
    libraries: dict[str, str]  # compiled modules, which are linked to and never copied


class _SavedMeanwhileError(Exception):
    """A file changed between being hashed and being copied."""


def is_installed(folder: Path) -> bool:
    """Say whether this is the folder that the installed wheel of SGLang lies in.

    Such a folder holds other packages too, and must not move to the front of the path.
    """
    return any(_path_in(wheel, "") == folder for wheel in _wheels())


def _wheels() -> list[metadata.Distribution]:
    """List the installed SGLang, if that is a wheel and not a checkout."""
    wheels = metadata.distributions(name="sglang")
    installed = Installed.find([])
    if not installed:
        return []
    return [wheel for wheel in wheels if _path_in(wheel, "sglang") == installed.package]


def _path_in(wheel: metadata.Distribution, name: str) -> Path:
    return Path(str(wheel.locate_file(name)))


def of_release(version: str) -> Path:
    """Return the folder that holds a release. Download it, unless it is installed or cached."""
    for wheel in _wheels():
        if wheel.version == version:
            return _path_in(wheel, "")

    release = [f"sglang=={version}"]
    return _cached(f"{version}-{_TAG}", lambda folder: packages.download(release, folder))


def of_folder(package: Path, additions: Additions) -> Path:
    """Copy a package. A copy is kept only if it is just what its key was made from."""
    for _ in range(_TRIES):
        names = sources.listed(package)
        key = files.digest_of_names(package, names)
        with contextlib.suppress(_SavedMeanwhileError):
            return made(key, partial(_copy_as_hashed, names, package, key), additions)
    raise InputError(Problem(f"{package} keeps changing while it is copied", fix="try again"))


def _copy_as_hashed(names: list[str], package: Path, key: str, target: Path) -> None:
    """Copy these files, and raise _SavedMeanwhileError unless the copies hash to `key`."""
    try:
        sources.copy(names, package, target)
    except FileNotFoundError as error:
        raise _SavedMeanwhileError from error
    if files.digest_of_names(target, names) != key:
        raise _SavedMeanwhileError


def libraries_in(package: Path) -> dict[str, str]:
    """Return the path of each compiled module of a package, by its name there."""
    libraries = {}
    for name in files.names_in(package):
        if name.endswith(".so") and (package / name).is_file():
            libraries[name] = str((package / name).absolute())
    return libraries


def made(key: str, write_package: Callable[[Path], None], additions: Additions) -> Path:
    """Return the folder of the package that `write_package` writes, with its additions.

    They are part of the key, so no overlay is used with links that are not today's.
    """

    def write(folder: Path) -> None:
        package = folder / "sglang"
        write_package(package)
        # SGLang would otherwise give the version of whichever release is installed as its own.
        if Installed(package).version == UNKNOWN_VERSION:
            (package / "_version.py").unlink(missing_ok=True)
            (package / "_version.py").write_text(_VERSION_FILE.format(additions.version))
        EarlierBuilds().share_with(package)
        for name, library in additions.libraries.items():
            link = package / name
            if link.parent.is_dir() and not link.exists():
                link.symlink_to(library)

    return _cached(files.digest_of([key, additions.version, additions.libraries]), write)


def _cached(key: str, write: Callable[[Path], None]) -> Path:
    """Return the cache's folder for this key. `write` fills it, unless it is there already."""
    entry = cache.folder() / "builds" / key
    if not cache.is_whole(entry):
        cache.store(entry, write)
    cache.mark_used(entry)
    return entry
