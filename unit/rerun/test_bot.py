"""The /rerun-test workflow's steps, played here against a stand-in for GitHub."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest
import yaml

from github_stand_in import GitHub
from graphgate.rerun import github as github_api
from support import ROOT, SCRIPTED, scripted
from warm_python import WarmPython

pytestmark = pytest.mark.slow

BOT = "graphgate.rerun.bot"
WARM_BOT = WarmPython([BOT])

TEST_FILE = """\
import unittest
from graphgate.mixins import GSM8KMixin, main
from graphgate.registry import register_cuda_ci
register_cuda_ci(est_time=120, stage="base-c", runner_config="4-gpu-gb300")
class TestBase(GSM8KMixin, unittest.TestCase):
    suite = "../suite.yaml"
    variant = "base"
class TestBlind(TestBase):
    variant = "blind"
if __name__ == "__main__":
    main()
"""
RED = """\
import unittest
from graphgate.registry import register_cpu_ci
register_cpu_ci(est_time=1, suite="s")
class TestIt(unittest.TestCase):
    def test_it(self):
        self.assertEqual(1, 2)
if __name__ == "__main__":
    unittest.main()
"""


@pytest.fixture
def github():
    with GitHub() as server:
        yield server


@pytest.fixture
def repository(github):
    return github_api.GitHubRepository(github.url, "org/repo", "the-token")


class Workflow:
    """The project's folder is the pull request's checkout; `trusted` is the default branch's."""

    def __init__(self, project, github, **blind):
        variants = {"base": scripted(), "blind": scripted(image_drift=2, wrong=[1]) | blind}
        project.suite(variants, probes=["image"], evals={"gsm8k": project.math()})
        project.write("registered/test_model.py", TEST_FILE)
        self.project, self.github, self.trusted = project, github, project.path / "trusted"
        self.trusted.mkdir()
        (self.trusted / "pr").symlink_to(project.path)
        self.outputs = {}

    def step(self, name, trusted=True, **env):
        output = self.project.write("output", "")
        env |= {"GITHUB_OUTPUT": str(output), "GITHUB_SHA": self.github.head["sha"]}
        if trusted:
            env |= {
                "GITHUB_TOKEN": "the-token",
                "GITHUB_API_URL": self.github.url,
                "GITHUB_SERVER_URL": "https://github.example",
                "GITHUB_REPOSITORY": "org/repo",
                "GITHUB_RUN_ID": "5",
                "GITHUB_EVENT_PATH": str(self.project.path / "event.json"),
                "REQUEST_DIGEST": self.outputs.get("digest", ""),
            }
        else:
            shutil.copytree(self.trusted / "bot", self.project.path / "bot", dirs_exist_ok=True)
        if name == "preflight":
            env["PYTHONPATH"] = f"{ROOT / 'unit/rerun/scripted_twin'}:{SCRIPTED}"
            env["HF_HUB_OFFLINE"] = "1"
        folder = self.trusted if trusted else self.project.path
        done = WARM_BOT.run(BOT, [name], cwd=folder, env=os.environ | env)
        assert name == "job" or "Traceback" not in done.stderr, done.stderr
        self.outputs |= dict(line.split("=", 1) for line in output.read_text().splitlines())
        return done.returncode

    def comment(self, body, login="maintainer"):
        comment = {"body": body, "user": {"login": login}, "created_at": "2026-02-01T00:00:00Z"}
        self.project.write("event.json", json.dumps({"comment": comment, "issue": {"number": 7}}))
        assert [self.step(name) for name in ("authorize", "select", "announce")] == [0, 0, 0]

    def report(self):
        shutil.rmtree(self.trusted / "shards", ignore_errors=True)
        shutil.copytree(self.project.path / "shards", self.trusted / "shards")
        return self.step("report"), self.github.comments[-1]["body"]


def test_from_a_comment_through_two_shards_to_the_posted_table(project, github):
    github.files = [{"filename": "suite.yaml", "status": "modified"}, {"filename": "$(touch x).md"}]
    flow = Workflow(project, github)
    flow.comment("/rerun-test --changed\nthanks")
    assert "⏳" in github.comments[0]["body"]
    matrix = [{"index": n, "runner": "4-gpu-gb300", "gpus": True, "limit": 90} for n in (0, 1)]
    assert (flow.outputs["commit"], json.loads(flow.outputs["matrix"])) == ("a" * 40, matrix)
    assert flow.outputs["cpu_runner"] == "ubuntu-latest"
    assert (
        flow.step("preflight", trusted=False),
        flow.step("job", trusted=False, JOB_INDEX="0"),
    ) == (0, 0)
    code, body = flow.report()
    assert (code, "blind has no verdict: its shard is missing" in body) == (3, True), body
    assert "does not stop the GPU jobs" in body
    assert "this model has no twin" in body
    assert "it depends on suite.yaml" in body

    assert flow.step("job", trusted=False, JOB_INDEX="1") == 0  # alone, its drift can't be seen
    code, body = flow.report()
    assert (code, len(github.comments), "a" * 40 in body) == (1, 1, True)
    assert "| blind | gsm8k | 90.0% | 9/10 |" in body
    assert "| base: -10.0 (" in body
    assert "| blind | 1 fail | - | ❌ fail |" in body
    assert "    graphgate run suite.yaml --variant base --variant blind" in body
    on_a_phone = body.partition("<details>")[0]
    assert on_a_phone.index("graphgate: fail") < on_a_phone.index("**blind answers image prompts")
    assert (on_a_phone.count("| --- | --- | --- |\n"), "    graphgate run" in on_a_phone) == (
        1,
        True,
    )
    assert (len(on_a_phone) < 700, github.status()) == (True, "failure")

    for manifest in project.path.glob("shards/job-*/*/run.json"):
        manifest.write_text(manifest.read_text().replace("a" * 40, "b" * 40))
    assert flow.report()[0] == 3
    request = flow.trusted / "bot/request.json"
    request.write_text(request.read_text().replace('"number":7', '"number":8'))
    github.comments[0]["body"] = "untouched"
    assert flow.report() == (1, "untouched")


def test_a_red_regression_stops_it_before_any_gpu(project, github):
    flow = Workflow(project, github, regressions=["test_red.py"])
    project.write("registered/test_red.py", RED)
    flow.comment("/rerun-test test_model.py::TestBlind")
    assert flow.step("preflight", trusted=False) == 1
    code, body = flow.report()
    assert (code, "1 CPU regressions are red" in body, project.events("launch")) == (1, True, [])


@pytest.mark.parametrize(
    ("body", "code", "says"),
    [
        ("self.assertEqual(1, 2)", 1, "1 CPU regressions are red"),
        ("raise KeyError('moved')", 0, "could not run on this SGLang"),
    ],
)
def test_a_first_stage_runs_on_the_cpu_runner_alone(project, github, body, code, says):
    flow = Workflow(project, github, first_stage=["test_twin.py"])
    project.write("registered/test_twin.py", RED.replace("self.assertEqual(1, 2)", body))
    flow.comment("/rerun-test test_model.py::TestBlind")
    assert flow.step("preflight", trusted=False) == code
    if not code:
        assert [flow.step("job", trusted=False, JOB_INDEX=index) for index in "01"] == [0, 0]
    found, comment = flow.report()
    # The baseline came along, and so the drift shows.
    assert (found, says in comment, len(project.events("launch"))) == (1, True, 2 - 2 * code)


def test_a_plain_file_that_only_skips_has_no_verdict(project, github):
    flow = Workflow(project, github)
    project.write("registered/test_skips.py", RED.replace("assertEqual(1, 2)", "skipTest('no')"))
    flow.comment("/rerun-test test_skips.py")
    assert flow.step("preflight", trusted=False) == 1
    code, body = flow.report()
    assert code == 3
    assert "no test passed" in body
    assert github.status() == "error"


def test_a_job_that_lacked_only_its_baseline_passes_once_merged(project, github):
    flow = Workflow(project, github)
    weak = scripted(fault="blind", only="TIGER")
    project.suite({"base": weak, "blind": weak}, probes=["image"], evals={"gsm8k": project.math()})
    flow.comment("/rerun-test test_model.py")
    assert [flow.step("job", trusted=False, JOB_INDEX=index) for index in "01"] == [0, 1]
    assert flow.report()[0] == 0
    (project.path / "shards/job-1/only-verdicts").unlink()  # as if a test of its own had failed
    assert flow.report()[0] == 3


@pytest.mark.parametrize("login", ["author", "stranger"])
def test_without_write_access_nothing_runs(project, github, login):
    flow = Workflow(project, github)
    flow.comment("/rerun-test test_model.py", login)
    assert ("commit" in flow.outputs, flow.outputs["selected"], github.statuses) == (
        False,
        "false",
        [],
    )
    assert "takes write access" in github.comments[0]["body"]


def test_sglangs_list_of_trusted_contributors_counts(project, github):
    flow = Workflow(project, github)
    listed = {
        "author": {"cooldown_interval_minutes": 0},
        "stranger": {"cooldown_interval_minutes": 60},
    }
    project.write("trusted/.github/CI_PERMISSIONS.json", json.dumps(listed))
    for login, selected in (("stranger", "false"), ("author", "true")):
        flow.comment("/rerun-test test_model.py", login)
        assert flow.outputs["selected"] == selected


def test_the_deadline_counts_from_the_jobs_start(project, github):
    flow = Workflow(project, github)
    project.suite({"base": scripted(hang_from=3), "blind": scripted()})
    flow.comment("/rerun-test test_model.py::TestBase")
    started = int(time.time()) - 90 * 60 + 240 + 10
    assert flow.step("job", trusted=False, JOB_INDEX="0", JOB_STARTED=str(started)) == 1
    assert "the deadline passed" in flow.report()[1]


def test_shipped_regressions_run_in_preflight_too(project, github, monkeypatch):
    shipped = "unit/models/test_deepseek_v41_bcg_multimodal.py"
    flow = Workflow(project, github, regressions=[shipped])
    flow.comment("/rerun-test test_model.py::TestBlind")
    flow.step("preflight", trusted=False)  # on the scripted SGLang, where they can't import
    assert "internals have moved" in (project.path / "shards/preflight.json").read_text()


def test_the_summary_is_written_before_the_api_is_called(project, github):
    flow = Workflow(project, github)
    flow.comment("/rerun-test test_model.py")
    github.refusals = [(401, {}, "Bad credentials")] * 9
    assert flow.step("report", GITHUB_STEP_SUMMARY=str(project.path / "step.md")) == 1
    assert "it did not run" in (project.path / "step.md").read_text()


def test_a_bad_spec_or_a_later_push_is_answered_and_stays_text(project, github):
    flow = Workflow(project, github)
    flow.comment("/rerun-test test_modle.py @everyone ```")
    mentions = [line for line in github.comments[0]["body"].split("\n") if "@everyone" in line]
    assert (
        "did you mean test_model.py" in github.comments[0]["body"],
        flow.outputs["selected"],
    ) == (True, "false")
    assert mentions
    assert all(line.startswith("    ") for line in mentions)
    github.head["repo"]["pushed_at"] = "2026-03-01T00:00:00Z"
    flow.comment("/rerun-test test_model.py")
    assert (
        "pushed to after the comment" in github.comments[0]["body"],
        flow.outputs["matrix"],
    ) == (True, "[]")


def test_paged_files_with_renames_and_deletions(github, repository):
    github.files = [{"filename": f"f{n}", "status": "removed"} for n in range(250)]
    github.files.append({"filename": "new", "previous_filename": "old", "status": "renamed"})
    assert repository.changed_files(7) == [*(f"f{n}" for n in range(250)), "new", "old"]


def test_rate_limits_are_waited_out_and_a_plain_403_is_not(github, repository, monkeypatch):
    waits = []
    monkeypatch.setattr(github_api.time, "sleep", waits.append)
    used_up = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 3000)}
    github.refusals = [
        (429, {"Retry-After": "3"}, ""),
        (403, used_up, ""),
        (403, {}, "a secondary rate limit"),
    ]
    assert repository.can_write("owner")
    assert (waits[0], 2900 < waits[1] <= 3000, waits[2]) == (3, True, 60)
    github.refusals = [(403, {}, "Resource not accessible by integration")]
    with pytest.raises(github_api.GitHubError, match="not accessible"):
        repository.can_write("owner")


def test_network_errors_are_retried_and_no_reply_is_posted_twice(github, repository, monkeypatch):
    monkeypatch.setattr(github_api.time, "sleep", lambda _: None)
    github.refusals, github.lost_answers = [(None, {}, ""), (503, {}, "")] * 2, 1
    repository.reply(7, 1, "the verdict")
    assert [comment["body"] for comment in github.comments] == ["<!-- graphgate 1 -->\nthe verdict"]
    github.refusals = [(None, {}, "")] * 7
    with pytest.raises(github_api.GitHubError, match="no whole answer"):
        repository.pull(7)


def test_each_call_works_on_the_bare_api_with_no_pause(github, repository, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    commit = repository.pull(7)["head"]["sha"]
    repository.react(7, 3, "eyes")
    for state in ["pending"] * 100 + ["success"]:
        repository.set_status(commit, "graphgate", state, "🙂" * 200, "https://github.example")
    assert repository.statuses(commit) == {"graphgate": "success"}
    assert repository.merge_base(github.base, commit) == github.base
    assert github.reactions == [(3, "eyes")]
    assert waits == []


def test_an_outage_or_a_long_rate_limit_ends_in_a_clear_error(github, repository, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    github.refusals = [(503, {}, "Down for repairs")] * 7
    with pytest.raises(github_api.GitHubError, match=r"answered 503 .*Down for repairs"):
        repository.pull(7)
    github.refusals = [(429, {"Retry-After": "2000"}, "Slow down")] * 2
    with pytest.raises(github_api.GitHubError, match=r"answered 429 .*Slow down"):
        repository.pull(7)


def test_the_script_that_older_workflows_call_is_the_bot():
    done = subprocess.run([sys.executable, ROOT / "ci/bot.py"], capture_output=True, text=True)
    assert "python3 -m graphgate.rerun.bot STEP" in done.stderr


def test_only_the_bot_imports_the_github_client():
    code = "import sys, graphgate.cli, graphgate.mixins, graphgate.tools.running\n"
    code += "from graphgate.rerun import changes, command, first_stage, jobs, select\n"
    code += "print('github' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_each_command_keeps_one_reply_within_the_size_limit(github, repository):
    github.comments = [
        {"id": n, "body": "<!-- graphgate 1 --> mine", "user": {"login": "author"}}
        for n in range(120)
    ]
    repository.reply(7, 1, "running")
    repository.reply(7, 13, "a line ✅\n" * 20_000)
    repository.reply(7, 1, "an earlier run, which ends last")
    first, *_, earlier, later = (comment["body"] for comment in github.comments)
    assert (len(github.comments), first) == (122, "<!-- graphgate 1 --> mine")
    assert (earlier.endswith("ends last"), later.endswith("in the run's artifacts.")) == (
        True,
        True,
    )


def test_no_job_has_both_a_write_token_and_the_pull_requests_code():
    text = (ROOT / ".github/workflows/graphgate.yml").read_text()
    jobs = yaml.safe_load(text)["jobs"]
    writers = {name for name, job in jobs.items() if "write" in job["permissions"].values()}
    fetchers = {
        name for name, job in jobs.items() if any("ref" in s.get("with", {}) for s in job["steps"])
    }
    assert (writers, fetchers) == ({"react", "announce", "report"}, {"select", "preflight", "test"})
    assert not any("${{" in step.get("run", "") for job in jobs.values() for step in job["steps"])
    assert re.findall(r"\$\{\{[^}]*(github\.event\S*)", text) == ["github.event.comment.id"]


@pytest.mark.parametrize("command", [["actionlint"], ["zizmor", "--offline", "--quiet", ".github"]])
def test_the_workflows_pass_their_linters(command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not on the PATH; .ci/run installs it")
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("option", ["`--against-base`", "\u200e--against-base"])
def test_an_option_that_was_copied_from_a_page_still_compares_with_the_base(
    project, github, option
):
    flow = Workflow(project, github)
    flow.comment(f"/rerun-test {option} test_model.py")
    assert flow.outputs["base"] == github.base
