"""What a run with no suite compares, and all that it can tell of the change before any launch."""

from dataclasses import replace
from pathlib import Path

from graphgate.change import leftovers, outside
from graphgate.change.outside import Checkout
from graphgate.common.git import Repository
from graphgate.engine import builds as engine_builds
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
    if builds.fork and builds.repository:
        fork = builds.fork[:12]
        note = f"{request.against} has moved on, so this compares with the merge base, {fork}"
        Progress().say(f"note: {note}")
        at_fork = engine_builds.of_commit(fork, builds.repository, builds.fork)
        return replace(request, against=fork), replace(builds, against=at_fork)
    return request, builds


def of(request: Request, builds: Builds) -> Scope:
    """Read the change. Raises InputError if a changed file does not compile."""
    ours = builds.engine
    theirs = builds.against
    assert ours and isinstance(theirs, Build)
    if problems := other_build.files_that_do_not_compile(builds):
        raise InputError(*problems)
    scope = Scope(**dict(leftovers.between(theirs.package, ours.package)))
    has_same_package = ours.record.code == theirs.record.code
    old = _checkout(request.against, theirs, builds.repository)
    new = _checkout(request.engine, ours, builds.repository)
    if old and new:
        changed = outside.changed_files(old, new)
        scope.outside = [name for name in changed if outside.may_alter_answers(name, old, new)]
        scope.is_empty = has_same_package and not changed
    else:
        scope.is_empty = has_same_package and not ours.record.not_covered(theirs.record)
    return scope


def _checkout(ref: str | Path | None, build: Build, around: Repository | None) -> Checkout | None:
    """Return where git has a build, if it does. `around` is the checkout whose refs are meant."""
    commit = build.record.commit
    is_a_ref = bool(ref and around and around.commit(str(ref)))
    repository = around if is_a_ref or not ref else Repository.around(Path(ref).expanduser())
    if not (commit and repository):
        return None
    return Checkout(repository, commit, has_edits=not is_a_ref)
