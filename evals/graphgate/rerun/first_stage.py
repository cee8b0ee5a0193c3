"""All that runs on the CPU before any GPU is taken, on a pull request and under `--run` alike."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

from graphgate.common.children import end_with_parent
from graphgate.launch import regressions
from graphgate.preflight import registered_files
from graphgate.reports import phrases, terminal
from graphgate.rerun import jobs, rehearsals
from graphgate.rerun.job_record import Job
from graphgate.store.result import EXIT_CODES, Check, overall


def run(selected: list[Job], root: Path, out: Path, against: str | None, ends: float) -> bool:
    """Run the checks, the early jobs and the rehearsals. Return whether the other jobs may start.

    `ends` is the moment, by `time.time`, at which the twins must have stopped.
    """
    checks = _check_suites(selected, root, against)
    if not checks:
        checks = _run_paired_tests(selected, root)
    jobs.save_checks(checks, out)
    for name, check in checks.items():
        terminal.line(f"{name}: {check.verdict}: {check.reason}")
    may_go_on = _run_early_jobs(selected, root, out, ends)
    if not may_go_on or overall(checks.values()) != "pass":
        return False

    for rehearsal in rehearsals.before(selected):
        deadline = os.environ.get("GRAPHGATE_DEADLINE") or jobs.time_until(ends)
        rehearsal.run(root, out, against, deadline)
        if rehearsal.read(out).objection:
            return False
    return True


def _check_suites(selected: list[Job], root: Path, against: str | None) -> dict[str, Check]:
    """Run `graphgate check` on each suite of the jobs, and return an error for each it refuses.

    This is the suite as the GPUs get it, so what is wrong here would lose their run for certain.
    """
    options = []
    if against:
        options = ["--against", against]
    errors = {}
    for suite in dict.fromkeys(job.suite for job in selected if job.suite):
        words = [sys.executable, "-P", "-m", "graphgate", "check", *options, "--", suite]
        done = subprocess.run(
            words, cwd=root, capture_output=True, text=True, preexec_fn=end_with_parent
        )
        if done.returncode:
            errors[f"graphgate check {suite}"] = Check(verdict="error", reason=done.stderr[:2000])
    return errors


def _run_paired_tests(selected: list[Job], root: Path) -> dict[str, Check]:
    """Run the CPU tests that the variants name, and return their verdicts by the file's name."""
    checks = {}
    for path in _paired(selected, root):
        outcome = asyncio.run(regressions.run_file(path, {}, root))
        judged = regressions.judge_run(path.name, outcome)  # one that can't run only warns
        reason = phrases.in_full("Each variant that names it", judged)
        checks[path.name] = Check.of(judged, reason=reason)
    return checks


def _paired(selected: list[Job], root: Path) -> list[Path]:
    """List the CPU tests that the variants name, shipped ones too, unless they are jobs already."""
    paths = []
    for job in selected:
        if job.suite:
            test = registered_files.read(root / job.file)
            paths += test.classes[job.class_name].paired_regressions()
    early_files = {(root / job.file).resolve() for job in selected if job.is_early}
    return [path for path in dict.fromkeys(paths) if path not in early_files]


def _run_early_jobs(selected: list[Job], root: Path, out: Path, ends: float) -> bool:
    """Run each job that needs no runner of its own, and return whether the others may start."""
    if rehearsals.before(selected):
        ends = (time.time() + ends) / 2  # the other half is kept for them
    may_go_on = True
    for index, job in enumerate(selected):
        if not job.is_early:
            continue
        in_time = job.model_copy(update={"deadline": jobs.time_until(ends)})
        code = jobs.run_job(in_time, root, jobs.job_folder(out, index))
        if job.is_for_the_change:
            # Only a fail counts, as what no twin can test is just what the GPUs are for.
            if code == EXIT_CODES["fail"]:
                may_go_on = False
        elif code != 0:
            may_go_on = False
    return may_go_on
