"""The files of SGLang's package, as git has them: in a folder, and at a commit."""

# ruff: noqa: PTH112, PTH113 - `pathlib` is slow on thousands of files

import os
import posixpath
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from graphgate.common import files
from graphgate.common.git import LINK, SUBMODULE, Repository
from graphgate.engine.earlier_builds import EarlierBuilds


def is_tracked(package: Path) -> bool:
    """Say whether git tracks a package.

    A virtual environment may lie inside a repository that has nothing to do with it.
    """
    return bool(Repository(package).attempt("ls-files", "__init__.py"))


def listed(package: Path) -> list[str]:
    """Name a package's files, through links, but for compiled ones and those that git ignores."""
    names = _not_ignored(package) if is_tracked(package) else files.names_in(package)
    sources = []
    for name in names:
        if not name.endswith(".so") and os.path.isfile(f"{package}/{name}"):
            sources.append(name)
    return sorted(sources)


def _not_ignored(folder: Path) -> set[str]:
    """Collect the names that git does not ignore, also in linked folders and submodules."""
    names: set[str] = set()
    for name in Repository(folder).not_ignored():
        if not set(name.split("/")).isdisjoint(files.NOT_SOURCE):
            continue
        if not os.path.isdir(f"{folder}/{name}"):
            names.add(name)
            continue
        inner = folder / name
        within: Iterable[str] = ()
        if inner.is_symlink():
            within = files.names_in(inner)
        elif (inner / ".git").exists():  # a submodule
            within = _not_ignored(inner)
        names.update(posixpath.join(name, inner_name) for inner_name in within)
    return names


def copy(names: list[str], package: Path, target: Path) -> None:
    """Copy these files of a package into the cache. A link becomes the file that it points to.

    One that an earlier build has too is linked to that build's, and so must never be written to.
    """
    for folder in {posixpath.dirname(name) for name in names}:
        (target / folder).mkdir(parents=True, exist_ok=True)
    earlier = EarlierBuilds()
    for name in names:
        original = f"{package}/{name}"
        copied = f"{target}/{name}"
        if not earlier.link(name, original, copied):
            shutil.copy2(original, copied)


@dataclass(frozen=True)
class Committed:
    """A package at a commit."""

    repository: Repository
    tree: str
    # By name, what lies outside its tree: submodules, and the targets of links that leave it.
    elsewhere: dict[str, tuple[Repository, str]]

    @classmethod
    def at(cls, repository: Repository, commit: str, folder: str) -> "Committed":
        """Find the package in this folder of a commit, with what it takes from outside its tree."""
        tree = repository.read("rev-parse", f"{commit}:{folder}")
        elsewhere = {}
        for name, mode, object_id in repository.entries(tree):
            if mode == SUBMODULE:
                submodule = Repository(repository.top / folder / name)
                if (submodule.top / ".git").exists() and submodule.commit(object_id):
                    elsewhere[name] = (submodule, object_id)
            elif mode == LINK:
                points_to = repository.read("cat-file", "blob", object_id)
                path = posixpath.normpath(posixpath.join(folder, name, "..", points_to))
                target = repository.object_id(f"{commit}:{path}")
                if target and not path.startswith(f"{folder}/"):
                    elsewhere[name] = (repository, target)
        return cls(repository, tree, elsewhere)

    @property
    def key(self) -> str:
        others = {name: object_id for name, (_, object_id) in self.elsewhere.items()}
        return files.digest_of([self.tree, others])

    def export(self, target: Path) -> None:
        """Write the package's files into `target`, also those from outside its tree."""
        self.repository.export(self.tree, target)
        for name, (repository, object_id) in self.elsewhere.items():
            if (target / name).is_symlink():
                (target / name).unlink()
            repository.export(object_id, target / name)
