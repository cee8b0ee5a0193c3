"""Runs selected jobs, each into a folder of its own, and gathers what they left."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from graphgate.common import files
from graphgate.common.children import end_with_parent
from graphgate.launch import unittests
from graphgate.launch.regressions import RegressionRun
from graphgate.reports import write_reports
from graphgate.rerun import rehearsals
from graphgate.rerun.folders import UNREADABLE, count_lines_together
from graphgate.rerun.job_record import Job
from graphgate.rerun.rehearsals import Rehearsed
from graphgate.store.folder import RunFolder
from graphgate.store.merge import merge
from graphgate.store.result import EXIT_CODES, Check, Result, Standing, Verdict, overall

_EXIT_CODE = "exit-code"
_TESTS = "tests.json"  # the RegressionRun of a job with no variant
ONLY_VERDICTS = "only-verdicts"  # in a job's folder: each red test was turned so by the judge
_CHECKS_FILE = "preflight.json"  # beside the jobs' folders: what the first stage found
_CHECKS = TypeAdapter(dict[str, Check])


def job_folder(out: Path, index: int) -> Path:
    return out / f"job-{index}"


def time_until(moment: float) -> str:
    """Write the time that is left until a moment of `time.time`, as `--deadline` takes it."""
    return f"{max(1, moment - time.time()):.0f}s"


def save_checks(checks: dict[str, Check], out: Path) -> None:
    """Keep the verdicts of the first stage's own checks, for `gather`."""
    files.write_atomic(out / _CHECKS_FILE, _CHECKS.dump_json(checks))


def run_job(job: Job, root: Path, folder: Path, against: str | None = None) -> int:
    """Run a job in `root` with its output in `folder`, and return an exit code.

    No shell is involved. A test that lacks its GPUs is an error here, not a skip.
    """
    env = os.environ | {"GRAPHGATE_OUT": str(folder.absolute()), "GRAPHGATE_REQUIRE_GPUS": "1"}
    if against:
        env["GRAPHGATE_AGAINST"] = against
    if job.has_baseline:
        env["GRAPHGATE_BASELINE_ELSEWHERE"] = "1"
    deadline = env.setdefault("GRAPHGATE_DEADLINE", job.deadline)
    python = [sys.executable]
    arguments = job.command[1:]  # without its `python3`
    if job.is_for_the_change:
        options = ["--out", str(folder.absolute() / "change"), "--deadline", deadline]
        return _run([*python, *arguments, *options], root, dict(os.environ))
    if not job.variant:
        python += ["-P", "-m", unittests.__name__, "main"]
        env[unittests.RECORD] = str(folder.absolute() / _TESTS)
    code = _run([*python, *arguments], root, env)
    files.write_atomic(folder / _EXIT_CODE, str(code))
    if job.variant:
        return code
    return EXIT_CODES[_status(job, folder).verdict]


def _run(command: list[str], root: Path, env: dict[str, str]) -> int:
    return subprocess.run(command, cwd=root, env=env, preexec_fn=end_with_parent).returncode


def is_only_untested(folder: Path) -> bool:
    """Say whether the runs in a job's folder lack nothing for a pass but a part of the change."""
    standings = set()
    for path in folder.glob("*/run.json"):
        try:
            result = Result.model_validate_json(path.with_name("result.json").read_bytes())
        except (OSError, ValidationError):
            return False
        standings.add(result.standing)
    return standings - {"pass"} == {"untested"}


@dataclass
class Outcome:
    """What all the jobs of one command came to."""

    results: list[Result] = field(default_factory=list)  # one for each suite, its shards merged
    jobs: dict[str, Check] = field(default_factory=dict)  # those that no merged result speaks for
    rehearsals: list[Rehearsed] = field(default_factory=list)

    @property
    def _checks(self) -> list[Check]:
        """Return all that counts beside the suites' results. A twin's pass is not among it."""
        checks = list(self.jobs.values())
        for rehearsed in self.rehearsals:
            if rehearsed.objection:
                checks.append(rehearsed.objection)
        return checks

    @property
    def stopping_rehearsal(self) -> Rehearsed | None:
        """Return the rehearsal that the verdict is due to, if there is one."""
        for rehearsed in self.rehearsals:
            if rehearsed.objection and rehearsed.objection.verdict == self.verdict:
                return rehearsed
        return None

    @property
    def verdict(self) -> Verdict:
        return overall([*self.results, *self._checks])

    @property
    def standing(self) -> Standing:
        """Say `untested` only if no suite and no job had a fail or a real error."""
        tested = [result for result in self.results if result.standing != "untested"]
        match overall([*tested, *self._checks]):
            case "fail":
                return "fail"
            case "error":
                return "error"
        if len(tested) < len(self.results):
            return "untested"
        return "pass"


def gather(jobs: list[Job], out: Path, commit: str | None = None) -> Outcome:
    """Merge and judge the folders that the jobs left in `out`.

    The folders are only data: they may be missing, damaged, or from another commit.
    """
    outcome = Outcome()
    with contextlib.suppress(OSError, ValidationError):  # without it, no job ran, and they say so
        outcome.jobs = _CHECKS.validate_json((out / _CHECKS_FILE).read_bytes())
    outcome.rehearsals = [rehearsal.read(out, commit) for rehearsal in rehearsals.before(jobs)]
    merged: dict[str, RunFolder] = {}
    for number, (name, group) in enumerate(_groups_to_merge(jobs).items(), 1):
        with _reading(name, outcome):
            folder = RunFolder(out / f"merged-{number}")
            if _merge(group, out, folder, commit):
                merged[name] = folder
    count_lines_together(list(merged.values()))

    results = {}
    verdicts: dict[tuple[str | None, str | None], Verdict] = {}  # by suite and variant
    for name, folder in merged.items():
        with _reading(name, outcome):
            results[name] = write_reports(folder)
            for variant_name, variant in results[name].variants.items():
                verdicts[name, variant_name] = variant.verdict
    outcome.results = list(results.values())

    for index, job in enumerate(jobs):
        if job.name in results:  # the job for the change
            continue
        merged_verdict = verdicts.get((job.suite, job.variant))
        check = _separate_check(job, job_folder(out, index), merged_verdict)
        if check is not None:
            outcome.jobs[job.name] = check
    return outcome


def _groups_to_merge(jobs: list[Job]) -> dict[str, dict[int, Job]]:
    """Group the jobs by suite, each under its index. The job for the change is a group alone."""
    groups: dict[str, dict[int, Job]] = {}
    for index, job in enumerate(jobs):
        name = job.name if job.is_for_the_change else job.suite
        if name:
            groups.setdefault(name, {})[index] = job
    return groups


def _separate_check(job: Job, folder: Path, merged_verdict: Verdict | None) -> Check | None:
    """Return a job's own verdict, or None if its variant's merged verdict speaks for it."""
    check = _status(job, folder)
    if not merged_verdict:
        if job.variant and check.verdict == "pass":
            return Check(verdict="error", reason="it left no run folder")
        return check
    if (folder / ONLY_VERDICTS).exists():
        return None  # the merged verdict stands for it, and has the baseline to go by
    if merged_verdict == "pass" and check.verdict != "pass":
        return check
    return None


@contextlib.contextmanager
def _reading(name: str, outcome: Outcome) -> Iterator[None]:
    """Record an error under this name in the outcome, if the block meets a damaged folder."""
    try:
        yield
    except UNREADABLE as error:
        outcome.jobs[name] = Check(verdict="error", reason=f"its shards can't be read: {error}")


def _merge(jobs: dict[int, Job], out: Path, merged: RunFolder, commit: str | None) -> bool:
    """Merge the runs of one group of jobs into `merged`, and return whether any job left one."""
    shards = []
    for index in jobs:
        for path in job_folder(out, index).glob("*/run.json"):
            shards.append(RunFolder(path.parent))
    if not shards:
        return False
    if any(shard.manifest().twin_of for shard in shards):
        raise ValueError("one is a rehearsal on a twin, which is no verdict on the model itself")
    if any(job.is_for_the_change for job in jobs.values()):
        if commit not in (None, shards[0].manifest().commit):
            raise ValueError("they are from another commit")
        files.copy_plain(shards[0].path, merged.path)
    else:
        # Each job lists what its comment selected, and says if it did not get to the end.
        expected = [job.variant for job in jobs.values() if job.variant]
        merge(shards, merged, expected, commit, same_checks=False)
    return True


def _status(job: Job, folder: Path) -> Check:
    """Judge a job by its exit code and its record of tests, without reading a run folder."""
    path = folder / _EXIT_CODE
    if not path.is_file():
        return Check(verdict="error", reason="it did not run, or did not finish")
    code = path.read_text(errors="replace").strip()[:8]
    try:
        run = RegressionRun.model_validate_json((folder / _TESTS).read_bytes())
    except (OSError, ValidationError):
        run = RegressionRun(passed=0)
    if run.verdict == "fail":
        return Check(verdict="fail", reason=f"{run.failed[0][:200]} failed; see its log")
    # A variant's failed gates are in its run folder, so anything else that stops it is no verdict.
    if code != "0":
        return Check(verdict="error", reason=f"exit code {code}; see its log")
    if run.verdict == "error" and not job.variant:
        return Check(verdict="error", reason="no test passed: all were skipped, or none ran")
    return Check(verdict="pass")
