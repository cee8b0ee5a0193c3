"""Finds the first commit of SGLang at which a variant fails against the good end."""

import dataclasses
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from graphgate.common import files
from graphgate.common.git import Repository
from graphgate.engine import builds
from graphgate.errors import InputError, Place, Problem, suggest
from graphgate.plan import Plan
from graphgate.preflight import preflight
from graphgate.reports import terminal
from graphgate.runner.manifest import make_manifest
from graphgate.steps import all_steps
from graphgate.steps.probes.records import PROBES
from graphgate.store import jsonfiles
from graphgate.store.folder import RunFolder
from graphgate.store.records import Invocation
from graphgate.store.result import VariantResult
from graphgate.tools import invocation, other_build
from graphgate.tools.trials import Launch, Launcher

_REGRESSIONS = "regressions"


class Trial(Launch):
    commit: str
    variant: str
    check: str
    failed: str | None = None  # the first probe or eval that did
    launched: bool = False


class Bisection(BaseModel):
    commit: str | None = None
    subject: str | None = None
    launches: int = 0
    conclusive: bool = False
    reason: str = ""
    suspects: list[str] = []  # the commits among which it is, oldest first
    repeat: str | None = None
    good: str
    bad: str
    settings: str  # a hash of the suite's, under which the table was made
    table: list[Trial] = []


class _SpentError(Exception):
    pass


def bisect(
    suite: str,
    good: str,
    bad: str,
    repo: Path | None,
    variant: str | None,
    budget: int,
    out: Path,
    resume: bool,
    overrides: Sequence[str] = (),
) -> Bisection:
    if not (repository := builds.checkout(repo)):
        raise InputError(Problem("this is no SGLang checkout", fix="name one with --repo"))
    start, end = (_commit(repository, ref) for ref in (good, bad))
    if start == end or repository.attempt("merge-base", start, end) != start:
        raise InputError(Problem(f"{good} does not come before {bad}", fix="check the two ends"))
    build = builds.of_commit(bad, repository, end)
    plan = preflight(
        suite,
        variants=[variant] if variant else [],
        build=build,
        use_reference=False,
        overrides=overrides,
    )
    settings = make_manifest(plan, all_steps(), fast=False).settings.model_dump_json()
    found = Bisection(good=start, bad=end, settings=hashlib.sha256(settings.encode()).hexdigest())
    if (file := out / "bisect.json").exists():
        found.table = _earlier_trials(file, found, resume)
    typed = invocation.of(plan.suite, {}, overrides)
    search = _Search(plan, repository, found, Launcher(budget, resume=True), file, typed)
    try:
        search.run()
    except _SpentError:
        found.reason = "the launch budget ran out; --resume goes on from here"
    search.save()
    return found


def _earlier_trials(file: Path, now: Bisection, resume: bool) -> list[Trial]:
    earlier, place = jsonfiles.read(Bisection, file, "a bisection"), Place(file.parent)
    if not resume or (earlier.good, earlier.bad) != (now.good, now.bad):
        fix = "add --resume with the same ends, or use another --out"
        raise InputError(Problem("already holds a bisection", place, fix))
    if earlier.settings != now.settings:
        fix = "restore the suite, or start afresh without --resume"
        raise InputError(Problem("holds a bisection with other settings", place, fix))
    return earlier.table


def _commit(repository: Repository, ref: str) -> str:
    if commit := repository.commit(ref):
        return commit
    known = repository.read("for-each-ref", "--format=%(refname:short)").split("\n")
    raise InputError(Problem(f"`{ref}` is no git ref of {repository.top}", fix=suggest(ref, known)))


def next_commit(suspects: list[str], skipped: set[str]) -> str | None:
    """The one nearest the middle that may start. The last suspect is known to fail."""
    middle = (len(suspects) - 2) / 2
    untried = [index for index in range(len(suspects) - 1) if suspects[index] not in skipped]
    return suspects[min(untried, key=lambda index: abs(index - middle))] if untried else None


@dataclasses.dataclass
class _Search:
    plan: Plan
    repository: Repository
    found: Bisection
    launcher: Launcher
    file: Path
    invocation: Invocation

    def run(self) -> None:
        found = self.found
        found.suspects = self._commits()
        if not found.suspects:
            found.reason = "no commit between the two ends changes SGLang's Python package"
            return
        if not (telling := self._telling_check()):
            return
        name, check, narrowed = telling
        skipped: set[str] = set()
        while commit := next_commit(found.suspects, skipped):
            verdict, at = (
                self._try(commit, name, check, narrowed).verdict,
                found.suspects.index(commit),
            )
            if verdict == "error":
                skipped.add(commit)
            else:
                found.suspects = (
                    found.suspects[: at + 1] if verdict == "fail" else found.suspects[at + 1 :]
                )
        if len(found.suspects) > 1:
            found.reason = "commits that give no verdict hide which of these is the first to fail"
            return
        found.commit, found.conclusive = found.suspects[0], True
        found.subject = self.repository.read("log", "-1", "--format=%s", found.commit)
        found.reason = self._try(found.commit, name, check, narrowed).reason
        words = ["--variant", name]
        words += ["--eval", narrowed] if narrowed in self.plan.of(name).evals else []
        words += ["--engine", found.commit, "--against", found.good]
        found.repeat = self.invocation.command("run", *words, "--repo", str(self.repository.top))

    def _commits(self) -> list[str]:
        """Along the first parents, without those that leave the package as it was."""
        span, commits = f"{self.found.good}..{self.found.bad}", []
        before = builds.tree_of(self.repository, self.found.good)
        for commit in self.repository.read("rev-list", "--first-parent", "--reverse", span).split():
            if (tree := builds.tree_of(self.repository, commit)) != before:
                commits.append(commit)
            before = tree
        return commits

    def _telling_check(self) -> tuple[str, str, str] | None:
        """The first variant and check, from the cheapest on, that tell the ends apart."""
        doubts = []
        for name, check in self._candidates():
            first = self._try(self.found.good, name, check)
            last = first.verdict == "pass" and self._try(self.found.suspects[-1], name, check)
            if last and last.verdict == "fail":
                return name, check, last.failed or check
            if not last or last.verdict == "error":
                end, trial = ("bad", last) if last else ("good", first)
                doubts.append(f"at the {end} end, {trial.reason}")
        self.found.reason = doubts[0] if doubts else "no variant fails at the bad end"
        self.found.suspects = []
        return None

    def _candidates(self) -> Iterator[tuple[str, str]]:
        """Later variants go first, as they mostly run the baseline's code as well as their own."""
        names = [n for n, own in reversed(self.plan.variants.items()) if self.plan.is_overlaid(own)]
        for check in (_REGRESSIONS, "probes and likelihoods", "evals"):
            for name in names:
                if self._names(name, check):
                    yield name, check

    def _names(self, name: str, check: str) -> list[str]:
        plan = self.plan.of(name)
        if check == _REGRESSIONS:
            return [check] if plan.runs_installed_sglang and plan.variants[name].regressions else []
        sampled = [key for key, own in plan.evals.items() if own.spec.scoring == "answer"]
        cheap = [PROBES] * bool(plan.probes) + [key for key in plan.evals if key not in sampled]
        return sampled if check == "evals" else cheap

    def _try(self, commit: str, name: str, check: str, narrowed: str | None = None) -> Trial:
        for trial in self.found.table:
            if (trial.commit, trial.variant) == (commit, name) and trial.check in (check, narrowed):
                is_first_end = commit == self.found.good
                if trial.verdict != "error" or not is_first_end:
                    return trial
        if self.launcher.is_spent and check != _REGRESSIONS:
            raise _SpentError
        terminal.line(f"trying {commit[:12]}: {name}, {narrowed or check}", stderr=True)
        folder, spent = self._folder(commit, name, check), self.launcher.spent
        about = {
            "commit": commit,
            "variant": name,
            "check": narrowed or check,
            "folder": str(folder),
        }
        try:
            plan, names = self._plan(commit, name, check, narrowed)
        except InputError as error:
            trial = Trial(verdict="error", reason=error.problems[0].message, **about)
        else:
            is_alone = commit == self.found.good or check == _REGRESSIONS
            good = None if is_alone else RunFolder(self._folder(self.found.good, name, check))
            result, _ = self.launcher.launch(plan, names, folder, good)
            trial = _trial(result, check, about)
        trial.launched = self.launcher.spent > spent
        self.found.table.append(trial)
        self.save()
        return trial

    def _folder(self, commit: str, name: str, check: str) -> Path:
        return self.file.parent / f"{name}-{check.split()[0]}" / commit[:12]

    def _plan(
        self, commit: str, name: str, check: str, narrowed: str | None
    ) -> tuple[Plan, list[str]]:
        """The variant is its own baseline: only the good end is there to compare with."""
        plan, names = self.plan.of(name), self._names(name, check)
        variant = plan.variants[name]
        if check != _REGRESSIONS:
            variant = dataclasses.replace(variant, regressions=())
        if narrowed in plan.probes:
            plan, names = dataclasses.replace(plan, probes=[narrowed]), [PROBES]
        names = [narrowed] if narrowed in names else names
        suite = dataclasses.replace(
            plan.suite, variants={name: variant}, baseline=name, of_variants={}
        )
        evals = {key: own for key, own in plan.evals.items() if key in names}
        plan = dataclasses.replace(plan, suite=suite, variants={name: variant}, evals=evals)
        plan = other_build.on_build(plan, builds.of_commit(commit[:12], self.repository, commit))
        proof = [n for step in all_steps() if step.supporting for n in step.planned(plan, variant)]
        return plan, [] if check == _REGRESSIONS else [*proof, *names]

    def save(self) -> None:
        self.found.launches = sum(trial.launched for trial in self.found.table)
        files.write_atomic(self.file, self.found.model_dump_json(indent=1))


def _trial(result: VariantResult, check: str, about: dict[str, str]) -> Trial:
    failed = [name for _, name, part in result.parts() if part.verdict == "fail"]
    if check == _REGRESSIONS and not failed:
        is_green = {part.verdict for part in result.regressions.values()} == {"pass"}
        reason = " ".join(part.reason for part in result.regressions.values())
        return Trial(verdict="pass" if is_green else "error", reason=reason, **about)
    first = failed[0] if failed and check != _REGRESSIONS else None
    return Trial(verdict=result.verdict, reason=result.reason, failed=first, **about)
