"""`run --against REF` with no suite: runs twins until the changed lines have run, or none can.

Each twin has an ordinary run folder under parts/. The one that decides the verdict is then copied
to the top, and names the others as the runs beside it.
"""

import shutil
from pathlib import Path

from graphgate.common import files
from graphgate.errors import InputError, Place, Problem
from graphgate.plan.making import make_outline
from graphgate.plan.request import Request
from graphgate.preflight.suites import problems_of_steps
from graphgate.reports import write_reports
from graphgate.runner.manifest import with_no_server
from graphgate.runner.progress import Progress
from graphgate.runner.stopping import before_deadline
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result
from graphgate.suite.load import read_suite
from graphgate.tools import change_leads, change_left_out, change_parts, change_scope
from graphgate.tools.change_parts import Parts
from graphgate.twins.shipped import ANY_TWIN

_COPIED_TO_THE_TOP = ("variants", "against", "questions", "images")


def execute(request: Request, deadline: float | None) -> Result:
    """Test the change, and write its run folder. Raises InputError before any launch."""
    _check_options(request)
    request, builds = before_deadline(lambda: change_scope.since_the_merge_base(request), deadline)
    scope = before_deadline(lambda: change_scope.read(request, builds), deadline)
    top = RunFolder(Path(request.out or ""))
    with top.locked():
        _check_folder(top, request)
        parts = Parts(request, builds, scope, deadline)
        parts.run_all()
        result = _gather(parts, top)
    Progress().say(f"run folder: {top.path}")
    return result


def _check_options(request: Request) -> None:
    """Refuse bad options now, as no twin may come to read them."""
    if request.against is None:
        fix = "name a suite, or give --against main to test your change, or --base-url URL"
        raise InputError(Problem("say what to run", fix=fix))
    need_a_suite = {
        "--variant": request.variants,
        "--eval": request.evals,
        "--reference": request.reference,
        "--model": any(override.startswith("model=") for override in request.overrides),
    }
    for option, given in need_a_suite.items():
        if given:
            raise InputError(Problem(f"{option} needs a suite", fix="name one, or leave it out"))
    suite, problems = read_suite(change_parts.suite_argument(ANY_TWIN), request.overrides)
    outline = make_outline(request, suite, problems)
    problems += problems_of_steps(outline)
    if problems:
        raise InputError(*problems)


def _check_folder(top: RunFolder, request: Request) -> None:
    """Refuse a folder that holds a run, unless that is one with no suite and is to be resumed."""
    has_parts = (top.path / change_parts.FOLDER).exists()
    if top.holds_a_run and not has_parts:
        fix = "name that suite, or use another --out"
        raise InputError(Problem("holds the run of a suite", Place(top.path), fix))
    if has_parts and not request.resume:
        fix = "add --resume, or use another --out"
        raise InputError(Problem("already holds a run", Place(top.path), fix))


def _gather(parts: Parts, top: RunFolder) -> Result:
    """Make the top folder the run that decides the verdict, and write its reports."""
    top.remove_reports()
    (top.path / change_parts.FOLDER).mkdir(exist_ok=True)
    for name in _COPIED_TO_THE_TOP:  # before a resume
        shutil.rmtree(top.path / name, ignore_errors=True)
    if parts.deciding:
        files.copy_plain(top.path / parts.deciding.folder, top.path, but=".lock")
        manifest = change_left_out.without(top.manifest(), parts.deciding)
    else:
        top.save_change(parts.change)
        manifest = with_no_server(parts.request, parts.builds)
    manifest.demands = parts.demands
    manifest.chosen = parts.chosen
    manifest.beside = []
    for chosen in parts.chosen:
        if chosen is not parts.deciding:
            manifest.beside.append(chosen.folder)
    manifest.scope = parts.scope
    if parts.all_passed:
        change_leads.add_to(manifest, parts)
    top.save_manifest(manifest)
    return write_reports(top)
