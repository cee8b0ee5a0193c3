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
from graphgate.engine.installed import UNKNOWN_VERSION, Installed
from graphgate.errors import InputError, Problem

_SHARED_WITH = 3  # of the builds that were used last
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
        paths = sources.listed(package)
        key = files.digest(paths, package)
        with contextlib.suppress(_SavedMeanwhileError):
            return made(key, partial(_copy_as_hashed, paths, package, key), additions)
    raise InputError(Problem(f"{package} keeps changing while it is copied", fix="try again"))


def _copy_as_hashed(paths: list[Path], package: Path, key: str, target: Path) -> None:
    """Copy these files, and raise _SavedMeanwhileError unless the copies hash to `key`."""
    try:
        sources.copy(paths, package, target)
    except FileNotFoundError as error:
        raise _SavedMeanwhileError from error
    if files.digest([target / path.relative_to(package) for path in paths], target) != key:
        raise _SavedMeanwhileError


def libraries_in(package: Path) -> dict[str, str]:
    """Return the path of each compiled module of a package, by its name there."""
    libraries = {}
    for library in package.rglob("*.so"):
        if library.is_file():
            libraries[str(library.relative_to(package))] = str(library.absolute())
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
        _share_with_earlier_builds(folder)
        for name, library in additions.libraries.items():
            link = package / name
            if link.parent.is_dir() and not link.exists():
                link.symlink_to(library)

    return _cached(files.digest_of([key, additions.version, additions.libraries]), write)


def _share_with_earlier_builds(folder: Path) -> None:
    """Turn each file that an earlier build has too into a link to that, with its bytecode.

    An edit then costs little room, and its server need not compile all of SGLang again.
    """
    builds = [package.parent for package in (cache.folder() / "builds").glob("*/sglang")]
    with contextlib.suppress(OSError):  # another run may remove one, and then it is only slower
        builds.sort(key=lambda build: -build.stat().st_mtime)
        for file in files.walk(folder):
            earlier = _earlier_copy(file, folder, builds[:_SHARED_WITH])
            if earlier is None:
                continue
            draft = folder / "link"
            draft.hardlink_to(earlier)
            draft.replace(file)
            if file.suffix == ".py" and _bytecode(earlier).exists():
                _bytecode(file).parent.mkdir(exist_ok=True)
                _bytecode(file).hardlink_to(_bytecode(earlier))


def _earlier_copy(file: Path, folder: Path, builds: list[Path]) -> Path | None:
    """Find the same file as this one of `folder` in other builds. Prefer one with bytecode."""
    candidates = [build / file.relative_to(folder) for build in builds]
    candidates.sort(key=lambda candidate: not _bytecode(candidate).exists())
    for candidate in candidates:
        if _is_same(candidate, file):
            return candidate
    return None


def _is_same(first: Path, second: Path) -> bool:
    """Say whether two files have the same bytes, and neither is a symbolic link."""
    is_plain = first.is_file() and not (first.is_symlink() or second.is_symlink())
    return is_plain and first.read_bytes() == second.read_bytes()


def _bytecode(file: Path) -> Path:
    return file.parent / "__pycache__" / f"{file.stem}.{_TAG}.pyc"


def _cached(key: str, write: Callable[[Path], None]) -> Path:
    """Return the cache's folder for this key. `write` fills it, unless it is there already."""
    entry = cache.folder() / "builds" / key
    if not cache.is_whole(entry):
        cache.store(entry, write)
    cache.mark_used(entry)
    return entry
