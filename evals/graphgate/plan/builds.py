"""What --engine, --against and --repo come to."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from graphgate.change import compare
from graphgate.change.difference import Difference
from graphgate.change.lines import Change
from graphgate.common.git import Repository
from graphgate.engine import builds
from graphgate.engine.builds import Build, BuildRecord
from graphgate.errors import InputError, Problem
from graphgate.plan.request import Request
from graphgate.store.folder import RunFolder


@dataclass(frozen=True)
class Builds:
    """The build of SGLang that is tested, the other side, and how the two differ."""

    engine: Build | None = None  # ours. None leaves the choice of SGLang to Python
    against: Build | RunFolder | None = None  # the other side: a build, or a stored run of one
    repository: Repository | None = None
    base: Build | None = None  # what the change was made to, if not the other build or the fork

    @classmethod
    def of(cls, request: Request) -> "Builds":
        """Resolve a request's --engine, --against and --repo. Raises InputError."""
        if request.engine and request.base_url:
            raise InputError(Problem("--engine can't choose the build of a running server"))
        if request.engine is None and request.against is None and request.repo is None:
            return cls()
        repository = builds.checkout(Path(request.repo) if request.repo else None)
        against = _other_side(request.against, repository)
        engine = None
        if request.engine is not None:
            engine = builds.resolve(request.engine, repository)
            if not repository and engine.record.commit:  # it is a checkout, given as a folder
                repository = Repository.around(Path(request.engine).expanduser())
        elif not request.base_url and (repository or isinstance(against, Build)):
            engine = builds.default(repository)
        return cls(engine, against, repository)

    @property
    def other_record(self) -> BuildRecord | None:
        """What a result says about the other side."""
        if self.against is None:
            return None
        if isinstance(self.against, Build):
            return self.against.record
        stored = self.against.manifest()
        version = stored.settings.versions.get("sglang")
        record = stored.engine or BuildRecord(ref="", version=version)
        if stored.for_comparison:  # graphgate named its folder, which would say nothing
            return record
        return record.model_copy(update={"ref": self.against.path.resolve().name})

    @cached_property
    def _both_commits(self) -> tuple[str, str] | None:
        """Our commit and the other build's, if the checkout has both."""
        if not (self.repository and self.engine and isinstance(self.against, Build)):
            return None
        ours = self.engine.record.commit
        theirs = self.against.record.commit
        if ours and theirs and self.repository.commit(ours) and self.repository.commit(theirs):
            return ours, theirs
        return None

    @cached_property
    def _merge_base(self) -> str | None:
        if not (self.repository and self._both_commits):
            return None
        return self.repository.attempt("merge-base", *self._both_commits)

    @property
    def fork(self) -> str | None:
        """The commit at which the two parted, if the other side has commits that ours lacks."""
        if not self._both_commits:
            return None
        _, theirs = self._both_commits
        return None if self._merge_base == theirs else self._merge_base

    @property
    def lack_of_a_merge_base(self) -> Problem | None:
        """The problem, if git can't tell the other side's newer commits from the change."""
        if self._merge_base or not (self.repository and self._both_commits and self.other_record):
            return None
        message = f"git finds no merge base with {self.other_record.ref}"
        if self.repository.read("rev-parse", "--is-shallow-repository") == "true":
            fix = "fetch the history with `git fetch --unshallow`"
            return Problem(f"{message}, as this clone is shallow", fix=fix)
        return Problem(message, fix="give --against the branch that yours started from")

    @property
    def commits(self) -> int | None:
        """How many commits ours has that the other side lacks, if git can tell."""
        theirs = self.other_record
        if not (self.repository and self.engine and self.engine.record.commit):
            return None
        if not (theirs and theirs.commit):
            return None
        span = f"{theirs.commit}..{self.engine.record.commit}"
        count = self.repository.attempt("rev-list", "--count", span)
        return int(count) if count else None

    @cached_property
    def merge_base_build(self) -> Build | None:
        """The build of `fork`."""
        if not (self.repository and self.fork):
            return None
        return builds.of_commit(self.fork[:12], self.repository, self.fork)

    @cached_property
    def start(self) -> Build | None:
        """The code that the change started from. Main's later commits are no part of it."""
        if self.base:
            return self.base
        if self.engine and self.fork:
            # An older commit has no change of its own, so it is tested for undoing the newer ones.
            ours = self.engine.record
            if ours.changes or ours.commit != self.fork:
                return self.merge_base_build
        if isinstance(self.against, Build):
            return self.against
        # A stored run keeps no code, but the checkout may have the commit that it ran.
        stored = self.other_record
        if not (self.repository and stored and stored.commit) or stored.changes:
            return None
        commit = self.repository.commit(stored.commit)
        return builds.of_commit(stored.ref, self.repository, commit) if commit else None

    @cached_property
    def difference(self) -> Difference | None:
        """The files that the change touched, if the code of both sides is at hand."""
        if not (self.start and self.engine):
            return None
        return Difference.between(self.start.package, self.engine.package)

    @cached_property
    def change(self) -> Change | None:
        """The changed lines, or why they are not known. None if there is no other side."""
        theirs = self.other_record
        if not theirs:
            return None
        if not self.engine:
            return Change(why_unknown="the server's own code is not at hand")
        problem = self.lack_of_a_merge_base
        if problem:
            return Change(why_unknown=f"{problem.message}. To mend that, {problem.fix}")
        if self.difference:
            return compare.changed_lines(self.difference)
        if theirs.code == self.engine.record.code:
            return Change()
        return Change(why_unknown=f"the run {theirs.ref} keeps no code")


def _other_side(
    against: str | Path | None, repository: Repository | None
) -> Build | RunFolder | None:
    """Resolve --against: to a run folder if it names one, and otherwise to a build."""
    if against is None:
        return None
    folder = RunFolder(Path(against).expanduser())
    if against and folder.holds_a_run:
        return folder
    return builds.resolve(str(against), repository)
