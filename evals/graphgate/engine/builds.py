"""A build of SGLang, and what identifies it: the installed one, a git ref, a folder, a release."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from pydantic import BaseModel

from graphgate.common import diff, files
from graphgate.common.git import Repository
from graphgate.engine import overlays, releases, requirements, sources
from graphgate.engine.installed import UNKNOWN_VERSION, Installed, stated_version
from graphgate.errors import InputError, Problem, suggest

_PACKAGES = ("python/sglang", "sglang")  # where a repository or a folder may have it
_RELEASE = re.compile(r"sglang *== *v?(\d[\w.+!-]*)", re.IGNORECASE)
_COMPILED = re.compile("sgl-|sglang-kernel|torch|flash|triton|tilelang")
_COMPILED_SOURCES = ("sgl-kernel", "rust")
_RUST = "the sources in rust/"  # of the compiled modules inside the package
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
    requires: tuple[Requirement, ...] = ()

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
        record.code = f"release {release[1]}"
        return Build(record, folder, tuple(requirements.of_package(folder / "sglang")))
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
    places = [place for place in _PACKAGES if repository.object_id(f"{commit}:{place}")]
    if not places:
        raise InputError(Problem(f"`{ref}` has no python/sglang in it"))
    project = repository.attempt("show", f"{commit}:python/pyproject.toml") or ""
    required = requirements.of_project(project)
    record = BuildRecord(ref=ref, commit=commit)
    record.compiled = _pins(required) | _compiled_sources(repository, commit, [])
    stated = stated_version(lambda name: repository.attempt("show", f"{commit}:{places[0]}/{name}"))
    record.version = _version(stated, record, repository)
    package = sources.Committed.at(repository, commit, places[0])
    additions = _additions(record, repository, _package_in(repository.top))
    return _overlaid(record, overlays.made(package.key, package.export, additions), required)


def edits_in(repository: Repository) -> str | None:
    """A hash of the uncommitted edits to the package, if it has any."""
    return _hash_edits(repository, repository.edited(), _PACKAGES)


def edited(build: Build, contents: dict[str, bytes | None]) -> Build:
    """The build with these files in the place of its own. None removes one."""

    def write(package: Path) -> None:
        sources.copy(sources.listed(build.package), build.package, package)
        for name, content in contents.items():
            (package / name).unlink(missing_ok=True)
            if content is not None:
                files.write_atomic(package / name, content)

    key = files.digest_of([str(build.folder), repr(sorted(contents.items()))])
    record = build.record.model_copy(update={"changes": key}, deep=True)
    version = Installed(build.package).version
    additions = overlays.Additions(version, overlays.libraries_in(build.package))
    return _overlaid(record, overlays.made(key, write, additions), build.requires)


def _version(stated: str, record: BuildRecord, repository: Repository) -> str:
    """Date a checkout. Only an installation writes a version into the package; git has tags."""
    if stated == UNKNOWN_VERSION and record.commit:
        tag = repository.attempt("describe", "--tags", "--match", "v[0-9]*", record.commit)
        stated = (tag or stated).removeprefix("v")
    return releases.of_checkout(stated, record.compiled.get("sglang-kernel", ""))


def _additions(
    record: BuildRecord, repository: Repository | None, nearest: Path | None
) -> overlays.Additions:
    """Give a build the compiled modules of the nearest package, or the installed one, if they fit.

    With none, SGLang uses its Python code in their place.
    """
    version = releases.as_checkout(record.version or UNKNOWN_VERSION)
    installed = Installed.find([])
    for package in filter(None, [nearest, installed.package if installed else None]):
        libraries = overlays.libraries_in(package)
        if libraries and _was_built_for(record, repository, package, libraries.values()):
            return overlays.Additions(version, libraries)
    return overlays.Additions(version, {})


def _was_built_for(
    record: BuildRecord, repository: Repository | None, package: Path, libraries: Iterable[str]
) -> bool:
    """Say whether a package's compiled modules are of the build's release and Rust sources."""
    theirs = _of_folder("", package)
    stated = Installed(package).version  # which dates from the same installation as they do
    release = releases.started_from(record.version or "")
    for version in (theirs.version, stated):
        if version not in (None, UNKNOWN_VERSION) and releases.started_from(version) != release:
            return False
    if theirs.commit:
        rust = theirs.compiled[_RUST]
        built = min(Path(library).stat().st_mtime for library in libraries)
        if _last_change_to_rust(package) > built:
            return False
    else:
        rust = (repository and repository.object_id(f"v{theirs.version}:rust")) or ""
    return record.compiled.get(_RUST, "") == rust


def _last_change_to_rust(package: Path) -> float:
    repository = Repository.around(package)
    assert repository
    folder = repository.top / "rust"
    paths = [folder / name for name in Repository(folder).not_ignored()] if folder.is_dir() else []
    return max((path.stat().st_mtime for path in paths if path.exists()), default=0)


def _package_in(folder: Path) -> Path | None:
    places = [*(folder / place for place in _PACKAGES), *([folder] * (folder.name == "sglang"))]
    return next((place for place in places if (place / "__init__.py").is_file()), None)


def _snapshot(ref: str, folder: Path) -> Build:
    """A copy, so that no bytecode is left in the user's folder, and no edit lands in mid-run."""
    package = _package_in(folder.resolve())
    assert package
    record = _of_folder(ref, package)
    required = requirements.of_package(package)
    if overlays.is_installed(package.parent):
        return _overlaid(record, package.parent, required)
    repository = Repository.around(package) if record.commit else None
    additions = _additions(record, repository, package)
    return _overlaid(record, overlays.of_folder(package, additions), required)


def _overlaid(record: BuildRecord, folder: Path, required: Iterable[Requirement]) -> Build:
    """Its code is what an overlay replaces, which leaves out all that an installation makes."""
    package, kernels = folder / "sglang", folder / "sglang" / _KERNEL_WHEEL
    record.code = files.digest_of_folder(package, ("*.so", "_version.py", f"{_KERNEL_WHEEL}/*"))
    if record.commit or kernels.exists():  # a wheel of SGLang leaves it out
        record.compiled[f"the sources in sglang/{_KERNEL_WHEEL}/"] = files.digest_of_folder(kernels)
    return Build(record, folder, tuple(required))


def _of_folder(ref: str, package: Path) -> BuildRecord:
    stated = Installed(package).version
    record = BuildRecord(ref=ref, version=stated)
    record.compiled = _pins(requirements.of_package(package))
    repository = Repository.around(package)
    if repository and sources.is_tracked(package):
        record.commit = repository.commit("HEAD")
        record.version = _version(stated, record, repository)
        edited = repository.edited()
        counted = (*_PACKAGES, *_COMPILED_SOURCES, "python/pyproject.toml")
        record.changes = _hash_edits(repository, edited, counted)
        record.compiled |= _compiled_sources(repository, "HEAD", edited)
    return record


def _hash_edits(repository: Repository, edited: list[str], within: tuple[str, ...]) -> str | None:
    names = [name for name in edited if any(map(Path(name).is_relative_to, within))]
    paths = [repository.top / name for name in names if "__pycache__" not in name]
    return files.digest(paths, repository.top) if paths else None


def _compiled_sources(repository: Repository, commit: str, edited: list[str]) -> dict[str, str]:
    states = {}
    for folder in _COMPILED_SOURCES:
        tree = repository.object_id(f"{commit}:{folder}")
        state = filter(None, (tree, _hash_edits(repository, edited, (folder,))))
        states[f"the sources in {folder}/"] = "+".join(state)
    return states


def _pins(required: list[Requirement]) -> dict[str, str]:
    pins = {}
    for requirement in required:
        name = requirements.name_of(requirement)
        if _COMPILED.match(name):
            pins[name] = requirement.url or str(requirement.specifier)
    return pins
