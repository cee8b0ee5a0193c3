"""Reading a git repository. Nothing here writes to it, not even to its index."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from graphgate.common.children import end_with_parent
from graphgate.errors import InputError, Problem

LINK = "120000"  # the modes of a tree's entries
SUBMODULE = "160000"


@dataclass(frozen=True)
class Repository:
    top: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        """Return the repository that a folder lies in, if it lies in one."""
        top = cls(folder).attempt("rev-parse", "--show-toplevel")
        if not top:
            return None
        return cls(Path(top))

    def read(self, *args: str, **env: str) -> str:
        """Return what git prints. Raises InputError with git's own words."""
        return os.fsdecode(self._output(args, env)).rstrip("\n")

    def _output(self, args: tuple[str, ...], env: dict[str, str]) -> bytes:
        command = ["git", "--no-optional-locks", "-C", str(self.top), *args]
        try:
            done = subprocess.run(
                command, capture_output=True, env=os.environ | env, preexec_fn=end_with_parent
            )
        except OSError as error:
            raise InputError(Problem(f"git can't be run: {error.strerror}")) from error
        if done.returncode:
            while args[0] == "-c":  # a setting, which comes before the subcommand
                args = args[2:]
            raise InputError(Problem(f"git {args[0]} failed: {os.fsdecode(done.stderr).strip()}"))
        return done.stdout

    def attempt(self, *args: str) -> str | None:
        """Return what git prints, or None if it fails."""
        try:
            return self.read(*args)
        except InputError:
            return None

    def commit(self, ref: str) -> str | None:
        """Return the id of the commit that a ref names, if it names one."""
        return self.object_id(f"{ref}^{{commit}}")

    def refs(self) -> list[str]:
        return self.read("for-each-ref", "--format=%(refname:short)").split("\n")

    def object_id(self, name: str) -> str | None:
        """Return an object's id, or None. That of `COMMIT:folder` changes with any file in it."""
        return self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", name)

    def edited(self) -> list[str]:
        """List the files that differ from HEAD, new ones included. A rename counts twice."""
        listed = self.read("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return sorted(entry[3:] for entry in listed.split("\0") if entry)

    def not_ignored(self) -> list[str]:
        """List the tracked files below `top`, and the new ones that git does not ignore."""
        listed = self.read("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return [name for name in listed.split("\0") if name]

    def entries(self, tree: str) -> list[tuple[str, str, str]]:
        """List the name, mode and object id of each file, link and submodule in a tree."""
        entries = []
        for line in self.read("ls-tree", "-r", "-z", tree).split("\0"):
            if not line:
                continue
            about, _, name = line.partition("\t")
            mode, _, object_id = about.split()
            entries.append((name, mode, object_id))
        return entries

    def export(self, object_id: str, target: Path) -> None:
        """Write a file, or a tree through an index of its own, so no sparse checkout thins it."""
        if self.read("cat-file", "-t", object_id) == "blob":
            target.write_bytes(self._output(("cat-file", "blob", object_id), {}))
            return
        whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.read(*whole, "read-tree", object_id, **index)
            self.read(*whole, "checkout-index", "--all", f"--prefix={target}/", **index)


def working_top() -> Path:
    """Return the top of the repository around the working folder, or else that folder."""
    repository = Repository.around(Path.cwd())
    if repository:
        return repository.top
    return Path.cwd()
