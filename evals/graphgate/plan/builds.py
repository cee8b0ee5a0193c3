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
    engine: Build | None = None  # None leaves the choice of SGLang to Python
    against: Build | RunFolder | None = None
    repository: Repository | None = None
    base: Build | None = None  # what the change was made to, if not the other build or the fork

    @classmethod
    def of(cls, request: Request) -> "Builds":
        """Raises InputError for a build that is not there."""
        engine, against = request.engine, request.against
        if engine and request.base_url:
            raise InputError(Problem("--engine can't choose the build of a running server"))
        if engine is None and against is None and request.repo is None:
            return cls()
        repository = builds.checkout(Path(request.repo) if request.repo else None)
        other: Build | RunFolder | None = RunFolder(Path(against or "").expanduser())
        if not (against and isinstance(other, RunFolder) and other.holds_a_run):
            other = None if against is None else builds.resolve(str(against), repository)
        if engine is not None:
            ours = builds.resolve(engine, repository)
            if not repository and ours.record.commit:  # it is a checkout, given as a folder
                repository = Repository.around(Path(engine).expanduser())
            return cls(ours, other, repository)
        is_chosen = not request.base_url and (repository or isinstance(other, Build))
        return cls(builds.default(repository) if is_chosen else None, other, repository)

    @property
    def other_record(self) -> BuildRecord | None:
        if not isinstance(self.against, RunFolder):
            return self.against.record if self.against else None
        stored = self.against.manifest()
        version = stored.settings.versions.get("sglang")
        record = stored.engine or BuildRecord(ref="", version=version)
        if stored.for_comparison:  # graphgate named its folder, which would say nothing
            return record
        return record.model_copy(update={"ref": self.against.path.resolve().name})

    @cached_property
    def _both_commits(self) -> tuple[str, str] | None:
        """Ours and the other build's, if the checkout has both."""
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
        """Where the two parted, if the other side has commits that this one lacks."""
        if self._both_commits and self._merge_base != self._both_commits[1]:
            return self._merge_base
        return None

    @property
    def lack_of_a_merge_base(self) -> Problem | None:
        """Without one, the other side's newer commits can't be told from the change."""
        if self._merge_base or not (self.repository and self._both_commits and self.other_record):
            return None
        message = f"git finds no merge base with {self.other_record.ref}"
        if self.repository.read("rev-parse", "--is-shallow-repository") == "true":
            fix = "fetch the history with `git fetch --unshallow`"
            return Problem(f"{message}, as this clone is shallow", fix=fix)
        return Problem(message, fix="give --against the branch that yours started from")

    @property
    def commits(self) -> int | None:
        ends = [
            record and record.commit
            for record in (self.other_record, self.engine and self.engine.record)
        ]
        if not (self.repository and all(ends)):
            return None
        count = self.repository.attempt("rev-list", "--count", f"{ends[0]}..{ends[1]}")
        return int(count) if count else None

    @cached_property
    def merge_base_build(self) -> Build | None:
        """Return the build at which the two parted, if the other has commits that this lacks."""
        if not (self.repository and self.fork):
            return None
        return builds.of_commit(self.fork[:12], self.repository, self.fork)

    @cached_property
    def start(self) -> Build | None:
        """The code that the change started from. Main's later commits are no part of it."""
        other, record, repository = self.base or self.against, self.other_record, self.repository
        if repository and self.engine and self.fork and not self.base:
            # An older commit has no change of its own, so it is tested for undoing the newer ones.
            is_only_older = (
                self.fork == self.engine.record.commit and not self.engine.record.changes
            )
            if not is_only_older:
                return self.merge_base_build
        if isinstance(other, Build):
            return other
        if repository and record and record.commit and not record.changes:
            commit = repository.commit(record.commit)
            return builds.of_commit(record.ref, repository, commit) if commit else None
        return None

    @cached_property
    def difference(self) -> Difference | None:
        """Return the files that the change touched, if the code of both sides is at hand."""
        if not (self.start and self.engine):
            return None
        return Difference.between(self.start.package, self.engine.package)

    @cached_property
    def change(self) -> Change | None:
        if not (record := self.other_record):
            return None
        if not self.engine:
            return Change(why_unknown="the server's own code is not at hand")
        if problem := self.lack_of_a_merge_base:
            return Change(why_unknown=f"{problem.message}. To mend that, {problem.fix}")
        if not self.difference:
            is_same = record.code == self.engine.record.code
            return Change(why_unknown=None if is_same else f"the run {record.ref} keeps no code")
        return compare.changed_lines(self.difference)
