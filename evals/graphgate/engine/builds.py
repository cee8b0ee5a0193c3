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
        """Name the compiled parts in which the two differ. Both servers get the installed ones."""
        changed = diff.changes(self.compiled, other.compiled)
        return sorted(name for name, values in changed.items() if None not in values)


@dataclass(frozen=True)
class Build:
    """A copy of SGLang that a server can import, with the record that identifies it."""

    record: BuildRecord
    folder: Path  # holds the package
    requires: tuple[Requirement, ...] = ()

    @property
    def package(self) -> Path:
        return self.folder / "sglang"

    def over(self, env: dict[str, str]) -> dict[str, str]:
        """Return these variables, for a process that is to import this build and log that."""
        path = [str(_IMPORT_HOOK)]
        if not overlays.is_installed(self.folder):
            path.append(str(self.folder))
        if env.get("PYTHONPATH"):
            path.append(env["PYTHONPATH"])
        return env | {"PYTHONPATH": os.pathsep.join(path)}

    def why_not_imported(self, log: Iterable[str]) -> str | None:
        """Say why a server's log does not show this build alone. Return None if it does."""
        origins = re.findall("graphgate: SGLang is (.+)", "\n".join(log))
        if not origins:
            return "its command does not pass PYTHONPATH on to a Python that imports sglang"
        package = self.package.resolve()
        others = [origin for origin in origins if Path(origin).parent.resolve() != package]
        if others:
            return f"it imported {others[0]}"
        return None


def checkout(folder: Path | None) -> Repository | None:
    """Return the SGLang checkout at `folder`, or else the one around the working folder, if any."""
    repository = Repository.around(folder or Path.cwd())
    if repository and _package_in(repository.top):
        return repository
    if folder:
        raise InputError(Problem(f"{folder} is not a git checkout of SGLang", fix="check --repo"))
    return None


def describe(installed: Installed) -> BuildRecord:
    """Record what can be told of the SGLang that is imported when none is chosen."""
    return _of_folder("the installed SGLang", installed.package)


def default(repository: Repository | None) -> Build:
    """Return the build of the checkout with its uncommitted edits, or else the installed one."""
    if repository:
        return _snapshot("the checkout", repository.top)
    installed = Installed.find([])
    if not installed:
        raise InputError(Problem("SGLang is not installed", fix="name a build with --engine"))
    return _snapshot("the installed SGLang", installed.package)


def resolve(ref: str, repository: Repository | None) -> Build:
    """Export the release, git ref or folder that `ref` names into the cache, and return it.

    Raises InputError if there is no such build.
    """
    release = _RELEASE.fullmatch(ref.strip())
    if release:
        return _of_release(ref, release[1])
    commit = repository.commit(ref) if repository else None
    folder = Path(ref).expanduser()
    is_folder = os.path.isdir(folder) and _package_in(folder) is not None  # noqa: PTH112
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


def _of_release(ref: str, version: str) -> Build:
    folder = overlays.of_release(version)
    package = folder / "sglang"
    record = _of_folder(ref, package)
    record.code = f"release {version}"
    return Build(record, folder, tuple(requirements.of_package(package)))


def tree_of(repository: Repository, commit: str) -> str | None:
    """Return git's id of the package at a commit. Commits that leave SGLang alone share it."""
    for place in _PACKAGES:
        tree = repository.object_id(f"{commit}:{place}")
        if tree:
            return tree
    return None


def of_commit(ref: str, repository: Repository, commit: str) -> Build:
    """Export the package at a commit into the cache, and return it as a build."""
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
    overlay = overlays.made(package.key, package.export, additions)
    return _overlaid(record, overlay, required)


def edits_in(repository: Repository) -> str | None:
    """Return a hash of the uncommitted edits to the package, or None if it has none."""
    return _hash_edits(repository, repository.edited(), _PACKAGES)


def edited(build: Build, contents: dict[str, bytes | None]) -> Build:
    """Copy a build, with these files in the place of its own. A content of None removes one."""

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
    """Return a checkout's version.

    Only an installation writes one into the package, so git's tags stand in where none is stated.
    """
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
    packages = []
    if nearest:
        packages.append(nearest)
    if installed:
        packages.append(installed.package)
    for package in packages:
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
    elif repository:
        rust = repository.object_id(f"v{theirs.version}:rust") or ""
    else:
        rust = ""
    return record.compiled.get(_RUST, "") == rust


def _last_change_to_rust(package: Path) -> float:
    """Return when a file in rust/ of the package's checkout last changed, or 0 if it has none."""
    repository = Repository.around(package)
    assert repository
    folder = repository.top / "rust"
    if not folder.is_dir():
        return 0
    times = []
    for name in Repository(folder).not_ignored():
        path = folder / name
        if path.exists():
            times.append(path.stat().st_mtime)
    return max(times, default=0)


def _package_in(folder: Path) -> Path | None:
    """Find SGLang's package in a folder, which may also be the package itself."""
    places = [folder / place for place in _PACKAGES]
    if folder.name == "sglang":
        places.append(folder)
    for place in places:
        if (place / "__init__.py").is_file():
            return place
    return None


def _snapshot(ref: str, folder: Path) -> Build:
    """Make a build of the package in a folder, as it is now. An installed wheel is not copied.

    With a copy, no bytecode is left in the user's folder, and no edit lands in mid-run.
    """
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
    """Complete a record with the hashes of the package in `folder`, and return the build.

    Its code is what an overlay replaces, which leaves out all that an installation makes.
    """
    package = folder / "sglang"
    kernels = package / _KERNEL_WHEEL
    record.code = files.digest_of_folder(package, ("*.so", "_version.py", f"{_KERNEL_WHEEL}/*"))
    if record.commit or kernels.exists():  # a wheel of SGLang leaves it out
        record.compiled[f"the sources in sglang/{_KERNEL_WHEEL}/"] = files.digest_of_folder(kernels)
    return Build(record, folder, tuple(required))


def _of_folder(ref: str, package: Path) -> BuildRecord:
    """Record a package's version and pins, and also its commit and edits if git tracks it."""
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
    """Hash the edited files that lie in the places `within`. Return None if there are none."""
    paths = []
    for name in edited:
        is_within = any(Path(name).is_relative_to(place) for place in within)
        if is_within and "__pycache__" not in name:
            paths.append(repository.top / name)
    if not paths:
        return None
    return files.digest(paths, repository.top)


def _compiled_sources(repository: Repository, commit: str, edited: list[str]) -> dict[str, str]:
    """Identify each folder of compiled sources by its tree at a commit and its edits."""
    states = {}
    for folder in _COMPILED_SOURCES:
        tree = repository.object_id(f"{commit}:{folder}")
        edits = _hash_edits(repository, edited, (folder,))
        hashes = [digest for digest in (tree, edits) if digest]
        states[f"the sources in {folder}/"] = "+".join(hashes)
    return states


def _pins(required: list[Requirement]) -> dict[str, str]:
    """Return the URL or the versions that are asked for, for each compiled package."""
    pins = {}
    for requirement in required:
        name = requirements.name_of(requirement)
        if _COMPILED.match(name):
            pins[name] = requirement.url or str(requirement.specifier)
    return pins
