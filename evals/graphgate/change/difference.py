"""The files in which two copies of SGLang's package differ, with their content on both sides."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from graphgate.common import files

# No server's answers depend on these. The builds' records cover the wheel of kernels.
_NOT_CODE = ("*.md", "*.rst", "test/*", "kernels/aot/*", "*.so", "*.pyc", "_version.py")


@dataclass(frozen=True)
class ChangedFile:
    """One file's content before and after a change. None is a file that is not there."""

    name: str  # its path inside the package
    before: bytes | None
    after: bytes | None

    @property
    def is_python(self) -> bool:
        return self.name.endswith(".py")


@dataclass(frozen=True)
class Difference:
    """Two packages and the files that differ. Reading both is slow, so it is done once, here."""

    old_package: Path
    new_package: Path
    files: dict[str, ChangedFile]  # by name, in order

    @classmethod
    def between(cls, old_package: Path, new_package: Path) -> Self:
        """Read both packages, and keep the files that differ."""
        if old_package == new_package:
            return cls(old_package, new_package, {})
        old_names = code_files(old_package)
        new_names = code_files(new_package)
        changed = {}
        for name in sorted(old_names | new_names):
            is_in_both = name in old_names and name in new_names
            if is_in_both and os.path.samefile(f"{old_package}/{name}", f"{new_package}/{name}"):  # noqa: PTH121
                continue  # builds in the cache share the files that they have in common
            before = _content(old_package, name, old_names)
            after = _content(new_package, name, new_names)
            if before != after:
                changed[name] = ChangedFile(name, before, after)
        return cls(old_package, new_package, changed)


def code_files(package: Path) -> set[str]:
    """Name each file of a package that a server may read."""
    names = files.names_in(package, _NOT_CODE)
    return {name for name in names if os.path.isfile(f"{package}/{name}")}  # noqa: PTH113 - quicker


def _content(package: Path, name: str, names_in_package: set[str]) -> bytes | None:
    if name not in names_in_package:
        return None
    return (package / name).read_bytes()
