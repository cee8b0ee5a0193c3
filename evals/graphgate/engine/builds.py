"""A build of SGLang, and what identifies it: the installed one, a git ref, a folder, a release."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel

from graphgate.common import diff, files
from graphgate.common.git import Repository
from graphgate.engine import overlays
from graphgate.engine.installed import UNKNOWN_VERSION, Installed
from graphgate.errors import InputError, Problem, suggest

_PACKAGES = ("python/sglang", "sglang")  # where a repository or a folder may have it
_RELEASE = re.compile(r"sglang *== *v?(\d[\w.+!-]*)", re.IGNORECASE)
_COMPILED = re.compile("sgl-|sglang-kernel|torch|flash|triton|tilelang")
_COMPILED_SOURCES = ("sgl-kernel", "rust")
_KERNEL_WHEEL = "kernels/aot"  # its source lies inside the package, and is never imported there
_IMPORT_HOOK = Path(__file__).with_name("import_hook")


class BuildRecord(BaseModel):
    ref: str  # as it was asked for
    commit: str | None = None
    changes: str | None = None  # a hash of what is not committed
    version: str | None = None
    code: str | None = None  # a hash of the package, where it was laid over the installed one
    compiled: dict[str, str] = {}  # what that can't replace: pins, and hashes of kernels' sources

    def not_covered(self, other: "BuildRecord") -> list[str]:
        """The compiled parts in which the two differ. Both servers get the installed ones."""
        changed = diff.changes(self.compiled, other.compiled)
        return sorted(name for name, values in changed.items() if None not in values)


@dataclass(frozen=True)
class Build:
    record: BuildRecord
    folder: Path  # holds the package

    @property
    def package(self) -> Path:
        return self.folder / "sglang"

    def over(self, env: dict[str, str]) -> dict[str, str]:
        """These variables, for a process that is to import this build and to log that it did."""
        first = [] if overlays.is_installed(self.folder) else [str(self.folder)]
        path = [str(_IMPORT_HOOK), *first, *filter(None, [env.get("PYTHONPATH")])]
        return env | {"PYTHONPATH": os.pathsep.join(path)}

    def why_not_imported(self, log: Iterable[str]) -> str | None:
        origins = re.findall("graphgate: SGLang is (.+)", "\n".join(log))
        if not origins:
            return "its command does not pass PYTHONPATH on to a Python that imports sglang"
        ours = self.package.resolve()
        others = [origin for origin in origins if Path(origin).parent.resolve() != ours]
        return f"it imported {others[0]}" if others else None


def checkout(folder: Path | None) -> Repository | None:
    """The SGLang checkout at `folder`, or else around the working folder if there is one."""
    repository = Repository.around(folder or Path.cwd())
    if repository and _package_in(repository.top):
        return repository
    if folder:
        raise InputError(Problem(f"{folder} is not a git checkout of SGLang", fix="check --repo"))
    return None


def describe(installed: Installed) -> BuildRecord:
    """What can be told of the SGLang that is imported when none is chosen."""
    return _of_folder("the installed SGLang", installed.package)


def default(repository: Repository | None) -> Build:
    """The checkout with its uncommitted edits, or else the installed SGLang."""
    if repository:
        return _snapshot("the checkout", repository.top)
    if not (installed := Installed.find([])):
        raise InputError(Problem("SGLang is not installed", fix="name a build with --engine"))
    return _snapshot("the installed SGLang", installed.package)


def resolve(ref: str, repository: Repository | None) -> Build:
    """Exports it into the cache. Raises InputError if there is no such build."""
    if release := _RELEASE.fullmatch(ref.strip()):
        folder = overlays.of_release(release[1])
        record = _of_folder(ref, folder / "sglang")
        return Build(record.model_copy(update={"code": f"release {release[1]}"}), folder)
    commit = repository.commit(ref) if repository else None
    is_folder = os.path.isdir(folder := Path(ref).expanduser()) and _package_in(folder)  # noqa: PTH112
    if commit and is_folder:
        raise InputError(Problem(f"`{ref}` is both a git ref and a folder", fix=f"write ./{ref}"))
    if repository and commit:
        return of_commit(ref, repository, commit)
    if is_folder:
        return _snapshot(ref, folder)
    message = f"`{ref}` is no git ref, no folder with SGLang in it, and not like sglang==0.5.22"
    if not repository:
        raise InputError(Problem(message, fix="for a git ref, name the checkout with --repo"))
    raise InputError(Problem(message, fix=suggest(ref, repository.refs())))


def tree_of(repository: Repository, commit: str) -> str | None:
    """The id of the package at a commit. Commits that leave SGLang alone share it."""
    return next(filter(None, (repository.object_id(f"{commit}:{p}") for p in _PACKAGES)), None)


def of_commit(ref: str, repository: Repository, commit: str) -> Build:
    if not (tree := tree_of(repository, commit)):
        raise InputError(Problem(f"`{ref}` has no python/sglang in it"))
    folder = overlays.made(tree, lambda package: repository.export(tree, package))
    project = repository.attempt("show", f"{commit}:python/pyproject.toml") or ""
    record = BuildRecord(ref=ref, commit=commit)
    record.version = _version(folder / "sglang", repository, commit)
    record.compiled = _pins(_requirements(project)) | _compiled_sources(repository, commit, [])
    return _overlaid(record, folder)


def edits_in(repository: Repository) -> str | None:
    """A hash of the uncommitted edits to the package, if it has any."""
    return _hash_edits(repository, repository.edited(), _PACKAGES)


def edited(build: Build, contents: dict[str, bytes | None]) -> Build:
    """The build with these files in the place of its own. None removes one."""

    def write(package: Path) -> None:
        overlays.copy(build.package, package)
        for name, content in contents.items():
            (package / name).unlink(missing_ok=True)
            if content is not None:
                files.write_atomic(package / name, content)

    key = files.digest_of([str(build.folder), repr(sorted(contents.items()))])
    record = build.record.model_copy(update={"changes": key}, deep=True)
    return _overlaid(record, overlays.made(key, write, build.package))


def _version(package: Path, repository: Repository, commit: str) -> str:
    """Only an installation writes the version into the package. Git has it as a tag."""
    if (version := Installed(package).version) != UNKNOWN_VERSION:
        return version
    return (repository.attempt("describe", "--tags", commit) or version).removeprefix("v")


def _package_in(folder: Path) -> Path | None:
    places = [*(folder / place for place in _PACKAGES), *([folder] * (folder.name == "sglang"))]
    return next((place for place in places if (place / "__init__.py").is_file()), None)


def _snapshot(ref: str, folder: Path) -> Build:
    """A copy, so that no bytecode is left in the user's folder, and no edit lands in mid-run."""
    package = _package_in(folder.resolve())
    assert package
    return _overlaid(_of_folder(ref, package), overlays.of_folder(package))


def _overlaid(record: BuildRecord, folder: Path) -> Build:
    """Its code is what an overlay replaces, which leaves out all that an installation makes."""
    package, kernels = folder / "sglang", folder / "sglang" / _KERNEL_WHEEL
    record.code = files.digest_of_folder(package, ("*.so", "_version.py", f"{_KERNEL_WHEEL}/*"))
    if record.commit or kernels.exists():  # a wheel of SGLang leaves it out
        record.compiled[f"the sources in sglang/{_KERNEL_WHEEL}/"] = files.digest_of_folder(kernels)
    return Build(record, folder)


def _of_folder(ref: str, package: Path) -> BuildRecord:
    record, requirements = BuildRecord(ref=ref, version=Installed(package).version), list[str]()
    for wheel in metadata.distributions(name="sglang", path=[str(package.parent)]):
        requirements = wheel.requires or []
    with contextlib.suppress(OSError, UnicodeError):
        requirements = _requirements((package.parent / "pyproject.toml").read_text())
    record.compiled = _pins(requirements)
    repository = Repository.around(package)
    # A virtual environment may lie inside a repository that has nothing to do with it.
    if repository and Repository(package).attempt("ls-files", "__init__.py"):
        record.commit, edited = repository.commit("HEAD"), repository.edited()
        record.version = _version(package, repository, "HEAD")
        counted = (*_PACKAGES, *_COMPILED_SOURCES, "python/pyproject.toml")
        record.changes = _hash_edits(repository, edited, counted)
        record.compiled |= _compiled_sources(repository, "HEAD", edited)
    return record


def _hash_edits(repository: Repository, edited: list[str], within: tuple[str, ...]) -> str | None:
    names = [name for name in edited if any(map(Path(name).is_relative_to, within))]
    paths = [repository.top / name for name in names if "__pycache__" not in name]
    return files.digest(paths, repository.top) if paths else None


def _compiled_sources(repository: Repository, commit: str, edited: list[str]) -> dict[str, str]:
    sources = {}
    for folder in _COMPILED_SOURCES:
        tree = repository.object_id(f"{commit}:{folder}")
        state = filter(None, (tree, _hash_edits(repository, edited, (folder,))))
        sources[f"the sources in {folder}/"] = "+".join(state)
    return sources


def _requirements(pyproject: str) -> list[str]:
    try:
        return list(tomllib.loads(pyproject).get("project", {}).get("dependencies", []))
    except tomllib.TOMLDecodeError:
        return []


def _pins(requirements: list[str]) -> dict[str, str]:
    pins = {}
    for line in requirements:
        with contextlib.suppress(InvalidRequirement):
            needed = Requirement(line)
            name = canonicalize_name(needed.name)
            if _COMPILED.match(name) and "extra ==" not in str(needed.marker):
                pins[str(name)] = needed.url or str(needed.specifier)
    return pins
