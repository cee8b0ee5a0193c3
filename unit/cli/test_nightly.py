"""The nightly's own steps, over several nights, with a stand-in for GitHub."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

import from_wheel
from github_stand_in import GitHub
from support import ROOT, scripted

pytestmark = pytest.mark.slow


class Nights:
    def __init__(self, project, github):
        self.project, self.github, self.number = project, github, 0
        from_wheel.run("git", "init", "-q", "--bare", "org/repo")
        jobs = yaml.safe_load((ROOT / ".github/workflows/nightly.yml").read_text())["jobs"]
        steps = [step.get("run", "") for step in jobs["keep"]["steps"]]
        self.steps = [step.split()[1:] for step in steps if "graphgate.cli.nightly" in step]

    def play(self, outcome, log="", **script):
        """With no script, the job ends before its run. With no log either, its runner is lost."""
        self.number += 1
        for folder in ("runs", "kept"):
            shutil.rmtree(folder, ignore_errors=True)
        if script:
            self.project.suite({"base": scripted(**script)})
            self.project.run(out="runs/suite", overrides=[f"traffic.seed={self.number}"])
        if script or log:
            self.project.write("runs/suite.log", log)
        env = {"GITHUB_API_URL": self.github.url, "GITHUB_SERVER_URL": str(self.project.path)}
        env |= {"GITHUB_REPOSITORY": "org/repo", "GITHUB_RUN_ID": str(self.number)}
        env |= {"GITHUB_TOKEN": "the-token", "RUN_RESULT": outcome}
        self.env = os.environ | env | {"SUITE": "suite"}
        for step in self.steps:
            subprocess.run([sys.executable, *step], env=self.env, check=True)
        return [(issue["state"], issue["title"]) for issue in self.github.issues]

    def next_seed(self):
        kept = self.project.path / "kept/suite/seed"
        self.github.contents = {"suite/seed": kept.read_bytes()} if kept.exists() else {}
        return int(
            subprocess.check_output([sys.executable, *self.steps[0][:-1], "seed"], env=self.env)
        )


def test_one_issue_is_opened_updated_and_closed(project):
    failing = "graphgate nightly: base of suite is failing"
    with GitHub() as github:
        nights = Nights(project, github)
        assert nights.play("success", right=10) == []
        assert nights.play("failure", right=1) == [("open", failing)]
        assert "scores under its threshold" in github.issues[0]["body"]
        assert nights.play("failure", right=2) == [("open", failing)]
        assert "(2 runs)" in github.issues[0]["body"]
        assert github.comments == []
        assert nights.next_seed() == 3
        assert nights.play("failure", log="pip: no space left, @someone")[0][0] == "open"
        assert "no space left, @\u200bsomeone" in github.comments[-1]["body"]
        assert "has been failing since" in github.comments[-1]["body"]
        assert nights.play("failure") == [("open", failing)]
        assert "left no result tonight: suite" in github.issues[0]["body"]
        assert [state for state, _ in nights.play("success", right=10)] == ["closed"]
        assert nights.next_seed() > 20260000
    assert len(list(project.path.glob("kept/suite/*/result.json"))) == 5
    assert 'href="./suite/2/report.html"' in (project.path / "kept/index.html").read_text()
