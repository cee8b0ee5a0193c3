"""`run --against REF` with no suite: runs twins until the changed lines have run, or none can.

Each twin has an ordinary run folder under parts/. The one that decides the verdict is then copied
to the top, and names the others as the runs beside it.
"""

import shutil
from dataclasses import replace
from pathlib import Path

from graphgate import verdict
from graphgate.change.leftovers import Breakage
from graphgate.common import files, project
from graphgate.engine import flags
from graphgate.engine.builds import Build
from graphgate.errors import CrashOnImport, InputError, Place, Problem
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.plan.making import make_outline
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.reports import phrases, wording, write_reports
from graphgate.runner.manifest import with_no_server
from graphgate.runner.progress import Progress
from graphgate.runner.run import Run
from graphgate.runner.stopping import before_deadline
from graphgate.store.folder import RunFolder
from graphgate.store.records import Chosen, Manifest, Omission, Scope
from graphgate.store.result import Result
from graphgate.suite.load import read_suite
from graphgate.tools import change_scope
from graphgate.tools.choice import ANY_TWIN, Chooser, Pick
from graphgate.twins.twin import Twin

_PARTS = "parts"
_NEED_A_SUITE = {
    "variants": "--variant",
    "evals": "--eval",
    "reference": "--reference",
}
_LISTENS = "A part of it listens on every network interface, so it runs only if you name it"


def execute(request: Request, deadline: float | None) -> Result:
    """Test the change, and write its run folder. Raises InputError before any launch."""
    _check(request)
    request, builds = before_deadline(lambda: change_scope.since_the_merge_base(request), deadline)
    scope = before_deadline(lambda: change_scope.read(request, builds), deadline)
    top = RunFolder(Path(request.out or ""))
    with top.locked():
        _check_folder(top, request)
        parts = _Parts(request, builds, scope, deadline)
        parts.run_all()
        result = parts.gather_in(top)
    Progress().say(f"run folder: {top.path}")
    return result


def _check(request: Request) -> None:
    """Refuse bad options now, as no twin may come to read them."""
    if request.against is None:
        fix = "name a suite, or give --against main to test your change, or --base-url URL"
        raise InputError(Problem("say what to run", fix=fix))
    given = [option for name, option in _NEED_A_SUITE.items() if getattr(request, name)]
    given += ["--model" for override in request.overrides if override.startswith("model=")]
    if given:
        raise InputError(Problem(f"{given[0]} needs a suite", fix="name one, or leave it out"))
    suite, problems = read_suite(_shipped(ANY_TWIN), request.overrides)
    make_outline(request, suite, problems)
    if problems:
        raise InputError(*problems)


def _check_folder(top: RunFolder, request: Request) -> None:
    has_parts = (top.path / _PARTS).exists()
    if top.holds_a_run and not has_parts:
        fix = "name that suite, or use another --out"
        raise InputError(Problem("holds the run of a suite", Place(top.path), fix))
    if has_parts and not request.resume:
        fix = "add --resume, or use another --out"
        raise InputError(Problem("already holds a run", Place(top.path), fix))


def _shipped(suite: str) -> str | Path:
    """Return a shipped suite's name, or its file if the user's own project takes that name."""
    file = project.named_suites([project.SHIPPED])[suite]
    return suite if project.named_suites().get(suite) == file else file


class _Parts:
    def __init__(
        self, request: Request, builds: Builds, scope: Scope, deadline: float | None
    ) -> None:
        assert builds.change
        self._request = request
        self._builds = builds
        self._change = builds.change
        self._scope = scope
        self._deadline = deadline
        self._chosen: list[Chosen] = []
        self._lead: Chosen | None = None  # the last one that could be run
        self._left = builds.change.not_run({})
        self._has_passed = True  # every twin so far

    def run_all(self) -> None:
        """Run twins until one does not pass, or no other could test any more of the change."""
        ours = self._builds.engine
        theirs = self._builds.against
        assert ours and isinstance(theirs, Build)
        if self._scope.broken or not self._change.files:
            return
        chooser = Chooser(self._change, theirs.package, ours.package)
        while self._has_passed and (pick := chooser.next(self._left)):
            self._withhold(pick)
            if pick.variants and (plan := self._plan(pick)):
                self._run(pick, plan)

    def _withhold(self, pick: Pick) -> None:
        if not pick.withheld:
            return
        self._omit(pick, pick.withheld, _LISTENS, is_needed=True)
        if not self._scope.next_command:
            self._scope.next_command = _command(self._asking(pick), pick.withheld)

    def _omit(self, pick: Pick, variants: list[str], why: str, *, is_needed: bool) -> None:
        twin = pick.model or pick.suite
        omission = Omission(twin=twin, variants=variants, why=why, is_needed=is_needed)
        self._scope.omitted.append(omission)

    def _asking(self, pick: Pick) -> Request:
        overrides = list(self._request.overrides)
        if pick.model:
            overrides.append(f"model={pick.model}")
        suite = _shipped(pick.suite)
        out = Path(self._request.out or "", self._folder_for(pick))
        asked = replace(self._request, suite=suite, out=out, overrides=overrides)
        return replace(asked, variants=pick.variants)

    def _folder_for(self, pick: Pick) -> str:
        return f"{_PARTS}/{len(self._chosen) + 1}-{pick.model or pick.suite}"

    def _plan(self, pick: Pick) -> Plan | None:
        """Plan a twin's run, or record why there can be none. Bad input is still an InputError."""
        asked = self._asking(pick)
        # Once there are answers, a run that stops at once is what reports the deadline.
        deadline = None if self._chosen else self._deadline
        try:
            return before_deadline(lambda: preflight(asked, builds=self._builds), deadline)
        except InputError as error:
            if not self._is_sound_input(pick):
                raise
            problem = error.problems[0]
            if isinstance(problem, CrashOnImport):
                crash = Breakage(file=problem.file, line=problem.line, error=problem.cause)
                self._scope.broken.append(crash)
                self._has_passed = False
            else:
                why = ". To mend that, ".join(filter(None, [problem.message, problem.fix]))
                self._omit(pick, pick.variants, why, is_needed=not pick.is_a_guess)
        return None

    def _is_sound_input(self, pick: Pick) -> bool:
        """Say whether the options would do for the suite's usual twin, on the other build."""
        assert isinstance(self._builds.against, Build)
        try:
            preflight(self._asking(replace(pick, model=None)), builds=Builds(self._builds.against))
        except InputError:
            return False
        return True

    def _run(self, pick: Pick, plan: Plan) -> None:
        about = {"suite": pick.suite, "variants": pick.variants, "why": pick.why}
        chosen = Chosen(folder=self._folder_for(pick), model=plan.model, **about)
        Progress().say(f"running {wording.chosen(chosen)}")
        run = Run(plan)
        run.manifest.only_the_change = True
        run.manifest.beside = [f"../../{other.folder}" for other in self._chosen]
        self._chosen.append(chosen)
        with run.opened():
            run.advance(self._deadline)
            result = verdict.judge(run.folder)
            run.explain(result, self._deadline)
        if not run.stopped:
            chosen.left_out = _unable_on_both(run, result)
        has_run = len(chosen.left_out) < len(pick.variants)
        for name, why in chosen.left_out.items():
            self._omit(pick, [name], why, is_needed=has_run or not pick.is_a_guess)
        if not has_run:
            return
        self._lead = chosen
        if chosen.left_out:
            result = verdict.judge(run.folder, _without_those_left_out(run.manifest, chosen))
        self._left = result.fact("untested") or {}
        self._has_passed = all(variant.verdict == "pass" for variant in result.variants.values())

    def gather_in(self, top: RunFolder) -> Result:
        """Make the top folder the run that decides the verdict, and write its reports."""
        top.remove_reports()
        (top.path / _PARTS).mkdir(exist_ok=True)
        for name in ("variants", "against", "questions", "images"):  # copies, from before a resume
            shutil.rmtree(top.path / name, ignore_errors=True)
        if self._lead:
            files.copy_plain(top.path / self._lead.folder, top.path, but=".lock")
            manifest = _without_those_left_out(top.manifest(), self._lead)
        else:
            top.save_change(self._change)
            manifest = with_no_server(self._request, self._builds)
        manifest.chosen = self._chosen
        manifest.beside = [chosen.folder for chosen in self._chosen if chosen is not self._lead]
        manifest.scope = self._scope
        untested = list(self._change.without_harmless(self._left))
        untested += self._scope.unchecked_in(self._change)
        if untested and self._has_passed and not self._scope.broken:
            manifest.guarded_by = _gpu_suites(untested)
        if manifest.guarded_by and not self._scope.next_command:
            on_gpus = replace(self._request, suite=manifest.guarded_by[0], overrides=())
            self._scope.next_command = _command(on_gpus, [])
        top.save_manifest(manifest)
        return write_reports(top)


def _command(request: Request, variants: list[str]) -> str:
    """Render the command that runs these variants of the request's suite on the same two builds."""
    suite = read_suite(request.suite)[0]
    return replace(request, deadline=None).invocation(suite).repeat(variants)


def _without_those_left_out(manifest: Manifest, chosen: Chosen) -> Manifest:
    steps = {name: listed for name, listed in manifest.steps.items() if name not in chosen.left_out}
    return manifest.model_copy(update={"steps": steps})


def _unable_on_both(run: Run, result: Result) -> dict[str, str]:
    """Return the variants that get no verdict on either build, each with their common cause."""
    if not run.folder.against.holds_a_run:
        return {}
    theirs = verdict.judge(run.folder.against).variants
    unable = {}
    for name, ours in result.variants.items():
        cause = ours.lead("error")
        if ours.verdict == "error" and cause and cause == theirs[name].lead("error"):
            unable[name] = phrases.in_full("On both builds, it", cause)
    return unable


def _gpu_suites(sources: list[str]) -> list[str]:
    """Name the suites for GPUs whose `guards` match one of these files."""
    guarding = []
    for name, file in sorted(project.named_suites().items()):
        try:
            suite = read_suite(file)[0]
        except InputError:
            continue  # it is none of this run's business
        has_cpu_launcher = flags.wrapped(suite.spec.server.command or ()) == flags.CPU_LAUNCHER
        is_on_a_cpu = has_cpu_launcher or Twin.named(suite.spec.model)
        if not is_on_a_cpu and any(one.guards_any(sources) for one in suite.variants.values()):
            guarding.append(name)
    return guarding
