"""`run --against REF` with no suite: runs twins until the changed lines have run, or none can.

Each twin has an ordinary run folder under parts/. The one that decides the verdict is then copied
to the top, and names the others as the runs beside it.
"""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from graphgate import verdict
from graphgate.common import files, project
from graphgate.engine.builds import Build
from graphgate.errors import InputError, Place, Problem
from graphgate.model import tiny
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.reports import phrases, wording, write_reports
from graphgate.runner.progress import Progress
from graphgate.runner.run import Run
from graphgate.runner.stopping import before_deadline
from graphgate.store.folder import RunFolder
from graphgate.store.records import Chosen, Manifest
from graphgate.store.result import Result
from graphgate.suite.load import read_suite
from graphgate.tools.choice import Chooser, Left, Pick

_PARTS = "parts"
_NEED_A_SUITE = {
    "variants": "--variant",
    "evals": "--eval",
    "reference": "--reference",
}


def execute(request: Request, deadline: float | None) -> Result:
    _check(request)
    builds = before_deadline(lambda: Builds.of(request), deadline)
    if not (builds.engine and builds.change and builds.start and isinstance(builds.against, Build)):
        raise InputError(Problem("a stored run can be compared only with its suite", fix="name it"))
    if builds.start is not builds.against:
        fork = builds.start.record.ref
        Progress().say(
            f"note: {request.against} has moved on, so this compares with the merge base, {fork}"
        )
        request, builds = replace(request, against=fork), replace(builds, against=builds.start)
    assert builds.engine and builds.change and builds.start
    top = RunFolder(Path(request.out or ""))
    with top.locked():
        has_parts = (top.path / _PARTS).exists()
        if top.holds_a_run and not has_parts:
            fix = "name that suite, or use another --out"
            raise InputError(Problem("holds the run of a suite", Place(top.path), fix))
        if has_parts and not request.resume:
            fix = "add --resume, or use another --out"
            raise InputError(Problem("already holds a run", Place(top.path), fix))
        parts, chooser = (
            _Parts(request, builds, deadline),
            Chooser(builds.change, builds.start.package, builds.engine.package),
        )
        while parts.go_on and (pick := chooser.next(parts.left)):
            parts.run(pick)
        result = parts.gather_in(top)
    parts.say(f"run folder: {top.path}")
    return result


def _check(request: Request) -> None:
    if request.against is None:
        fix = "name a suite, or give --against main to test your change, or --base-url URL"
        raise InputError(Problem("say what to run", fix=fix))
    given = [option for name, option in _NEED_A_SUITE.items() if getattr(request, name)]
    given += ["--model" for override in request.overrides if override.startswith("model=")]
    if given:
        raise InputError(Problem(f"{given[0]} needs a suite", fix="name one, or leave it out"))


class _Parts:
    def __init__(self, request: Request, builds: Builds, deadline: float | None) -> None:
        assert builds.change
        self._request, self._builds, self._deadline = request, builds, deadline
        self._chosen: list[Chosen] = []
        self._lead: Chosen | None = None  # the last one that could be run
        self._refusal: InputError | None = None
        self.left: Left = builds.change.not_run({})
        self.go_on = True
        self.say: Callable[[str], None] = Progress("").say

    def run(self, pick: Pick) -> None:
        name = f"{_PARTS}/{len(self._chosen) + 1}-{pick.model or pick.suite}"
        try:
            # Once there are answers, a run that stops at once is what reports the deadline.
            deadline = None if self._chosen else self._deadline
            plan = before_deadline(lambda: self._plan(pick, name), deadline)
        except InputError as error:
            if not pick.model:
                raise
            self._refusal = error  # there may be no twin of this type
            self.say(f"note: {error.problems[0].message}")
            return
        about = {"suite": pick.suite, "variants": pick.variants, "why": pick.why}
        self._chosen.append(chosen := Chosen(folder=name, model=plan.model, **about))
        self.say(f"running {wording.chosen(chosen)}")
        run = Run(plan)
        run.manifest.only_the_change = True
        run.manifest.beside = [f"../../{other.folder}" for other in self._chosen[:-1]]
        with run.opened():
            run.advance(self._deadline)
            result = verdict.judge(run.folder)
            run.explain(result, self._deadline)
        if not run.stopped:
            chosen.left_out = _unable_on_both(run, result)
        if len(chosen.left_out) == len(pick.variants):
            return
        self._lead = chosen
        if chosen.left_out:
            result = verdict.judge(run.folder, _without_those_left_out(run.manifest, chosen))
        self.left = result.fact("left") or {}
        self.go_on = all(variant.verdict == "pass" for variant in result.variants.values())

    def _plan(self, pick: Pick, folder: str) -> Plan:
        request, file = self._request, project.named_suites([project.SHIPPED])[pick.suite]
        own = replace(
            request,
            suite=pick.suite if project.named_suites().get(pick.suite) == file else file,
            out=Path(request.out or "", folder),
            variants=pick.variants,
            overrides=[*request.overrides, *([f"model={pick.model}"] if pick.model else [])],
        )
        return preflight(own, builds=self._builds)

    def gather_in(self, top: RunFolder) -> Result:
        if not self._chosen:
            assert self._refusal, "there is always a pick"
            raise self._refusal
        lead = self._lead or self._chosen[-1]
        top.remove_reports()
        for name in ("variants", "against", "questions", "images"):  # copies, from before a resume
            shutil.rmtree(top.path / name, ignore_errors=True)
        files.copy_plain(top.path / lead.folder, top.path, but=".lock")
        manifest = _without_those_left_out(top.manifest(), lead) if self._lead else top.manifest()
        manifest.chosen = self._chosen
        manifest.beside = [chosen.folder for chosen in self._chosen if chosen is not lead]
        assert self._builds.change
        if self.go_on and (self.left or self._builds.change.unchecked):
            manifest.guarded_by = _gpu_suites([*self.left, *self._builds.change.unchecked])
        top.save_manifest(manifest)
        return write_reports(top)


def _without_those_left_out(manifest: Manifest, chosen: Chosen) -> Manifest:
    steps = {name: own for name, own in manifest.steps.items() if name not in chosen.left_out}
    return manifest.model_copy(update={"steps": steps})


def _unable_on_both(run: Run, result: Result) -> dict[str, str]:
    """The variants that get no verdict on the other build either, and for the same reason."""
    if not run.folder.against.holds_a_run:
        return {}
    theirs, unable = verdict.judge(run.folder.against).variants, {}
    for name, ours in result.variants.items():
        lead, other = ours.lead("error"), theirs[name].lead("error")
        if ours.verdict == "error" and lead and other == lead:
            unable[name] = phrases.in_full("It", lead)
    return unable


def _gpu_suites(sources: list[str]) -> list[str]:
    guarding = []
    for name, file in sorted(project.named_suites().items()):
        try:
            suite = read_suite(file)[0]
        except InputError:
            continue  # it is none of this run's business
        is_guard = any(one.guards_any(sources) for one in suite.variants.values())
        if is_guard and not tiny.is_tiny(suite.spec.model):
            guarding.append(name)
    return guarding
