"""The commits between the two ends of a bisection.

A checkout with uncommitted edits counts as one more commit. It is written COMMIT+HASH, where the
hash is that of the edits.
"""

from graphgate.common.git import Repository
from graphgate.engine import builds
from graphgate.errors import InputError, Problem, suggest

_THE_CHECKOUT = "."  # as the bad end: HEAD with its uncommitted edits


def is_uncommitted(commit: str) -> bool:
    return "+" in commit


def without_edits(commit: str) -> str:
    """Return the commit that uncommitted edits were made to. Any other is returned as it is."""
    return commit.partition("+")[0]


def short(commit: str) -> str:
    return "uncommitted" if is_uncommitted(commit) else commit[:12]


def resolve(repository: Repository, ref: str) -> str:
    """Return the commit that a git ref names. Raises InputError if there is none."""
    commit = repository.commit(ref)
    if not commit:
        message = f"`{ref}` is no git ref of {repository.top}"
        raise InputError(Problem(message, fix=suggest(ref, repository.refs())))
    return commit


def parent_of(repository: Repository, commit: str) -> str:
    if is_uncommitted(commit):
        return without_edits(commit)
    return resolve(repository, f"{commit}^")


def ends(repository: Repository, good_ref: str, bad_ref: str) -> tuple[str, str]:
    """Resolve --good and --bad. Raises InputError unless the good end comes first."""
    good = resolve(repository, good_ref)
    if bad_ref == _THE_CHECKOUT:
        bad = resolve(repository, "HEAD")
        edits = builds.edits_in(repository)
        if edits:
            bad = f"{bad}+{edits}"
    else:
        bad = resolve(repository, bad_ref)
    if good == bad or repository.attempt("merge-base", good, without_edits(bad)) != good:
        message = f"{good_ref} does not come before {bad_ref}"
        raise InputError(Problem(message, fix="check the two ends"))
    return good, bad


def between(repository: Repository, good: str, bad: str) -> list[str]:
    """List the commits after `good` that change SGLang's package, oldest first.

    It follows first parents, so a merge counts as one commit.
    """
    span = f"{good}..{without_edits(bad)}"
    commits = []
    for commit in repository.read("rev-list", "--first-parent", "--reverse", span).split():
        if builds.tree_of(repository, commit) != builds.tree_of(repository, f"{commit}^"):
            commits.append(commit)
    if is_uncommitted(bad):
        commits.append(bad)
    return commits


def descendants(repository: Repository, good: str, bad: str) -> set[str]:
    """Return the commits up to `bad` that have all of the good end's changes."""
    listed = repository.read("rev-list", "--ancestry-path", f"{good}..{without_edits(bad)}")
    return {*listed.split(), bad}


def next_to_try(suspects: list[str], skipped: set[str]) -> str | None:
    """Choose the suspect nearest the middle that is not skipped. The last is known to fail."""
    unknown = suspects[:-1]
    middle = (len(unknown) - 1) / 2
    untried = [commit for commit in unknown if commit not in skipped]
    return min(untried, key=lambda commit: abs(unknown.index(commit) - middle), default=None)
