"""The nightly's own steps, over several nights, with a stand-in for GitHub."""

import shutil
import subprocess
import sys

import pytest
import yaml

import from_wheel
from github_stand_in import GitHub
from graphgate.cli import nightly
from support import ROOT, scripted

pytestmark = pytest.mark.slow


class Nights:
    """Plays the workflow's own steps in this process, as it would run them each night."""

    def __init__(self, project, github):
        self.project = project
        self.github = github
        self.number = 0
        from_wheel.run("git", "init", "-q", "--bare", "org/repo")
        jobs = yaml.safe_load((ROOT / ".github/workflows/nightly.yml").read_text())["jobs"]
        commands = [step.get("run", "") for step in jobs["keep"]["steps"]]
        self.steps = [each.split()[-1] for each in commands if "graphgate.cli.nightly" in each]
        project.monkeypatch.setenv("GITHUB_API_URL", github.url)
        project.monkeypatch.setenv("GITHUB_SERVER_URL", str(project.path))
        project.monkeypatch.setenv("GITHUB_REPOSITORY", "org/repo")
        project.monkeypatch.setenv("GITHUB_TOKEN", "the-token")
        project.monkeypatch.setenv("SUITE", "suite")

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
        self.project.monkeypatch.setenv("GITHUB_RUN_ID", str(self.number))
        self.project.monkeypatch.setenv("RUN_RESULT", outcome)
        for step in self.steps:
            self._do(step)
        return [(issue["state"], issue["title"]) for issue in self.github.issues]

    def next_seed(self):
        """Run the step `seed` as a process, as the workflow reads its standard output."""
        kept = self.project.path / "kept/suite/seed"
        self.github.contents = {"suite/seed": kept.read_bytes()} if kept.exists() else {}
        return int(subprocess.check_output([sys.executable, "-m", nightly.__name__, "seed"]))

    def _do(self, step):
        self.project.monkeypatch.setattr(sys, "argv", ["nightly", step])
        with pytest.raises(SystemExit) as ended:
            nightly.main()
        assert not ended.value.code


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
