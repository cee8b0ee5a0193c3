"""The files of SGLang's package, as git has them: in a folder, and at a commit."""

import posixpath
import shutil
from dataclasses import dataclass
from pathlib import Path

from graphgate.common import files
from graphgate.common.git import LINK, SUBMODULE, Repository


def is_tracked(package: Path) -> bool:
    """Say whether git tracks a package.

    A virtual environment may lie inside a repository that has nothing to do with it.
    """
    return bool(Repository(package).attempt("ls-files", "__init__.py"))


def listed(package: Path) -> list[Path]:
    """List a package's files, through links, but for compiled ones and those that git ignores."""
    paths = _not_ignored(package) if is_tracked(package) else files.walk(package)
    sources = [path for path in paths if path.is_file() and path.suffix != ".so"]
    return sorted(sources, key=str)


def _not_ignored(folder: Path) -> set[Path]:
    """Collect the paths that git does not ignore, also in linked folders and submodules."""
    paths: set[Path] = set()
    for name in Repository(folder).not_ignored():
        path = folder / name
        if not set(name.split("/")).isdisjoint(files.NOT_SOURCE):
            continue
        if not path.is_dir():
            paths.add(path)
        elif path.is_symlink():
            paths.update(files.walk(path))
        elif (path / ".git").exists():  # a submodule
            paths.update(_not_ignored(path))
    return paths


def copy(paths: list[Path], package: Path, target: Path) -> None:
    """Copy these files of a package. A link becomes the file that it points to."""
    for path in paths:
        copied = target / path.relative_to(package)
        copied.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copied)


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
