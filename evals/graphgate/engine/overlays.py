"""Copies of SGLang's package in the cache, to be laid over the installed dependencies."""

import contextlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

from graphgate.common import cache, files
from graphgate.engine.installed import Installed
from graphgate.errors import InputError, Problem

_ALSO_NEEDED = {"1.0.1": ["meteorjson", "blake3"]}  # beyond what 0.5.23 depends on
_SHARED_WITH = 3  # of the builds that were used last
_TAG = sys.implementation.cache_tag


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

    return _cached(f"{version}-{_TAG}", install)


def copy(package: Path, target: Path) -> None:
    ignore = shutil.ignore_patterns(*files.NOT_SOURCE, "*.so")
    shutil.copytree(package, target, ignore=ignore, ignore_dangling_symlinks=True)


def of_folder(package: Path) -> Path:
    if is_installed(package.parent):
        return package.parent
    return made(files.digest_of_folder(package, skip=["*.so"]), partial(copy, package), package)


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
        _share_with_earlier_builds(folder)
        for name, library in libraries.items():
            link = folder / "sglang" / name
            if link.parent.is_dir() and not link.exists():
                link.symlink_to(library)

    return _cached(files.digest_of([key, libraries]), write)


def _share_with_earlier_builds(folder: Path) -> None:
    """Each file that an earlier build has too becomes a link to that, with its bytecode.

    An edit then costs little room, and its server need not compile all of SGLang again.
    """
    entries = [package.parent for package in (cache.folder() / "builds").glob("*/sglang")]
    with contextlib.suppress(OSError):  # another run may remove one, and then it is only slower
        entries.sort(key=lambda entry: -entry.stat().st_mtime)
        for file in files.walk(folder):
            twins = [entry / file.relative_to(folder) for entry in entries[:_SHARED_WITH]]
            twins.sort(key=lambda twin: not _bytecode(twin).exists())
            twin = next((one for one in twins if _is_same(one, file)), None)
            if twin:
                (draft := folder / "link").hardlink_to(twin)
                draft.replace(file)
            if twin and file.suffix == ".py" and _bytecode(twin).exists():
                _bytecode(file).parent.mkdir(exist_ok=True)
                _bytecode(file).hardlink_to(_bytecode(twin))


def _is_same(first: Path, second: Path) -> bool:
    is_plain = first.is_file() and not (first.is_symlink() or second.is_symlink())
    return is_plain and first.read_bytes() == second.read_bytes()


def _bytecode(file: Path) -> Path:
    return file.parent / "__pycache__" / f"{file.stem}.{_TAG}.pyc"


def _cached(key: str, write: Callable[[Path], None]) -> Path:
    entry = cache.folder() / "builds" / key
    if not cache.is_whole(entry):
        cache.store(entry, write)
    cache.mark_used(entry)
    return entry
