"""The steps of the `/rerun-test` workflow: `python ci/bot.py STEP`.

The comment and all file names stay in JSON files under `bot/`. Only numbers, hashes and
runner labels from the trusted table become outputs, so nothing else can reach an expression.

    authorize   trusted   may this commenter run tests? Pins the head commit
    select      trusted   reads the pull request's files as data, and lists the jobs
    announce    trusted   says so in the pull request's one comment
    preflight   PR code   `graphgate check` and the CPU regressions
    job         PR code   the job that JOB_INDEX names
    report      trusted   merges the run folders, as data, and posts the table
"""

import asyncio
import contextlib
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from github_api import MOST_FILES, Repository
from graphgate import files
from graphgate.errors import GraphgateError, InputError
from graphgate.preflight import registered_files
from graphgate.reports import markdown, sentences, terminal
from graphgate.rerun import changes, command, jobs, select
from graphgate.rerun.select import Job
from graphgate.steps import regressions
from graphgate.steps.regressions.running import run_file
from graphgate.store.result import EXIT_CODES, Check, gravest

REQUEST = Path("bot/request.json")
SHARDS = Path("shards")
PREFLIGHT = SHARDS / "preflight.json"
_CHECKS = TypeAdapter(dict[str, Check])
CHECKOUT = Path("pr")
PROJECT = os.environ.get("PROJECT_DIR", ".")  # the folder that holds registered/ and ci/


class Request(BaseModel):
    number: int
    commit: str
    line: str
    changed: list[str] = []
    jobs: list[Job] = []
    early: list[int] = []  # the jobs that preflight runs
    suites: list[str] = []  # those that preflight checks
    paired: list[Job] = []  # regressions that were not asked for, but that the variants name
    refusal: str | None = None

    def save(self) -> None:
        files.write_atomic(REQUEST, self.model_dump_json())


def _request() -> Request:
    return Request.model_validate_json(REQUEST.read_bytes())


def _digest() -> str:
    return hashlib.sha256(REQUEST.read_bytes()).hexdigest()


def _repository() -> Repository:
    return Repository(
        *(os.environ[f"GITHUB_{name}"] for name in ("API_URL", "REPOSITORY", "TOKEN"))
    )


def _output(**values: str) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as file:
        file.writelines(f"{name}={value}\n" for name, value in values.items())


def authorize() -> int:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    comment, number, repository = event["comment"], event["issue"]["number"], _repository()
    if not repository.can_write(comment["user"]["login"]):
        print("The commenter has no write access, so nothing runs.")
        return 0
    pull = repository.pull(number)
    if not re.fullmatch(r"[0-9a-f]{40,64}", commit := pull["head"]["sha"]):
        raise GraphgateError("the pull request's head is no commit id")
    request = Request(number=number, commit=commit, line=command.first_line(comment["body"]))
    # What was pushed after the comment is not what the commenter vouched for.
    pushed = (pull["head"].get("repo") or {}).get("pushed_at") or ""
    is_fork = (pull["head"].get("repo") or {}).get("full_name") != os.environ["GITHUB_REPOSITORY"]
    if is_fork and pushed > comment["created_at"]:
        request.refusal = "the fork was pushed to after the comment; look at it, and comment again"
    elif {"--changed", "-c"} & {*request.line.split()}:
        request.changed = repository.changed_files(number)
        if pull["changed_files"] > MOST_FILES:
            request.refusal = (
                f"GitHub lists only {MOST_FILES} changed files; name the tests instead"
            )
    request.save()
    _output(commit=commit)
    return 0


def select_jobs() -> int:
    request, root = _request(), (CHECKOUT / PROJECT).resolve()
    runners = select.read_runners(Path(PROJECT))  # ours, so that a pull request can't pick a runner
    changed, back = [CHECKOUT.resolve() / name for name in request.changed], Path.cwd()
    os.chdir(root)  # suites are found by name in the pull request's project
    try:
        if not request.refusal:
            request.jobs = select.select(command.parse(request.line), root, changed, runners)
            _add_preflight(request, root, runners)
    except InputError as error:
        request.jobs, request.refusal = [], str(error).replace(f"{root}/", "")
    finally:
        os.chdir(back)
    request.save()
    matrix = [
        {"index": index, "runner": job.runner, "gpus": job.gpus, "limit": job.limit_minutes}
        for index, job in enumerate(request.jobs)
        if index not in request.early
    ]
    _output(selected=json.dumps(bool(request.jobs)), matrix=json.dumps(matrix))
    return 0


def _add_preflight(request: Request, root: Path, runners: dict[str, select.Runner]) -> None:
    """The suites to check and the CPU regressions to run, before any GPU is taken."""
    paired: list[Path] = []
    for job in (job for job in request.jobs if job.suite):
        test = registered_files.read(root / job.file)
        case = test.classes[job.tests[0].partition(".")[0]]
        paired += changes.paired_regressions(case, test)
    request.suites = list(dict.fromkeys(job.suite for job in request.jobs if job.suite))
    taken = {job.file for job in request.jobs}
    names = {str(path.relative_to(root)) for path in paired if path.is_relative_to(root)} - taken
    request.paired = select.select(command.Command(specs=tuple(sorted(names))), root, [], runners)
    request.early = [i for i, job in enumerate(request.jobs) if not (job.variant or job.gpus)]


def _post(request: Request, lines: list[str]) -> None:
    run = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format(
        **os.environ
    )
    about = [
        markdown.code(request.line),
        "",
        f"on {request.commit} ([logs and reports]({run}))",
        "",
    ]
    _repository().keep_comment(
        request.number,
        int(os.environ["GITHUB_RUN_ID"]),
        "\n".join([lines[0], "", *about, *lines[1:]]),
    )


def announce() -> int:
    request = _request()
    if request.refusal:
        _post(request, ["# ⚠️ Nothing was run", *map(markdown.code, request.refusal.splitlines())])
    elif not request.jobs:
        _post(request, ["# Nothing to run", "No registered test depends on the changed files."])
    else:
        rows = ([job.name, job.runner, f"{job.est_time / 60:.0f} min"] for job in request.jobs)
        _post(request, ["# ⏳ Running", *markdown.table(["job", "runner", "estimate"], rows)])
    _output(digest=_digest())
    return 0


def preflight() -> int:
    request, root = _request(), Path(PROJECT)
    found: dict[str, Check] = {}
    for suite in request.suites:
        words = [sys.executable, "-m", "graphgate", "check", "--", suite]
        done = subprocess.run(words, cwd=root, capture_output=True, text=True)
        if done.returncode:
            found[f"graphgate check {suite}"] = Check(verdict="error", reason=done.stderr[:2000])
    for job in request.paired:
        run = asyncio.run(run_file((root / job.file).absolute(), {}, root))
        check = regressions.judge_run(job.name, run)  # one that can't run only warns, as in a run
        check.reason = sentences.in_full("Each variant that names it", check.findings[0])
        found[job.name] = check
    codes = [jobs.run_job(request.jobs[i], root, jobs.job_folder(SHARDS, i)) for i in request.early]
    files.write_atomic(PREFLIGHT, _CHECKS.dump_json(found))
    for name, found_there in found.items():
        terminal.line(f"{name}: {found_there.verdict}: {found_there.reason}")
    return int(any(codes) or gravest(found.values()) in ("fail", "error"))


def job() -> int:
    index = int(os.environ["JOB_INDEX"])
    return jobs.run_job(_request().jobs[index], Path(PROJECT), jobs.job_folder(SHARDS, index))


def report() -> int:
    # Any job can replace an artifact, and the request says where the write token posts.
    if _digest() != os.environ["REQUEST_DIGEST"]:
        raise GraphgateError("the request was changed after the jobs were selected")
    request = _request()
    outcome = jobs.gather(request.jobs, SHARDS, request.commit)
    with contextlib.suppress(OSError, ValidationError):  # without it, no job ran, and they say so
        outcome.jobs = _CHECKS.validate_json(PREFLIGHT.read_bytes()) | outcome.jobs
    lines = [f"# {markdown.MARKS[outcome.verdict]} {outcome.verdict}"]
    rows = ([name, check.verdict, check.reason] for name, check in outcome.jobs.items())
    lines += markdown.table(["job", "verdict", ""], rows)
    if outcome.verdict != "pass" and outcome.jobs:
        again = shlex.join(["graphgate", "rerun-test", "--run", request.line])
        lines += ["To repeat these locally:", "", markdown.code(again), ""]
    _post(request, lines + [markdown.summary(result) for result in outcome.results])
    return EXIT_CODES[outcome.verdict]


if __name__ == "__main__":
    steps = {"select": select_jobs} | {
        step.__name__: step for step in (authorize, announce, preflight, job, report)
    }
    try:
        sys.exit(steps[sys.argv[1]]())
    except GraphgateError as failure:
        sys.exit(terminal.printable(f"error: {failure}"))
