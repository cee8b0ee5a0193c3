"""Asks git what a change has done outside SGLang's Python package. No twin can test that."""

import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase

from graphgate.common.git import Repository

_PACKAGES = ("python/sglang/*", "sglang/*")
_COMPILED_IN_THE_PACKAGE = "*sglang/kernels/aot/*"
_DOCS = ("*.md", "*.mdx", "*.rst", "LICENSE*", "NOTICE*", "docs*/*", "assets/*", "examples/*")
_TESTS = ("test/*", "*/test/*", "*/tests/*", "benchmark/*", "*/benchmark/*")
_TOOLING = ("scripts/*", ".*", "*/.*")
# No server's answers depend on these. A file that is not listed here may alter them.
_NOT_SERVED = _DOCS + _TESTS + _TOOLING
_SERVED_ALL_THE_SAME = ("*.jinja", "*.cargo/*")  # chat templates, and how Rust is built


@dataclass(frozen=True)
class GitTree:
    """The files of a commit, and perhaps the uncommitted edits on top of it."""

    repository: Repository
    commit: str
    has_edits: bool

    def content_ids(self) -> dict[str, str]:
        """Return git's id of each file's content, by its path."""
        ids = {name: object_id for name, _, object_id in self.repository.entries(self.commit)}
        if not self.has_edits:
            return ids
        tracked_at_the_top = {name.partition("/")[0] for name in ids}
        for name in self.repository.edited():
            if name.partition("/")[0] not in tracked_at_the_top:
                continue  # notes and results lie about in a checkout, and no server reads them
            object_id = self.repository.attempt("hash-object", "--", name)
            if object_id:
                ids[name] = object_id
            else:  # it was deleted
                ids.pop(name, None)
        return ids

    def settings_in(self, name: str) -> object:
        """Return what a TOML file says, without its comments. None if it can't be read."""
        try:
            if self.has_edits:
                return tomllib.loads((self.repository.top / name).read_text())
            return tomllib.loads(self.repository.attempt("show", f"{self.commit}:{name}") or "")
        except (OSError, ValueError):
            return None


def changed_files(old: GitTree, new: GitTree) -> list[str]:
    """List every file that differs, inside the package too."""
    before = old.content_ids()
    after = new.content_ids()
    return sorted(name for name in before | after if before.get(name) != after.get(name))


def may_alter_answers(name: str, old: GitTree, new: GitTree) -> bool:
    """Say whether a changed file lies outside the package, and is more than docs or comments."""
    if _matches(name, _PACKAGES) and not fnmatchcase(name, _COMPILED_IN_THE_PACKAGE):
        return False
    if _matches(name, _NOT_SERVED) and not _matches(name, _SERVED_ALL_THE_SAME):
        return False
    if name.endswith(".toml"):
        return old.settings_in(name) != new.settings_in(name)
    return True


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
