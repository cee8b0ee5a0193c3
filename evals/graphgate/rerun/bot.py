"""The steps of the `/rerun-test` workflow: `python3 -m graphgate.rerun.bot STEP`.

The comment and all file names stay in JSON files under `bot/`. Only numbers, hashes and
runner labels from the trusted table become outputs, so nothing else can reach an expression.

    authorize   trusted   may this commenter run tests? Pins the head commit
    select      trusted   reads the pull request's files as data, and lists the jobs
    announce    trusted   says so in the command's reply
    preflight   PR code   the first stage: all that runs on a CPU before any GPU is taken
    job         PR code   the job that JOB_INDEX names
    report      trusted   merges the run folders, as data, and posts the verdict
"""

import contextlib
import json
import os
import re
import time
from pathlib import Path
from typing import Any, NoReturn

from graphgate.errors import GraphgateError, InputError
from graphgate.preflight.registered_files import CPU_RUNNER
from graphgate.preflight.runners import SETUP_MINUTES, RunnerSpec, read_runners
from graphgate.rerun import (
    changes,
    command,
    first_stage,
    github,
    jobs,
    replies,
    select,
    specs,
    workflow_step,
)
from graphgate.rerun.order import DEFAULT_CPU, Order
from graphgate.store.result import EXIT_CODES

_SHARDS = Path("shards")
_CHECKOUT = Path("pr")
_MERGE_BASE = Path("merge-base")
_PERMISSIONS = Path(".github/CI_PERMISSIONS.json")  # SGLang's own list of trusted contributors
_AFTER_DEADLINE_SECONDS = 240  # of a job's limit: to stop the server, and to upload


def _project() -> Path:
    """Return the folder that holds registered/ and ci/."""
    return Path(os.environ.get("PROJECT_DIR", "."))


def _output(**values: object) -> None:
    """Set outputs of this step of the workflow. Anything but a string is written as JSON."""
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as file:
        for name, value in values.items():
            if not isinstance(value, str):
                value = json.dumps(value)
            file.write(f"{name}={value}\n")


def _commit_id(value: str) -> str:
    """Return the value if it is a commit's hash, and so is safe as an output, or else raise."""
    if not re.fullmatch(r"[0-9a-f]{40,64}", value):
        raise GraphgateError("GitHub gave something that is no commit id")
    return value


def _is_listed(login: str) -> bool:
    """Say whether SGLang's list trusts this contributor.

    As for SGLang's bot, those are trusted who have no waiting time between re-runs.
    """
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        return bool(json.loads(_PERMISSIONS.read_bytes())[login]["cooldown_interval_minutes"] == 0)
    return False


def authorize() -> int:
    """Save the comment as an order, with the commits to test or the reason to refuse it."""
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    comment = event["comment"]
    number = event["issue"]["number"]
    repository = github.repository()
    line = command.first_line(comment["body"])
    login = comment["user"]["login"]
    order = Order(number=number, comment_id=comment.get("id"), line=line)
    if not (_is_listed(login) or repository.can_write(login)):
        order.refusal = "Running tests takes write access to this repository. Ask a maintainer."
        order.save()
        return 0

    pull = repository.pull(number)
    order.commit = _commit_id(pull["head"]["sha"])
    if _was_pushed_to(pull, comment["created_at"]):
        order.refusal = "the fork was pushed to after the comment; look at it, and comment again"
    words = set(command.words_of(line))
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
    """Say whether the pull request comes from a fork that was pushed to after this time.

    What a stranger pushed after the comment is not what the commenter vouched for.
    """
    source = pull["head"].get("repo") or {}
    is_fork = source.get("full_name") != os.environ["GITHUB_REPOSITORY"]
    pushed_at = source.get("pushed_at") or ""
    return is_fork and pushed_at > since


def select_jobs() -> int:
    """Add the selected jobs to the order, and output the matrix of those that need a runner."""
    order = Order.load()
    runners = read_runners(_project())  # ours, so that a pull request can't pick a runner
    is_ours = _fill_in_jobs(order, runners)
    if order.refusal:
        order.jobs = []
    matrix = []
    for index, job in enumerate(order.jobs):
        if not job.is_early:
            matrix.append(
                {"index": index, "runner": job.runner, "gpus": job.gpus, "limit": job.limit_minutes}
            )
    cpu = runners.get(CPU_RUNNER, DEFAULT_CPU)
    order.first_stage_minutes = cpu.limit_minutes
    order.save()
    _output(answer=is_ours, selected=bool(order.jobs), matrix=matrix)
    _output(cpu_runner=cpu.label, cpu_limit=cpu.limit_minutes)
    return 0


def _fill_in_jobs(order: Order, runners: dict[str, RunnerSpec]) -> bool:
    """Put the jobs in the order, or else a refusal. Return whether this bot is to answer it."""
    top = (_CHECKOUT if order.commit else Path()).resolve()
    root = (top / _project()).resolve()
    # In SGLang's repository, its own bot answers the same command for its own tests.
    is_shared = Path("python/sglang").is_dir()
    changed = [top / name for name in order.changed]
    base = os.path.relpath(_MERGE_BASE, _project())
    is_ours = not is_shared
    try:
        asked = command.parse(order.line)
        if is_shared:
            asked = specs.own_part(asked, root)
        has_other_changes = any(not name.startswith(specs.SGLANGS_OWN) for name in order.changed)
        if asked.specs or asked.groups or has_other_changes:
            is_ours = True
        with contextlib.chdir(root if root.is_dir() else top):  # its suites are found by name
            order.jobs = select.select(asked, root, changed, runners, base)
        if order.jobs:
            is_ours = True
        order.nothing = changes.nothing_selected(changed)
        order.left_out = changes.left_out(changed, order.jobs)
    except InputError as error:
        if not order.refusal:
            order.refusal = str(error).replace(f"{root}/", "")
    return is_ours


def announce() -> int:
    """Post the first reply, and output the order's hash, by which `report` verifies it."""
    replies.announce(Order.load())
    _output(digest=Order.digest())
    return 0


def _end_of_work(limit_minutes: int) -> float:
    """Return the moment by which this job's runs must end, to leave time for the upload."""
    started = os.environ.get("JOB_STARTED")
    if started:
        return int(started) + 60 * limit_minutes - _AFTER_DEADLINE_SECONDS
    return time.time() + 60 * (limit_minutes - SETUP_MINUTES)


def _other_build(order: Order) -> str | None:
    """Return the folder of the build that each variant is compared with, if the command asks."""
    if order.against_base:
        return str(_MERGE_BASE.absolute())
    return None


def preflight() -> int:
    """Run the first stage. Return 1 if the matrix should not start."""
    order = Order.load()
    ends = _end_of_work(order.first_stage_minutes)
    root = _project().absolute()
    return int(not first_stage.run(order.jobs, root, _SHARDS, _other_build(order), ends))


def job() -> int:
    """Run one job of the matrix."""
    order = Order.load()
    index = int(os.environ["JOB_INDEX"])
    this_job = order.jobs[index]
    this_job.deadline = jobs.time_until(_end_of_work(this_job.limit_minutes))
    folder = jobs.job_folder(_SHARDS, index)
    code = jobs.run_job(this_job, _project(), folder, _other_build(order))
    if (folder / jobs.ONLY_VERDICTS).exists() and jobs.is_only_untested(folder):
        return 0  # another job may have run the rest, and if not, the report is neutral
    return code


def report() -> int:
    """Gather what the jobs left, post the verdict, and return its exit code."""
    # Any job can replace an artifact, and the order says where the write token posts.
    if Order.digest() != os.environ["REQUEST_DIGEST"]:
        raise GraphgateError("the request was changed after the jobs were selected")
    order = Order.load()
    outcome = jobs.gather(order.jobs, _SHARDS, order.commit)
    replies.report(order, outcome)
    if outcome.standing == "untested":
        return 0
    return EXIT_CODES[outcome.verdict]


def main() -> NoReturn:
    steps = {
        "authorize": authorize,
        "select": select_jobs,
        "announce": announce,
        "preflight": preflight,
        "job": job,
        "report": report,
    }
    workflow_step.run(steps, __doc__)


if __name__ == "__main__":
    main()
