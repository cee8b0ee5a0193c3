"""Runs the twins that are chosen for a change, one after another, each in a folder under parts/."""

import functools
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphgate import verdict
from graphgate.change.evidence import demanding
from graphgate.change.evidence.demands import Demand
from graphgate.change.leftovers import Breakage
from graphgate.change.lines import Lines
from graphgate.common import project
from graphgate.engine import releases
from graphgate.engine.builds import Build
from graphgate.errors import CrashOnImport, InputError, Problem
from graphgate.launch import ports, twins
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.plan.request import Request
from graphgate.preflight import preflight, server_flags
from graphgate.reports import wording
from graphgate.runner.progress import Progress
from graphgate.runner.run import Run
from graphgate.runner.stopping import before_deadline
from graphgate.store.records import Chosen, Omission, Scope
from graphgate.suite.load import read_suite
from graphgate.tools import change_left_out
from graphgate.twins.choice import catalogue, strategies
from graphgate.twins.choice.situation import TURNED, Pick, Situation
from graphgate.twins.shipped import shipped_suite
from graphgate.twins.twin import Twin
from graphgate.verdict import changed_lines
from graphgate.verdict.changed_lines import LinesRun

FOLDER = "parts"
_SETTING = re.compile(r"(server|variants\.[^=]*)\.(args|env|expect)\b")
_LISTENS = "A part of it listens on every network interface, so it runs only if you name it"


class Parts:
    """The runs that test one change. What could not be run is added to the scope."""

    def __init__(
        self, request: Request, builds: Builds, scope: Scope, deadline: float | None
    ) -> None:
        assert builds.change
        self.request = request
        self.builds = builds
        self.change = builds.change
        self.scope = scope
        self._deadline = deadline
        self.chosen: list[Chosen] = []
        self.deciding: Chosen | None = None  # the last one in which any variant could run
        self.all_passed = not scope.broken  # so far
        self.situation: Situation | None = None  # once there are lines to test
        self.demands: list[Demand] = []
        self._started_briefly = False
        self._lines: LinesRun | None = None  # what the twins have recorded so far

    def run_all(self) -> None:
        """Run twins until one does not pass, or no other could test any more of the change."""
        if not (self.all_passed and self.change.files):
            return
        difference = self.builds.difference
        assert difference and isinstance(self.builds.against, Build)
        self.demands = demanding.of_change(self.change, difference)
        shipped = catalogue_for(releases.started_from(self.builds.against.record.version or ""))
        start = Situation.at_the_start(self.change, difference, self.demands, shipped, _config_of)
        has_settings = any(_SETTING.match(override) for override in self.request.overrides)
        self.situation = replace(start, has_users_settings=has_settings)
        while self.all_passed:
            pick = strategies.next_pick(self.situation)
            if not pick:
                return
            self._try(self._without_listeners(pick, shipped))
            self.situation = self.situation.after(pick, *self._left(self.situation))
            self.situation = replace(self.situation, starts_briefly=self._started_briefly)

    def _left(self, before: Situation) -> tuple[Lines, list[Demand]]:
        """Return the lines and the demands that are left for further twins."""
        if not self._lines:
            return before.lines_left, before.demands_left
        if not self._lines.is_recorded:  # then no other twin could record them either
            return {}, []
        return self._lines.untested(), self._lines.demands_left

    def _without_listeners(self, pick: Pick, shipped: catalogue.Catalogue) -> Pick:
        """Hold back the variants that would open a port to the network, and say how to run them."""
        listeners = []
        others = []
        for name in pick.variants:
            variant = shipped.suites[pick.suite].variants.get(name)  # a turned one has one server
            if not variant or catalogue.is_one_server(variant):
                others.append(name)
            else:
                listeners.append(name)
        if not listeners or ports.has_only_loopback():
            return pick
        self._omit(pick, listeners, _LISTENS, is_needed=True)
        if not self.scope.next_command:
            self.scope.next_command = command_for(self._request_for(pick), listeners)
        return replace(pick, variants=others)

    def _try(self, pick: Pick) -> None:
        """Run a pick, or record why it can't be run. Bad input is still an InputError."""
        if not pick.variants:
            return
        request = self._request_for(pick)
        # Once there are answers, a run that stops at once is what reports the deadline.
        deadline = None if self.chosen else self._deadline
        try:
            plan = before_deadline(lambda: preflight(request, builds=self.builds), deadline)
        except InputError as error:
            if not self._is_sound_input(pick):
                raise
            self._note_refusal(pick, error.problems[0])
            return
        self._run(pick, plan)

    def _is_sound_input(self, pick: Pick) -> bool:
        """Say whether the options would do for the suite's usual twin, on the other build."""
        assert isinstance(self.builds.against, Build)
        plain = [name for name in pick.variants if name != TURNED]
        request = self._request_for(replace(pick, twin=None, overrides=(), variants=plain))
        try:
            preflight(request, builds=Builds(self.builds.against))
        except InputError:
            return False
        return True

    def _note_refusal(self, pick: Pick, problem: Problem) -> None:
        """Record a problem of preflight's that lies in the change or the twin, not the options."""
        if isinstance(problem, CrashOnImport):
            crash = Breakage(file=problem.file, line=problem.line, error=problem.cause)
            self.scope.broken.append(crash)
            self.all_passed = False
            return
        why = problem.message
        if problem.fix:
            why += f". To mend that, {problem.fix}"
        self._omit(pick, pick.variants, why, is_needed=not pick.is_a_guess)

    def _run(self, pick: Pick, plan: Plan) -> None:
        """Run one twin, and take in what it showed."""
        chosen = Chosen(
            folder=self._folder_for(pick),
            suite=pick.suite,
            model=plan.of(pick.variants[0]).model,  # a variant may have its own
            variants=pick.variants,
            why=pick.why,
            turned=pick.turned,
        )
        Progress().say(f"running {wording.chosen(chosen)}")
        run = Run(plan)
        run.manifest.only_the_change = True
        run.manifest.demands = self.demands
        run.manifest.only_models &= not self.chosen  # only the first twin is asked briefly
        run.manifest.beside = [f"../../{earlier.folder}" for earlier in self.chosen]
        self._started_briefly |= run.manifest.only_models
        self.chosen.append(chosen)
        with run.opened():
            run.advance(self._deadline)
            result = verdict.judge(run.folder)
            run.explain(result, self._deadline)
        if not run.stopped:
            self._leave_out(pick, chosen, change_left_out.find(run.folder, result, TURNED))
        if len(chosen.left_out) == len(pick.variants):
            return
        self.deciding = chosen
        manifest = change_left_out.without(run.manifest, chosen)
        if chosen.left_out:
            result = verdict.judge(run.folder, manifest)
        self.all_passed = all(variant.verdict == "pass" for variant in result.variants.values())
        self._lines = changed_lines.reach(run.folder, manifest, result.variants)

    def _leave_out(self, pick: Pick, chosen: Chosen, unable: list[change_left_out.Unable]) -> None:
        """Take the variants that could not run out of the verdict, and note them as omitted."""
        has_others = len(unable) < len(pick.variants)
        for variant in unable:
            chosen.left_out[variant.name] = variant.why
            # Only a guess that could not run at all, through no fault of the change, may be missed.
            is_sure = variant.name != TURNED and (has_others or not pick.is_a_guess)
            is_needed = is_sure or variant.is_due_to_the_change
            self._omit(pick, [variant.name], variant.why, is_needed=is_needed)

    def _omit(self, pick: Pick, variants: list[str], why: str, *, is_needed: bool) -> None:
        if pick.turned:
            variants = [pick.turned if name == TURNED else name for name in variants]
        omission = Omission(twin=pick.label, variants=variants, why=why, is_needed=is_needed)
        self.scope.omitted.append(omission)

    def _request_for(self, pick: Pick) -> Request:
        overrides = [*self.request.overrides, *pick.overrides]
        if pick.twin:
            overrides.append(f"model={pick.twin.name}")
        request = replace(
            self.request,
            suite=suite_argument(pick.suite),
            out=Path(self.request.out or "", self._folder_for(pick)),
            variants=pick.variants,
            overrides=overrides,
        )
        if catalogue.is_rehearsed(shipped_suite(pick.suite)):
            return replace(request, twin=True, evals=["none"])  # they would need a download
        return request

    def _folder_for(self, pick: Pick) -> str:
        return f"{FOLDER}/{len(self.chosen) + 1}-{pick.label}"


@functools.cache
def _config_of(twin: Twin) -> dict[str, Any]:
    """Read a twin's config, and make the twin first if need be. One that can't be made has none."""
    if twins.make(twin):
        return {}
    return dict(json.loads((twin.folder / "config.json").read_bytes()))


def catalogue_for(release: str) -> catalogue.Catalogue:
    """Return the shipped variants that can be chosen on a release of SGLang."""
    shipped = catalogue.shipped()
    too_new = set()
    for candidate in shipped.candidates:
        variant = shipped.variant(candidate)
        lacks = server_flags.lacking(variant, release)
        if lacks or server_flags.lacking_twin(shipped.served_by(candidate), variant, release):
            too_new.add(candidate)
    return replace(shipped, too_new=frozenset(too_new))


def suite_argument(name: str) -> str | Path:
    """Return a shipped suite's name, or its file if the user's own project takes that name."""
    file = project.named_suites([project.SHIPPED])[name]
    if project.named_suites().get(name) == file:
        return name
    return file


def command_for(request: Request, variants: list[str]) -> str:
    """Render the command that runs these variants of the request's suite on the same two builds."""
    suite, _ = read_suite(request.suite)
    return replace(request, deadline=None).invocation(suite).repeat(variants)
