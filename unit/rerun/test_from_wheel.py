"""From a wheel and `init --ci` to the reply on a pull request, in a repository like SGLang's."""

import itertools
import os
import shutil

import pytest
import yaml

import from_wheel
from actions import WorkflowRun
from checkout import Checkout
from github_stand_in import GitHub

pytestmark = pytest.mark.slow

SUITE = {
    "model": "./model",
    "probes": ["image"],
    "server": {"args": {"device": "cpu"}},
    "variants": {"base": {}, "graph": {"args": {"cuda-graph-backend-prefill": "breakable"}}},
}
TEST = """\
import unittest
from graphgate.mixins import Runner, VariantMixin
from graphgate.registry import register_cuda_ci
register_cuda_ci(est_time=120, stage="nightly", runner_config="4-gpu-gb300")
class TestBase(VariantMixin, unittest.TestCase):
    suite = "small"
    variant = "base"
class TestGraph(TestBase):
    variant = "graph"
if __name__ == "__main__":
    unittest.main(testRunner=Runner)
"""
# What SGLang's script does for us on a GPU runner: it makes the checkout the installed SGLang.
SGLANGS_SCRIPT = """\
echo "$PWD/python" >"$(python3 -c 'import site; print(site.getsitepackages()[0])')/editable.pth"
"""
FILE = "test/graphgate/registered/test_small.py"
GRAPH = ["cuda-graph-backend-prefill"]


class Stage:
    def __init__(self, project, github):
        self.project, self.github, self.numbers, self.installed = (
            project,
            github,
            itertools.count(1),
            set(),
        )
        self.checkout = checkout = Checkout(project)
        from_wheel.install(from_wheel.build(project.path), venv := project.path / "venv")
        programs = from_wheel.system_python(project.path / "runner")
        checkout.write("scripts/ci/cuda/ci_install_dependency.sh", SGLANGS_SCRIPT)
        checkout.write(".github/workflows/rerun-test.yml", theirs := "SGLang's own")
        checkout.write("test/registered/test_theirs.py", "")
        self.said = from_wheel.run(
            venv / "bin/graphgate", "init", "--ci", cwd=checkout.path / "python"
        )
        assert (checkout.path / ".github/workflows/rerun-test.yml").read_text() == theirs
        self.workflow = checkout.path / ".github/workflows/graphgate.yml"
        checkout.write("test/graphgate/configs/suites/small.yaml", yaml.safe_dump(SUITE))
        checkout.write("test/graphgate/configs/suites/model/config.json", "{}")
        checkout.write(FILE, TEST)
        github.base = checkout.commit("Adopt graphgate")
        checkout.git("checkout", "-q", "-b", "change")
        self.env = {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "GITHUB_API_URL": github.url,
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_REPOSITORY": "org/repo",
        }

    def push(self, **script):
        self.checkout.behave(**script)
        self.github.head["sha"] = self.checkout.commit("A change")

    def comment(self, body, login="maintainer"):
        number = next(self.numbers)
        comment = {"id": number, "body": body, "user": {"login": login}, "created_at": "2026-02-01"}
        event = {"comment": comment, "issue": {"number": 7, "pull_request": {"url": "x"}}}
        folder, env = self.project.path / f"run-{number}", self.env | {"GITHUB_RUN_ID": str(number)}
        return WorkflowRun(self.workflow, self.checkout.path, folder, event, env, self.installed)

    def reply(self, index=-1):
        return self.github.comments[index]["body"]


@pytest.mark.long
def test_from_a_wheel_to_the_replies(project):
    with GitHub() as github:
        stage = Stage(project, github)
        assert "/rerun-test test_deepseek_v41_flash_gb300.py" in stage.said
        for linter in (["actionlint"], ["zizmor", "--offline", "--quiet"]):
            assert shutil.which(linter[0]), f"{linter[0]} is not on the PATH; .ci/run installs it"
            on_each = stage.workflow.with_name("graphgate-change.yml")
            nightly = stage.workflow.with_name("graphgate-nightly.yml")
            from_wheel.run(*linter, stage.workflow, on_each, nightly, cwd=stage.checkout.path)

        stage.push(comment="only")
        for line in ("test_theirs.py", "test/registered/test_small.py", "--changed", "--odd"):
            run = stage.comment(f"/rerun-test {line}")
            assert (run.play()["select"], github.comments, github.reactions) == ("success", [], [])
        stage.comment("/rerun-test test_small.py", "author").play()
        assert ("takes write access" in stage.reply(), github.statuses) == (True, [])

        run = stage.comment(f"/rerun-test --against-base test_theirs.py {FILE}::TestBase")
        assert set(run.play().values()) == {"success"}, run.log
        assert ("graphgate: pass" in stage.reply(), github.base in stage.reply()) == (True, True)
        assert (github.status(), github.reactions[-1]) == ("success", (6, "eyes"))
        assert "small on its twin, on a CPU, has no verdict" in stage.reply()  # it has no twin
        launch = project.events("launch")[-1]["env"]
        assert (launch["SGLANG_IS_IN_CI"], launch["SGLANG_JIT_DEEPGEMM_FAST_WARMUP"]) == (
            "true",
        ) * 2

        # Two commands overlap. The later one passes, and ends last.
        stage.push(fault="blind", fault_needs=GRAPH)
        first, second = (
            stage.comment(f"/rerun-test {FILE}::{c}") for c in ("TestGraph", "TestBase")
        )
        for run in (first, second):
            run.play("select", "announce")
        assert github.status() == "pending"
        assert [run.play()["report"] for run in (first, second)] == ["failure", "success"]
        assert "**graph answers image prompts unlike base" in stage.reply(-2)
        assert ("graphgate: pass" in stage.reply(), github.status()) == (True, "failure")

        # A crash that goes away, under "Re-run all jobs" and then "Re-run failed jobs".
        stage.push(crash_with=["FLAKY"])
        crashed = stage.comment(f"/rerun-test {FILE}::TestBase")
        crashed.env["FLAKY"] = "1"
        assert (crashed.play()["test"], github.status()) == ("failure", "error")
        assert ("the real cause" in stage.reply(), '|   File "x.py"' in crashed.log) == (True, True)
        replies = len(github.comments)
        assert crashed.play("select", "announce", "preflight")["select"] == "success"
        del crashed.env["FLAKY"]
        assert set(crashed.play("test", "report").values()) == {"success"}
        assert (len(github.comments), github.status()) == (replies, "success")


def test_elsewhere_it_reacts_at_once_and_nothing_is_overwritten(project):
    from_wheel.run("git", "init", "-q")
    project.write("ci/runners.yaml", "mine")
    done = project.cli("init", "--ci")
    assert (done.returncode, "kept, as it exists: ci/runners.yaml" in done.stdout) == (0, True)
    assert ((project.path / "ci/runners.yaml").read_text(), os.access("ci/install", os.X_OK)) == (
        "mine",
        True,
    )
    file = project.path / ".github/workflows/graphgate.yml"
    event = {"comment": {"id": 3, "body": "/rerun-test x"}, "issue": {"pull_request": {"url": "x"}}}
    with GitHub() as github:
        env = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": "org/repo"}
        WorkflowRun(file, project.path, project.path / "run", event, env, set()).play("react")
        assert github.reactions == [(3, "eyes")]
