"""Runs selected jobs, each into a folder of its own, and gathers what they left."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from graphgate.common import files
from graphgate.errors import InputError
from graphgate.reports import write_reports
from graphgate.rerun.select import Job
from graphgate.store.folder import RunFolder
from graphgate.store.merge import merge
from graphgate.store.result import Check, Result, Verdict, gravest

_EXIT_CODE = "exit-code"
ONLY_VERDICTS = "only-verdicts"  # in a job's folder: each red test was turned so by the judge


def job_folder(out: Path, index: int) -> Path:
    return out / f"job-{index}"


def run_job(job: Job, root: Path, folder: Path, against: str | None = None) -> int:
    """No shell is involved. A test that lacks its GPUs is an error here, not a skip."""
    env = os.environ | {"GRAPHGATE_OUT": str(folder.absolute()), "GRAPHGATE_REQUIRE_GPUS": "1"}
    env |= {"GRAPHGATE_AGAINST": against} if against else {}
    env |= {"GRAPHGATE_BASELINE_ELSEWHERE": "1"} if job.has_baseline else {}
    env.setdefault("GRAPHGATE_DEADLINE", job.deadline)
    code = subprocess.run([sys.executable, *job.command[1:]], cwd=root, env=env).returncode
    files.write_atomic(folder / _EXIT_CODE, str(code))
    return code


@dataclass
class Outcome:
    results: list[Result] = field(default_factory=list)  # one for each suite, its shards merged
    jobs: dict[str, Check] = field(default_factory=dict)  # those that no merged result speaks for

    @property
    def verdict(self) -> Verdict:
        verdict = gravest([*self.results, *self.jobs.values()])
        return verdict if verdict in ("fail", "error") else "pass"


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
            outcome.jobs[suite] = Check(
                verdict="error", reason=f"its shards can't be read: {error}"
            )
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
    if (code := path.read_text(errors="replace").strip()[:8]) == "0":
        return Check(verdict="pass")
    # A variant's failed gates are in its run folder, so anything else that stops it is no verdict.
    return Check(
        verdict="error" if job.variant else "fail", reason=f"exit code {code}; see its log"
    )
