"""Reading a git repository. Nothing here writes to it, not even to its index."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from graphgate.errors import InputError, Problem


@dataclass(frozen=True)
class Repository:
    top: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        top = cls(folder).attempt("rev-parse", "--show-toplevel")
        return cls(Path(top)) if top else None

    def read(self, *args: str, **env: str) -> str:
        """Raises InputError with git's own words."""
        command = ["git", "--no-optional-locks", "-C", str(self.top), *args]
        try:
            done = subprocess.run(command, capture_output=True, env=os.environ | env)
        except OSError as error:
            raise InputError(Problem(f"git can't be run: {error.strerror}")) from error
        if done.returncode:
            raise InputError(Problem(f"git {args[0]} failed: {os.fsdecode(done.stderr).strip()}"))
        return os.fsdecode(done.stdout).rstrip("\n")

    def attempt(self, *args: str) -> str | None:
        try:
            return self.read(*args)
        except InputError:
            return None

    def commit(self, ref: str) -> str | None:
        return self.object_id(f"{ref}^{{commit}}")

    def refs(self) -> list[str]:
        return self.read("for-each-ref", "--format=%(refname:short)").split("\n")

    def object_id(self, name: str) -> str | None:
        """Such as that of `COMMIT:folder`, which changes with any file in it."""
        return self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", name)

    def edited(self) -> list[str]:
        """The files that differ from HEAD, new ones included. A rename counts twice."""
        listed = self.read("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return sorted(entry[3:] for entry in listed.split("\0") if entry)

    def export(self, tree: str, target: Path) -> None:
        """Through an index of its own. A sparse checkout must not thin it out."""
        whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.read(*whole, "read-tree", tree, **index)
            self.read(*whole, "checkout-index", "--all", f"--prefix={target}/", **index)


def working_top() -> Path:
    """The top of the repository around the working folder, or else that folder."""
    return (Repository.around(Path.cwd()) or Repository(Path.cwd())).top
