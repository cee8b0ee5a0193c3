"""On a pull request, a change that was only partly tested is neither red nor a pass."""

import functools
import json
import shutil
import subprocess

import pytest
import yaml

from actions import WorkflowRun
from checkout import Checkout, suite
from github_stand_in import GitHub
from graphgate.preflight.runners import read_runners
from graphgate.rerun import bot, jobs, select
from graphgate.rerun.order import Order
from graphgate.starters import ci
from graphgate.store.folder import RunFolder
from support import ROOT

pytestmark = pytest.mark.slow

PACKAGE = """\
import sys

__version__ = "0.5.23"


def script():
    drift = 0
    if "--cuda-graph-backend-prefill" in sys.argv:
        drift {}= 0
    return {{"image_drift": drift}}


BUILT_IN = script()
"""
OTHER_TEST = """\
import unittest
from graphgate.registry import register_cpu_ci
register_cpu_ci(est_time=1, suite="s")
if __name__ == "__main__":
    unittest.main()
"""
UNTESTED = "py:9"  # the line that only `graph` runs
VARIANTS = {"base": {}, "graph": {"args": {"cuda-graph-backend-prefill": "breakable"}}}
TWINS = select.job_for_the_change(read_runners(ROOT)["cpu"], "main")
ON_GPUS = TWINS.model_copy(
    update={"file": "t.py", "tests": ["T"], "suite": "big", "variant": "graph", "gpus": True}
)


@pytest.fixture
def github(project):
    with GitHub() as server:
        project.monkeypatch.setenv("GITHUB_API_URL", server.url)
        project.monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.example")
        project.monkeypatch.setenv("GITHUB_REPOSITORY", "org/repo")
        project.monkeypatch.setenv("GITHUB_RUN_ID", "5")
        project.monkeypatch.setenv("GITHUB_TOKEN", "the-token")
        yield server


@pytest.fixture
def checkout(project, github):
    """Make a pull request's checkout, whose change only a variant with a graph would run."""
    made = Checkout(project)
    made.write(".gitignore", "shards\nbot\n")
    made.write("python/sglang/__init__.py", PACKAGE.format("+"))
    made.commit("The base")
    made.git("checkout", "-q", "-b", "change")
    made.write("python/sglang/__init__.py", PACKAGE.format("-"))
    github.head["sha"] = made.commit("The change")
    suite(project, VARIANTS, probes=["text"])
    project.monkeypatch.chdir(made.path)
    project.monkeypatch.setenv("GITHUB_OUTPUT", str(project.path / "output"))
    return made


def run_the_twins(project, out):
    """Leave what a run with no suite does, but from the scripted server."""
    project.run(against="main", variants=["base"], out=out)
    folder = RunFolder(out)
    folder.save_manifest(folder.manifest().model_copy(update={"only_the_change": True}))


def announce(project, github, selected, *, against_base=False):
    line = "/rerun-test --changed"
    about = {"commit": github.head["sha"], "against_base": against_base}
    Order(number=7, line=line, jobs=selected, **about).save()
    bot.announce()
    project.monkeypatch.setenv("REQUEST_DIGEST", Order.digest())


def test_untested_lines_are_neutral_and_an_error_is_not(project, github, checkout):
    announce(project, github, [TWINS])
    assert github.shown() == {"check": "in_progress"}
    run_the_twins(project, checkout.path / "shards/job-0/change")
    assert bot.report() == 0
    assert github.shown() == {"check": "neutral"}
    assert len(github.check_runs) == 1
    assert UNTESTED in github.check_runs[0]["output"]["summary"]
    reply = github.comments[0]["body"]
    assert "not all of the change was tested" in reply
    assert UNTESTED in reply.partition("<details>")[0]

    shutil.rmtree("shards/merged-1")
    announce(project, github, [TWINS, ON_GPUS])  # whose shard is lost
    assert bot.report() == 3
    assert github.shown() == {"check": "failure", "status": "error"}
    assert "it did not run" in github.comments[0]["body"].partition("<details>")[0]
    assert UNTESTED in github.comments[0]["body"]
    assert jobs.gather([TWINS], checkout.path / "shards", "b" * 40).standing == "error"


@pytest.mark.parametrize(
    ("against", "shown", "says"),
    [
        ("main", {"check": "success", "status": "success"}, "1 of 1 changed lines ran"),
        (None, {"check": "neutral"}, "    /rerun-test --changed --against-base"),
    ],
)
def test_a_gpu_job_makes_it_a_pass_only_if_it_is_seen_to_run_the_rest(
    project, github, checkout, against, shown, says
):
    announce(project, github, [TWINS, ON_GPUS], against_base=bool(against))
    run_the_twins(project, checkout.path / "shards/job-0/change")
    project.run(against=against, engine=".", out=checkout.path / "shards/job-1/T")
    (checkout.path / "shards/job-1" / jobs.ONLY_VERDICTS).touch()
    assert bot.report() == 0
    assert github.shown() == shown
    assert says in github.comments[0]["body"]


def test_a_re_run_lifts_its_own_error_and_not_the_fail_of_another_command(
    project, github, checkout
):
    announce(project, github, [TWINS])
    assert bot.report() == 3
    run_the_twins(project, checkout.path / "shards/job-0/change")
    bot.report()
    assert github.shown() == {"check": "neutral", "status": "success"}
    assert github.statuses[-1]["description"].startswith("Not a pass")

    other = {"context": "graphgate: other", "state": "failure", "commit": github.head["sha"]}
    github.statuses.append(other)
    shutil.rmtree("shards/merged-1")
    bot.report()
    assert github.shown() == {"check": "neutral", "status": "failure"}


def test_a_token_that_may_not_set_checks_still_gets_its_reply(project, github, checkout, capsys):
    github.may_write_checks = False
    announce(project, github, [TWINS])
    assert "⏳" in github.comments[0]["body"]
    assert "`checks: write`" in capsys.readouterr().out


def written_workflows(project):
    """Give the two workflows that `init --ci` writes for every pull request."""
    contents = {path.name: text for path, text in ci.set_up().files.items()}
    names = ("graphgate-change.yml", "graphgate-change-check.yml")
    return [project.write(f"written/.github/workflows/{name}", contents[name]) for name in names]


class ShallowRun(WorkflowRun):
    """A workflow's run whose checkouts have as little history as those on GitHub."""

    def checkout(self, ref="main", path=".", **options):
        target = self.workspace / path
        depth = options.get("fetch-depth", "1")
        subprocess.run(["git", "init", "-q", target], check=True)
        fetch = ["fetch", "-q", f"--depth={depth}", self.repository.as_uri(), ref]
        subprocess.run(["git", "-C", target, *fetch], check=True)
        subprocess.run(["git", "-C", target, "checkout", "-q", "FETCH_HEAD"], check=True)
        return True


def played(project, checkout, file, event):
    installed = {(f"bash test/graphgate/ci/install{engine}", None) for engine in ("", " cpu")}
    run = ShallowRun(file, checkout.path, project.path / file.stem, event, {}, installed)
    run.workflow["env"] = {}
    return run


def ended(github, conclusion):
    about = {"id": 4, "head_sha": github.head["sha"], "html_url": "https://github.example/4"}
    return {"workflow_run": about | {"conclusion": conclusion}}


@pytest.mark.parametrize(
    ("job", "has_folder", "conclusion", "says"),
    [
        ("success", True, "neutral", UNTESTED),
        ("failure", True, "failure", "an earlier attempt"),
        ("success", False, "failure", "can't be read"),
    ],
)
def test_the_check_on_each_pull_request_judges_the_folder_itself(
    project, github, checkout, job, has_folder, conclusion, says
):
    run = played(project, checkout, written_workflows(project)[1], ended(github, job))
    if has_folder:
        run_the_twins(project, run.artifacts / "graphgate-change")
        (run.artifacts / "graphgate-change/result.json").write_text(json.dumps({"verdict": "pass"}))
    assert run.play() == {"report": "success"}, run.log
    assert github.shown("graphgate change") == {"check": conclusion}
    assert says in github.check_runs[0]["output"]["summary"]
    assert github.shown() == {}


def test_only_the_workflow_without_the_pull_requests_code_may_write(project, checkout):
    with_its_code, trusted = (yaml.safe_load(f.read_text()) for f in written_workflows(project))
    assert with_its_code["permissions"] == {"contents": "read"}
    assert "permissions" not in with_its_code["jobs"]["change"]
    for step in trusted["jobs"]["report"]["steps"]:
        assert "ref" not in step.get("with", {})


@pytest.mark.parametrize("command", [["actionlint"], ["zizmor", "--offline", "--quiet"]])
def test_both_pass_their_linters(project, checkout, command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not on the PATH; .ci/run installs it")
    done = subprocess.run([*command, *written_workflows(project)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


NEEDING_NO_SERVER = [
    ("python/sglang/kernel.cu", "int two = 2;\n", "neutral", "kernel.cu"),
    ("python/sglang/__init__.py", PACKAGE.format("+") + "# a comment\n", "success", "nothing to"),
    ("python/sglang/__init__.py", PACKAGE.format("+").replace("import sys", ""), "failure", "sys"),
]


def push(checkout, github, file, text):
    """Adopt graphgate on main, and make one change to that."""
    checkout.git("checkout", "-q", "main")
    for path, content in ci.set_up().files.items():
        if "registered" not in path.parts:
            checkout.write(path, content)
    checkout.write("test/graphgate/registered/test_other.py", OTHER_TEST)
    github.base = checkout.commit("Adopt graphgate")
    checkout.git("checkout", "-q", "-b", "pushed")
    checkout.write(file, text)
    github.head["sha"] = checkout.commit("Change one file")
    github.files = [{"filename": file}]


@pytest.mark.parametrize(("file", "text", "conclusion", "says"), NEEDING_NO_SERVER)
def test_each_pull_requests_job_is_red_only_with_its_check(
    project, github, checkout, file, text, conclusion, says
):
    push(checkout, github, file, text)
    first, second = written_workflows(project)
    run = played(project, checkout, first, {})
    run.checkout = functools.partial(run.checkout, ref=github.head["sha"])
    job = run.play()["change"]
    assert job == ("failure" if conclusion == "failure" else "success"), run.log
    check = played(project, checkout, second, ended(github, job))
    shutil.copytree(run.artifacts, check.artifacts, dirs_exist_ok=True)
    check.play()
    assert github.shown("graphgate change") == {"check": conclusion}
    assert says in github.check_runs[0]["output"]["summary"]
    assert project.events("launch") == []


def test_from_a_comment_to_a_neutral_check_with_no_red_job(project, github, checkout):
    push(checkout, github, *NEEDING_NO_SERVER[0][:2])
    comment = {"id": 1, "body": "/rerun-test -c", "user": {"login": "owner"}, "created_at": "2027"}
    event = {"comment": comment, "issue": {"number": 7, "pull_request": {"url": "x"}}}
    file = checkout.path / ".github/workflows/graphgate.yml"
    installed = {(f'bash "$PROJECT_DIR/ci/install"{engine}', None) for engine in ("", " cpu")}
    run = ShallowRun(file, checkout.path, project.path / "run", event, {}, installed)
    assert set(run.play().values()) == {"success", "skipped"}, run.log
    assert github.shown() == {"check": "neutral"}
    assert "kernel.cu" in github.comments[0]["body"]
