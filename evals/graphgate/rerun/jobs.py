"""Runs selected jobs, each into a folder of its own, and gathers what they left."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from graphgate.common import files
from graphgate.errors import InputError
from graphgate.launch import unittests
from graphgate.launch.regressions import RegressionRun
from graphgate.reports import write_reports
from graphgate.rerun.select import Job
from graphgate.store.folder import RunFolder
from graphgate.store.merge import merge
from graphgate.store.result import EXIT_CODES, Check, Result, Verdict, overall

_EXIT_CODE = "exit-code"
_TESTS = "tests.json"  # the RegressionRun of a job with no variant
ONLY_VERDICTS = "only-verdicts"  # in a job's folder: each red test was turned so by the judge


def job_folder(out: Path, index: int) -> Path:
    return out / f"job-{index}"


def run_job(job: Job, root: Path, folder: Path, against: str | None = None) -> int:
    """No shell is involved. A test that lacks its GPUs is an error here, not a skip."""
    env = os.environ | {"GRAPHGATE_OUT": str(folder.absolute()), "GRAPHGATE_REQUIRE_GPUS": "1"}
    env |= {"GRAPHGATE_AGAINST": against} if against else {}
    env |= {"GRAPHGATE_BASELINE_ELSEWHERE": "1"} if job.has_baseline else {}
    env.setdefault("GRAPHGATE_DEADLINE", job.deadline)
    python = [sys.executable]
    if not job.variant:
        python += ["-P", "-m", unittests.__name__, "main"]
        env[unittests.RECORD] = str(folder.absolute() / _TESTS)
    code = subprocess.run([*python, *job.command[1:]], cwd=root, env=env).returncode
    files.write_atomic(folder / _EXIT_CODE, str(code))
    return code if job.variant else EXIT_CODES[_status(job, folder).verdict]


@dataclass
class Outcome:
    results: list[Result] = field(default_factory=list)  # one for each suite, its shards merged
    jobs: dict[str, Check] = field(default_factory=dict)  # those that no merged result speaks for

    @property
    def verdict(self) -> Verdict:
        return overall([*self.results, *self.jobs.values()])


def gather(jobs: list[Job], out: Path, commit: str | None = None) -> Outcome:
    """The folders are only data: they may be missing, damaged, or from another commit."""
    outcome = Outcome()
    verdicts: dict[tuple[str | None, str | None], Verdict] = {}
    for number, suite in enumerate(dict.fromkeys(job.suite for job in jobs if job.suite), 1):
        own = {index: job for index, job in enumerate(jobs) if job.suite == suite}
        paths = [path.parent for i in own for path in job_folder(out, i).glob("*/run.json")]
        expected = [job.variant for job in own.values() if job.variant]
        try:
            if paths:
                merged = RunFolder(out / f"merged-{number}")
                # Each job lists what its comment selected, and says if it did not get to the end.
                shards = [RunFolder(path) for path in paths]
                merge(shards, merged, expected, commit, same_checks=False)
                outcome.results.append(result := write_reports(merged))
                verdicts |= {(suite, name): v.verdict for name, v in result.variants.items()}
        except (InputError, ValueError, LookupError, ArithmeticError, TypeError) as error:
            reason = f"its shards can't be read: {error}"
            outcome.jobs[suite] = Check(verdict="error", reason=reason)
    for index, job in enumerate(jobs):
        check = _status(job, job_folder(out, index))
        in_table = verdicts.get((job.suite, job.variant))
        if in_table and (job_folder(out, index) / ONLY_VERDICTS).exists():
            continue  # the merged verdict stands for it, and has the baseline to go by
        if job.variant and not in_table and check.verdict == "pass":
            check = Check(verdict="error", reason="it left no run folder")
        if not in_table or (in_table == "pass" and check.verdict != "pass"):
            outcome.jobs[job.name] = check
    return outcome


def _status(job: Job, folder: Path) -> Check:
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
