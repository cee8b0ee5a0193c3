"""Lets a new build in the cache share the files, and their bytecode, that earlier builds have too.

An edit then costs little room, and its server need not compile all of SGLang again. Paths are text
here, as SGLang has thousands of files and `pathlib` would take most of the time.
"""

# ruff: noqa: PTH103, PTH105, PTH110, PTH113, PTH114, PTH116, PTH120, PTH121

import contextlib
import os
import sys
from pathlib import Path

from graphgate.common import cache, files

_COUNT = 3  # of the builds that were used last


class EarlierBuilds:
    """The packages of the builds that were used last."""

    def __init__(self) -> None:
        packages = list((cache.folder() / "builds").glob("*/sglang"))
        with contextlib.suppress(OSError):  # another run may remove one
            packages.sort(key=lambda package: -package.parent.stat().st_mtime)
        self._packages = [str(package) for package in packages[:_COUNT]]

    def link(self, name: str, like: str, target: str) -> bool:
        """Make `target` a link to an earlier file of this name, if one has the bytes of `like`.

        Returns whether it did.
        """
        earlier = self._find(name, like)
        if not earlier:
            return False
        try:
            os.link(earlier, target)
        except OSError:  # another run may have removed it, and then this is only slower
            return False
        return True

    def share_with(self, package: Path) -> None:
        """Turn a package's files into links where it can, and give them their bytecode."""
        draft = f"{package.parent}/link"
        for name in files.names_in(package):
            file = f"{package}/{name}"
            is_its_own = not os.path.islink(file) and os.stat(file).st_nlink == 1
            if is_its_own and self.link(name, file, draft):
                os.replace(draft, file)
            if name.endswith(".py"):
                with contextlib.suppress(OSError):
                    self._link_bytecode(name, file)

    def _find(self, name: str, like: str) -> str | None:
        """Find an earlier file of this name with the bytes of `like`. Prefer one with bytecode."""
        candidates = [f"{package}/{name}" for package in self._packages]
        candidates.sort(key=lambda candidate: not os.path.exists(_bytecode(candidate)))
        wanted = files.bytes_of(like)
        for candidate in candidates:
            is_plain = os.path.isfile(candidate) and not os.path.islink(candidate)
            if is_plain and files.bytes_of(candidate) == wanted:
                return candidate
        return None

    def _link_bytecode(self, name: str, file: str) -> None:
        """Give a file the bytecode of an earlier one that it is a link to."""
        for package in self._packages:
            earlier = f"{package}/{name}"
            if os.path.exists(_bytecode(earlier)) and os.path.samefile(earlier, file):
                os.makedirs(os.path.dirname(_bytecode(file)), exist_ok=True)
                os.link(_bytecode(earlier), _bytecode(file))
                return


def _bytecode(file: str) -> str:
    folder, _, name = file.rpartition("/")
    return f"{folder}/__pycache__/{name.removesuffix('.py')}.{sys.implementation.cache_tag}.pyc"
