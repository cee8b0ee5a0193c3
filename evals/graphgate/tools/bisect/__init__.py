"""Finds the first commit of SGLang at which a variant fails against the good end, and its hunk.

among_commits.py searches the commits, and in_commit.py the hunks of the one that it finds. Both
make their trials through launches.py, and criteria.py says what a trial asks.
"""

import hashlib
from dataclasses import replace
from pathlib import Path

from graphgate.engine import builds
from graphgate.errors import InputError, Place, Problem
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.runner.manifest import settings_of
from graphgate.store import jsonfiles
from graphgate.tools import failures
from graphgate.tools.bisect import commits
from graphgate.tools.bisect.among_commits import CommitSearch
from graphgate.tools.bisect.launches import BudgetSpentError, Launches
from graphgate.tools.bisect.records import Bisection, CommitTrial
from graphgate.tools.trials import Budget


def bisect(request: Request, good_ref: str, bad_ref: str, most_launches: int) -> Bisection:
    """Bisect between two git refs, and write bisect.json in the request's folder."""
    repository = builds.checkout(Path(request.repo) if request.repo else None)
    if not repository:
        raise InputError(Problem("this is no SGLang checkout", fix="name one with --repo"))
    good, bad = commits.ends(repository, good_ref, bad_ref)
    engine = None if commits.is_uncommitted(bad) else bad  # None serves the checkout as it is
    plan = preflight(replace(request, engine=engine, repo=repository.top), with_gates=False)

    settings = hashlib.sha256(settings_of(plan).model_dump_json().encode()).hexdigest()
    outcome = Bisection(good=good, bad=bad, settings=settings)
    file = request.folder / "bisect.json"
    if file.exists():
        outcome.table = _earlier_trials(file, outcome, resume=request.resume)
    launches = Launches(plan, repository, outcome, Budget(most_launches), file)
    launches.stored_run = failures.recall(plan, launches.build(good))
    launches.save()  # so that it can be resumed from its first launch on
    try:
        CommitSearch(launches).run()
    except BudgetSpentError:
        outcome.reason = "the launch budget ran out; --resume goes on from here"
    launches.save()
    return outcome


def _earlier_trials(file: Path, now: Bisection, *, resume: bool) -> list[CommitTrial]:
    """Return the trials in bisect.json. Raises InputError if they are another bisection's."""
    earlier = jsonfiles.read(Bisection, file, "a bisection")
    place = Place(file.parent)
    if not resume or earlier.good != now.good or earlier.bad != now.bad:
        fix = "add --resume with the same ends, or use another --out"
        raise InputError(Problem("already holds a bisection", place, fix))
    if earlier.settings != now.settings:
        fix = "restore the suite, or start afresh without --resume"
        raise InputError(Problem("holds a bisection with other settings", place, fix))
    return earlier.table
