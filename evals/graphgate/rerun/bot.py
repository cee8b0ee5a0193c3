"""The steps of the `/rerun-test` workflow: `python3 -m graphgate.rerun.bot STEP`.

The comment and all file names stay in JSON files under `bot/`. Only numbers, hashes and
runner labels from the trusted table become outputs, so nothing else can reach an expression.

    authorize   trusted   may this commenter run tests? Pins the head commit
    select      trusted   reads the pull request's files as data, and lists the jobs
    announce    trusted   says so in the command's reply
    preflight   PR code   `graphgate check`, the CPU regressions, and the twins for the change
    job         PR code   the job that JOB_INDEX names
    report      trusted   merges the run folders, as data, and posts the verdict
"""

import asyncio
import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

from pydantic import TypeAdapter, ValidationError

from graphgate.common import files
from graphgate.common.children import end_with_parent
from graphgate.errors import GraphgateError, InputError
from graphgate.launch import regressions
from graphgate.preflight import registered_files
from graphgate.preflight.runners import read_runners
from graphgate.reports import phrases, terminal
from graphgate.rerun import changes, command, github, jobs, replies, select, workflow_step
from graphgate.rerun.order import Order
from graphgate.store.result import EXIT_CODES, Check, overall

_SHARDS = Path("shards")
_PREFLIGHT = _SHARDS / "preflight.json"
_CHECKS = TypeAdapter(dict[str, Check])
_CHECKOUT, _MERGE_BASE = Path("pr"), Path("merge-base")
_PERMISSIONS = Path(".github/CI_PERMISSIONS.json")  # SGLang's own list of trusted contributors
_AFTER_DEADLINE_SECONDS = 240  # of a job's limit: to stop the server, and to upload


def _project() -> Path:
    """The folder that holds registered/ and ci/."""
    return Path(os.environ.get("PROJECT_DIR", "."))


def _output(**values: object) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as file:
        for name, value in values.items():
            file.write(f"{name}={value if isinstance(value, str) else json.dumps(value)}\n")


def _commit_id(value: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{40,64}", value):
        raise GraphgateError("GitHub gave something that is no commit id")
    return value


def _is_listed(login: str) -> bool:
    """As for SGLang's bot: those with no waiting time between re-runs."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        return bool(json.loads(_PERMISSIONS.read_bytes())[login]["cooldown_interval_minutes"] == 0)
    return False


def authorize() -> int:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    comment, number, repository = event["comment"], event["issue"]["number"], github.repository()
    line, login = command.first_line(comment["body"]), comment["user"]["login"]
    order = Order(number=number, comment_id=comment.get("id"), line=line)
    if not (_is_listed(login) or repository.can_write(login)):
        order.refusal = "Running tests takes write access to this repository. Ask a maintainer."
        order.save()
        return 0
    pull = repository.pull(number)
    order.commit, words = _commit_id(pull["head"]["sha"]), set(line.split())
    if _was_pushed_to(pull, comment["created_at"]):
        order.refusal = "the fork was pushed to after the comment; look at it, and comment again"
    if words.intersection(command.CHANGED):
        order.changed = repository.changed_files(number)
        if pull["changed_files"] > github.MOST_FILES:
            order.refusal = f"GitHub lists only {github.MOST_FILES} changed files; name the tests"
    order.against_base = command.AGAINST in words
    if order.against_base or changes.of_the_engine(map(Path, order.changed)):
        base = _commit_id(pull["base"]["sha"])
        order.base = _commit_id(repository.merge_base(base, order.commit))
    order.save()
    _output(commit=order.commit, base=order.base or "")
    return 0


def _was_pushed_to(pull: dict[str, Any], since: str) -> bool:
    """What a stranger pushed after the comment is not what the commenter vouched for."""
    source = pull["head"].get("repo") or {}
    is_fork = source.get("full_name") != os.environ["GITHUB_REPOSITORY"]
    return is_fork and (source.get("pushed_at") or "") > since


def select_jobs() -> int:
    order = Order.load()
    top = (_CHECKOUT if order.commit else Path()).resolve()
    root = (top / _project()).resolve()
    # In SGLang's repository, its own bot answers the same command for its own tests.
    is_shared = Path("python/sglang").is_dir()
    runners = read_runners(_project())  # ours, so that a pull request can't pick a runner
    changed = [top / name for name in order.changed]
    is_ours, base = not is_shared, os.path.relpath(_MERGE_BASE, _project())
    try:
        asked = command.parse(order.line)
        asked = select.own_part(asked, root) if is_shared else asked
        is_ours |= bool(asked.specs or asked.groups)
        with contextlib.chdir(root if root.is_dir() else top):  # its suites are found by name
            chosen = select.select(asked, root, changed, runners, base)
        is_ours |= bool(chosen)
        order.jobs, order.nothing = chosen, changes.nothing_selected(changed)
    except InputError as error:
        order.refusal = order.refusal or str(error).replace(f"{root}/", "")
    order.jobs = [] if order.refusal else order.jobs
    order.early = [i for i, job in enumerate(order.jobs) if not (job.variant or job.gpus)]
    order.save()
    matrix = [
        {"index": index, "runner": job.runner, "gpus": job.gpus, "limit": job.limit_minutes}
        for index, job in enumerate(order.jobs)
        if index not in order.early
    ]
    _output(answer=is_ours, selected=bool(order.jobs), matrix=matrix)
    return 0


def announce() -> int:
    replies.announce(Order.load())
    _output(digest=Order.digest())
    return 0


def preflight() -> int:
    order, root = Order.load(), _project().absolute()
    found: dict[str, Check] = {}
    against = ["--against", str(_MERGE_BASE.absolute())] if order.against_base else []
    for suite in dict.fromkeys(job.suite for job in order.jobs if job.suite):
        words = [sys.executable, "-m", "graphgate", "check", *against, "--", suite]
        done = subprocess.run(
            words, cwd=root, capture_output=True, text=True, preexec_fn=end_with_parent
        )
        if done.returncode:
            found[f"graphgate check {suite}"] = Check(verdict="error", reason=done.stderr[:2000])
    for path in _paired(order, root) if not found else ():
        run = asyncio.run(regressions.run_file(path, {}, root))
        judged = regressions.judge_run(path.name, run)  # one that can't run only warns, as in a run
        reason = phrases.in_full("Each variant that names it", judged)
        found[path.name] = Check.of(judged, reason=reason)
    codes = []
    for index in order.early:
        code = jobs.run_job(order.jobs[index], root, jobs.job_folder(_SHARDS, index))
        # What no twin can test is just what the GPUs are for.
        codes.append(code == EXIT_CODES["fail"] if order.jobs[index].is_for_the_change else code)
    files.write_atomic(_PREFLIGHT, _CHECKS.dump_json(found))
    for name, found_there in found.items():
        terminal.line(f"{name}: {found_there.verdict}: {found_there.reason}")
    return int(any(codes) or overall(found.values()) != "pass")


def _paired(order: Order, root: Path) -> list[Path]:
    """The CPU tests that the variants name, shipped ones too, unless they are jobs themselves."""
    paths = []
    for job in (job for job in order.jobs if job.suite):
        test = registered_files.read(root / job.file)
        paths += test.classes[job.class_name].paired_regressions()
    taken = {(root / order.jobs[index].file).resolve() for index in order.early}
    return [path for path in dict.fromkeys(paths) if path not in taken]


def job() -> int:
    order, index = Order.load(), int(os.environ["JOB_INDEX"])
    own = order.jobs[index]
    if started := os.environ.get("JOB_STARTED"):
        ends = int(started) + 60 * own.limit_minutes - _AFTER_DEADLINE_SECONDS
        own.deadline = f"{max(1, ends - time.time()):.0f}s"
    against = str(_MERGE_BASE.absolute()) if order.against_base else None
    folder = jobs.job_folder(_SHARDS, index)
    code = jobs.run_job(own, _project(), folder, against)
    if (folder / jobs.ONLY_VERDICTS).exists() and jobs.is_only_untested(folder):
        return 0  # another job may have run the rest, and if not, the report is neutral
    return code


def report() -> int:
    # Any job can replace an artifact, and the order says where the write token posts.
    if Order.digest() != os.environ["REQUEST_DIGEST"]:
        raise GraphgateError("the request was changed after the jobs were selected")
    order = Order.load()
    outcome = jobs.gather(order.jobs, _SHARDS, order.commit)
    with contextlib.suppress(OSError, ValidationError):  # without it, no job ran, and they say so
        outcome.jobs = _CHECKS.validate_json(_PREFLIGHT.read_bytes()) | outcome.jobs
    replies.report(order, outcome)
    return 0 if outcome.standing == "untested" else EXIT_CODES[outcome.verdict]


def main() -> NoReturn:
    steps = {step.__name__: step for step in (authorize, announce, preflight, job, report)}
    steps["select"] = select_jobs
    workflow_step.run(steps, __doc__)


if __name__ == "__main__":
    main()
