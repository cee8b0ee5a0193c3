"""The steps of the nightly workflow: `python3 -m graphgate.cli.nightly STEP`.

seed       prints the seed of SUITE's generated requests
keep       adds the night's runs/ to the branch `history`, and writes its page, in kept/
announce   opens, updates or closes the one issue
"""

import os
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from graphgate.common import files, secrets
from graphgate.common.children import end_with_parent
from graphgate.errors import GraphgateError, InputError
from graphgate.reports import markdown, wording, write_reports
from graphgate.rerun import github, workflow_step
from graphgate.store import jsonfiles
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result
from graphgate.tools.history import history, showing
from graphgate.tools.history.tonight import Trouble

_RUNS = Path("runs")  # tonight's: a folder and a log for each suite
_KEPT = Path("kept")  # a checkout of the branch, with a folder for each suite and night
_BRANCH = "history"
_AUTHOR = (
    "user.name=github-actions[bot]",
    "user.email=github-actions[bot]@users.noreply.github.com",
)
_SEED = "seed"
_LOST = "A job of the nightly failed, and left no result. Its log on GitHub has the cause."


def seed() -> None:
    """Print the date, or the seed of an earlier night that has failed and not passed since."""
    kept = github.repository().file(f"{os.environ['SUITE']}/{_SEED}", _BRANCH)
    print(int(kept or f"{datetime.now(UTC):%Y%m%d}"))


def keep() -> None:
    """Push tonight's results to the branch, and write the page of all nights."""
    remote = _repository_url()
    _KEPT.mkdir()
    _git("init", "-q", "-b", _BRANCH)
    if _git("ls-remote", remote, f"refs/heads/{_BRANCH}"):
        _git("pull", "-q", "--depth=1", remote, _BRANCH)
    for log in sorted(_RUNS.glob("*.log")):  # each job leaves one, however it ends
        night = _KEPT / log.stem / os.environ["GITHUB_RUN_ID"]
        result = _result(log)
        result.url = _run_url()
        shutil.rmtree(night, ignore_errors=True)  # of an earlier attempt
        files.write_atomic(night / "result.json", result.model_dump_json(indent=1) + "\n")
        if result.verdict != "pass":  # a report has megabytes of images, so not all are kept
            files.copy_plain(_RUNS / log.stem / "report.html", night / "report.html")
        _keep_seed(result, night.with_name(_SEED))
    _git("add", "-A")
    _git("commit", "-q", "--allow-empty", "-m", f"Keep the results of {_run_url()}")
    _git("push", "-q", remote, _BRANCH)
    files.write_atomic(_KEPT / "index.html", showing.page(history([_KEPT]), _KEPT))


def _keep_seed(result: Result, file: Path) -> None:
    """Keep the seed of a night that failed, until a night passes."""
    if result.verdict == "pass":
        file.unlink(missing_ok=True)
    elif result.verdict == "fail":
        for override in result.invocation.overrides:
            key, _, value = override.partition("=")
            if key == "traffic.seed":
                file.write_text(value)


def _result(log: Path) -> Result:
    """Return the result of the job that wrote this log, or an error if its run never began."""
    folder = RunFolder(log.with_suffix(""))
    stored = folder.path / "result.json"
    try:
        if stored.exists():
            return jsonfiles.read(Result, stored, "a run's result")
        return write_reports(folder)  # it was killed
    except InputError:
        cause = secrets.hide(" ".join(wording.log_tail(log)[-3:])) or "its log is empty"
        return Result(
            verdict="error",
            reason=f"The run did not start: {cause}",
            suite=log.stem,
            started=datetime.now(UTC),
            model="",
            baseline="",
            versions={},
            variants={},
        )


def announce() -> None:
    """Open or update the issue. Only a night on which every job passed closes it."""
    repository = github.repository()
    link = f"[The latest run]({_run_url()})"
    if os.environ["RUN_RESULT"] == "success":
        repository.close_nightly_issue(f"{link} passed.")
        return
    suites_tonight = {log.stem for log in _RUNS.glob("*.log")}
    suites_ever = {result.parts[1] for result in _KEPT.glob("*/*/result.json")}
    troubles = []
    if suites_ever:
        for trouble in history([_KEPT]).troubles:
            if trouble.suite in suites_tonight or trouble.fails:
                troubles.append(trouble)

    lines = [f"{link} has the reports, among its artifacts.", ""]
    silent = sorted(suites_ever - suites_tonight)
    if silent:
        lines += [markdown.text(f"These left no result tonight: {', '.join(silent)}."), ""]
    for trouble in troubles:
        lines += _paragraphs_about(trouble)
    if troubles:
        title = showing.in_brief(troubles)
    else:
        title = "a job left no result"
        lines.append(_LOST)
    repository.open_nightly_issue(f"graphgate nightly: {title}", "\n".join(lines))


def _paragraphs_about(trouble: Trouble) -> list[str]:
    headline, *details = showing.about(trouble)
    lines = [f"**{markdown.text(headline)}**", ""]
    for detail in details:
        lines += [markdown.text(detail), ""]
    if trouble.bisect:
        lines += ["To find the bad commit:", "", markdown.code(trouble.bisect), ""]
    return lines


def _repository_url() -> str:
    return f"{os.environ['GITHUB_SERVER_URL']}/{os.environ['GITHUB_REPOSITORY']}"


def _run_url() -> str:
    return f"{_repository_url()}/actions/runs/{os.environ['GITHUB_RUN_ID']}"


def _git(*words: str) -> str:
    """Run git in the branch's checkout, as GitHub's bot, and return its output."""
    command = ["git", "-C", str(_KEPT)]
    for setting in (*_AUTHOR, "credential.helper=!gh auth git-credential"):
        command += ["-c", setting]
    command += words
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=end_with_parent)
    if done.returncode:
        raise GraphgateError(f"git {words[0]} failed: {done.stderr.strip()}")
    return done.stdout


def main() -> NoReturn:
    steps = {step.__name__: step for step in (seed, keep, announce)}
    secrets.learn_environment()
    workflow_step.run(steps, __doc__)


if __name__ == "__main__":
    main()
