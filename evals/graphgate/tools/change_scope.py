"""What a run with no suite compares, and all that it can tell of the change before any launch."""

from dataclasses import replace
from pathlib import Path

from graphgate.change import leftovers, outside
from graphgate.change.outside import GitTree
from graphgate.common.git import Repository
from graphgate.engine.builds import Build
from graphgate.errors import InputError, Problem
from graphgate.plan.builds import Builds
from graphgate.plan.request import Request
from graphgate.preflight import other_build
from graphgate.runner.progress import Progress
from graphgate.store.records import Scope


def since_the_merge_base(request: Request) -> tuple[Request, Builds]:
    """Resolve both builds, with the merge base in the place of a branch that has moved on."""
    builds = Builds.of(request)
    if not isinstance(builds.against, Build):
        raise InputError(Problem("a stored run can be compared only with its suite", fix="name it"))
    if builds.lack_of_a_merge_base:
        raise InputError(builds.lack_of_a_merge_base)
    merge_base = builds.merge_base_build
    if not merge_base:
        return request, builds
    ref = merge_base.record.ref
    note = f"{request.against} has moved on, so this compares with the merge base, {ref}"
    Progress().say(f"note: {note}")
    return replace(request, against=ref), replace(builds, against=merge_base)


def read(request: Request, builds: Builds) -> Scope:
    """Find what the change breaks, and what it does outside the package.

    Raises InputError if a changed file does not compile.
    """
    ours = builds.engine
    theirs = builds.against
    assert ours and isinstance(theirs, Build) and builds.difference
    problems = other_build.files_that_do_not_compile(builds)
    if problems:
        raise InputError(*problems)
    scope = Scope(**dict(leftovers.left_by(builds.difference)))
    old = _git_tree(request.against, theirs, builds.repository)
    new = _git_tree(request.engine, ours, builds.repository)
    if old and new:
        changed = outside.changed_files(old, new)
        scope.outside = [name for name in changed if outside.may_alter_answers(name, old, new)]
    else:
        changed = ours.record.not_covered(theirs.record)
    scope.is_empty = ours.record.code == theirs.record.code and not changed
    return scope


def _git_tree(
    option: str | Path | None, build: Build, checkout: Repository | None
) -> GitTree | None:
    """Return where git has a build, if it does.

    `option` is the value of --engine or --against that named the build: a ref of the user's
    checkout, a folder, or nothing, which means that checkout with its edits.
    """
    commit = build.record.commit
    if not commit:
        return None
    if option and checkout and checkout.commit(str(option)):
        return GitTree(checkout, commit, has_edits=False)
    repository = checkout
    if option:
        repository = Repository.around(Path(option).expanduser())
    if not repository:
        return None
    return GitTree(repository, commit, has_edits=True)
