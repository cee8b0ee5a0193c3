"""A rehearsal goes before the GPU jobs. It can stop them, and can never stand for them."""

import json
import shutil
import subprocess
import sys
import time

import pytest

from github_stand_in import GitHub
from graphgate.preflight.runners import read_runners
from graphgate.rerun import bot, command, first_stage, jobs, rehearsals, select
from graphgate.rerun.order import Order
from graphgate.store.invocation import Invocation
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import Expect
from made_runs import make, probe
from support import ROOT, SCRIPTED

TEST_FILE = """\
import unittest
from graphgate.mixins import VariantMixin, main
from graphgate.registry import register_cuda_ci
register_cuda_ci(est_time=120, stage="base-c", runner_config="4-gpu-gb300")
class TestBase(VariantMixin, unittest.TestCase):
    suite = "../suite.yaml"
    variant = "base"
class TestGraph(TestBase):
    variant = "graph"
class TestOther(TestBase):
    variant = "other"
if __name__ == "__main__":
    main()
"""
COMMENT = "/rerun-test test_model.py::TestGraph"
COMMIT = "a" * 40


def write_suite(project, on_the_twin=None, **graph):
    """Write a suite for GPUs and its test. Its twin is served by the scripted server too."""
    keys = project.installed(gpus=1)
    keys["server"]["args"] = {"cuda-graph-backend-decode": "disabled"}
    path = f"{ROOT / 'unit/rerun/scripted_twin'}:{SCRIPTED}"
    project.monkeypatch.setenv("PYTHONPATH", path)
    project.monkeypatch.setenv("XDG_CACHE_HOME", str(project.path / "cache"))
    script = {"SCRIPT_OF_TWIN": json.dumps(on_the_twin or {})}
    variants = {"base": {}, "graph": {"env": script} | graph, "other": {"args": {"page-size": 2}}}
    project.suite(variants, probes=["text"], oracle=None, **keys)
    project.write("registered/test_model.py", TEST_FILE)


def selected(project, comment=COMMENT):
    return select.select(command.parse(comment), project.path, [], read_runners(project.path))


def served_models(project):
    """Say for each launch whether it served the twin or the model."""
    models = []
    for launch in project.events("launch"):
        is_twin = any(word.startswith("tiny-random") for word in launch["argv"])
        models.append("twin" if is_twin else "model")
    return models


def test_the_rehearsal_has_the_selected_variants_and_their_baseline(project):
    write_suite(project)
    project.write("registered/test_model.py", TEST_FILE.replace('"base"\n', '"other"\n', 1))
    (rehearsal,) = rehearsals.before(selected(project))
    words = ["run", "suite.yaml", "--twin", "--variant", "base", "--variant", "graph"]
    assert rehearsal.command[4:] == words


def test_a_suite_for_a_cpu_is_not_rehearsed(project):
    write_suite(project)
    project.write("registered/test_model.py", TEST_FILE.replace("4-gpu-gb300", "cpu"))
    assert rehearsals.before(selected(project)) == []


@pytest.mark.slow
def test_a_missing_stand_in_costs_a_rehearsal_only_the_cuda_branches(project):
    write_suite(project, args={"moe-a2a-backend": "deepep", "page-size": 4})
    words = ["run", project.file, "--twin", "--variant", "base", "--variant", "graph"]
    subprocess.run([sys.executable, "-m", "graphgate", *words, "--out", project.out], check=True)
    result = project.result()
    assert result["variants"]["graph"]["args"]["device"] == "cpu"
    assert result["not_rehearsed"] == ["moe-a2a-backend"]
    assert "graph was not rehearsed as CUDA" in result["notes"][0]
    assert len(project.events("launch")) == 2  # so the baseline's answers were kept


@pytest.mark.slow
def test_a_fail_on_the_twin_spares_the_gpus(project):
    write_suite(project, on_the_twin={"text_drift": 3})
    done = project.cli("rerun-test", COMMENT, "--run")
    assert done.returncode == 1, done.stdout + done.stderr
    assert set(served_models(project)) == {"twin"}
    assert (
        "To repeat it: graphgate run suite.yaml --variant base --variant graph --twin"
        in done.stdout
    )


@pytest.mark.slow
def test_a_twin_that_does_not_start_lets_the_gpu_jobs_go_ahead(project):
    write_suite(project, on_the_twin={"crash_with": []})
    chosen = selected(project)
    assert first_stage.run(chosen, project.path, project.out, None, time.time() + 600)
    (rehearsed,) = jobs.gather(chosen, project.out).rehearsals
    assert "does not stop the GPU jobs: graph has no verdict" in rehearsed.account()


@pytest.mark.slow
def test_a_flag_that_the_parser_refuses_stops_the_gpu_jobs(project):
    write_suite(project, args={"no-such-flag": 1})
    chosen = selected(project)
    assert not first_stage.run(chosen, project.path, project.out, None, time.time() + 600)
    assert (
        "no-such-flag" in jobs.gather(chosen, project.out).jobs["graphgate check suite.yaml"].reason
    )
    assert project.events("launch") == []


class PullRequest:
    """A command that selected two GPU jobs, whose folders a test writes."""

    def __init__(self, project, github):
        self.project = project
        self.github = github
        self.shards = project.path / "shards"
        write_suite(project)
        self.order = Order(number=7, line=COMMENT, commit=COMMIT, jobs=selected(project))

    def leave(self, path, variants, **fields):
        folder = make(self.shards / path, variants, args={"page-size": "2"})
        folder.save_manifest(folder.manifest().model_copy(update={"commit": COMMIT} | fields))
        return folder

    def rehearse(self, drift=0.0, **fields):
        options = ["--twin", "--deadline", "9s", "--against", "merge-base"]
        invocation = Invocation(suite="suite.yaml", options=options)
        fields = {"twin_of": "org/model", "invocation": invocation} | fields
        variants = {"base": probe("image"), "graph": probe("image", drift=drift)}
        return self.leave("rehearsal-1", variants, **fields)

    def run_the_gpu_jobs(self, drift=0.0, **fields):
        for index, (name, its_drift) in enumerate({"base": 0.0, "graph": drift}.items()):
            folder = self.leave(f"job-{index}/T", {name: probe("image", drift=its_drift)}, **fields)
            manifest = folder.manifest()
            manifest.settings.variants.setdefault("graph", self._graph_record(manifest))
            folder.save_manifest(manifest)
            self.project.write(f"shards/job-{index}/exit-code", "0")

    @staticmethod
    def _graph_record(manifest):
        return manifest.settings.variants["base"].model_copy(update={"args": {"page-size": "2"}})

    def report(self):
        self.order.save()
        self.project.monkeypatch.setenv("REQUEST_DIGEST", Order.digest())
        return bot.report()

    @property
    def reply(self):
        return self.github.comments[-1]["body"]


@pytest.fixture
def pull(project):
    with GitHub() as github:
        project.monkeypatch.setenv("GITHUB_API_URL", github.url)
        project.monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.example")
        project.monkeypatch.setenv("GITHUB_REPOSITORY", "org/repo")
        project.monkeypatch.setenv("GITHUB_RUN_ID", "5")
        project.monkeypatch.setenv("GITHUB_TOKEN", "the-token")
        project.monkeypatch.setenv("GITHUB_OUTPUT", str(project.path / "output"))
        yield PullRequest(project, github)


def test_the_reply_to_a_fail_has_the_finding_and_a_command_that_works_anywhere(pull):
    pull.order.against_base = True
    pull.order.base = "b" * 40
    pull.rehearse(drift=3)
    assert pull.report() == 1
    on_a_phone = pull.reply.partition("<details>")[0]
    assert "on its twin, on a CPU, failed, which stops the GPU jobs" in on_a_phone
    assert "The limit is" in on_a_phone
    repeat = "graphgate run suite.yaml --variant base --variant graph --twin --against bbbbbbbbbbbb"
    assert f"    {repeat}\n" in on_a_phone
    assert "✅" not in pull.reply
    assert pull.github.statuses[-1]["description"].startswith("On the twin")


@pytest.mark.parametrize("against_base", [False, True])
def test_a_pass_on_the_twin_turns_nothing_green_when_the_gpu_jobs_are_lost(pull, against_base):
    pull.order.against_base = against_base
    pull.rehearse()
    assert pull.report() == 3
    assert "success" not in pull.github.shown().values()
    assert "found nothing wrong. That is no verdict on GPUs" in pull.reply
    assert "✅" not in pull.reply


def test_a_rehearsal_in_a_gpu_jobs_folder_is_no_shard(pull):
    pull.run_the_gpu_jobs()
    assert pull.report() == 0
    shutil.rmtree(pull.shards)
    pull.run_the_gpu_jobs(twin_of="org/model")
    assert pull.report() == 3
    assert pull.github.status() == "error"
    assert "is a rehearsal on a twin" in pull.reply
    assert "✅" not in pull.reply


def test_a_pass_on_the_twin_does_not_fill_in_for_one_lost_job(pull):
    pull.rehearse()
    pull.run_the_gpu_jobs()
    shutil.rmtree(pull.shards / "job-1")
    assert pull.report() == 3
    assert "graph has no verdict: its shard is missing" in pull.reply


def test_a_pass_on_the_twin_does_not_hide_a_fail_on_gpus(pull):
    pull.rehearse()
    pull.run_the_gpu_jobs(drift=3)
    assert pull.report() == 1
    assert "| graph | ❌ fail |" in pull.reply


def test_a_fail_on_the_twin_is_not_hidden_by_the_shards_of_an_earlier_attempt(pull):
    pull.rehearse(drift=3)
    pull.run_the_gpu_jobs()
    assert pull.report() == 1
    assert pull.github.status() == "failure"


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        (None, "it did not run"),
        ({"commit": "b" * 40}, "its folder holds another run"),
        ({"twin_of": None}, "its folder holds another run"),
        ({"format": 99}, "its folder can't be read"),
    ],
)
def test_without_a_rehearsal_the_gpus_decide_and_the_reply_says_so(pull, fields, says):
    if fields:
        pull.rehearse(drift=3, **fields)
    pull.run_the_gpu_jobs()
    assert pull.report() == 0
    assert f"has no verdict, which does not stop the GPU jobs: {says}" in pull.reply


@pytest.mark.parametrize(
    ("flag", "given", "live", "stops"),
    [
        ("page-size", "2", 2, True),
        ("max-running-requests", "2", 2, True),
        ("max-running-requests", "2", 4, False),  # SGLang changed it to what is expected
        ("page-size", "2", 1, False),  # it changed it, and may do otherwise on GPUs
        ("page-size", "4", 1, False),
        ("page-size", None, 1, False),  # a default, which GPUs need not share
    ],
)
def test_a_setting_stops_it_only_if_its_own_flag_rules_it_out(pull, flag, given, live, stops):
    folder = pull.rehearse()
    manifest = folder.manifest()
    manifest.settings.variants["graph"].args = {flag: given} if given else {}
    manifest.settings.variants["graph"].expect = Expect(settings={flag: "4"})
    manifest.steps["graph"].append("features")
    folder.save_manifest(manifest)
    variant = VariantFolder(folder, manifest, "graph")
    if flag == "page-size":  # a run leaves the other out of these
        variant.state.resolved = {flag: live}
    variant.state.evidence = {"settings": {flag: live}}
    variant.state.done.append("features")
    variant.save()
    assert pull.report() == 3
    assert (f"it sets {flag} to {given}, which SGLang keeps, and expects 4" in pull.reply) == stops


@pytest.mark.parametrize(("backend", "stops"), [("disabled", True), ("breakable", False)])
def test_a_graph_that_the_twin_did_not_run_stops_it_only_if_it_is_turned_off(pull, backend, stops):
    folder = pull.rehearse()
    manifest = folder.manifest()
    manifest.settings.variants["graph"].args = {"cuda-graph-backend-prefill": backend}
    manifest.settings.variants["graph"].expect = Expect(prefill_graph=True)
    folder.save_manifest(manifest)
    pull.report()
    assert ("showed a mistake in the suite, which stops the GPU jobs" in pull.reply) == stops


def test_the_first_stage_shares_its_time_out_and_compares_with_the_base(pull, monkeypatch):
    """The twins for the change may take half of what is left, and the rehearsal all of it."""
    asked = {}

    def run_job(job, *_):
        asked["change"] = job.deadline
        return 0

    def rehearse(_, root, out, against, deadline):
        asked["rehearsal"] = deadline
        asked["against"] = against

    monkeypatch.setattr(first_stage, "_check_suites", lambda *_: {})
    monkeypatch.setattr(jobs, "run_job", run_job)
    monkeypatch.setattr(rehearsals.Rehearsal, "run", rehearse)
    monkeypatch.setattr(time, "time", lambda: 1000 + 6 * 60)
    monkeypatch.setenv("JOB_STARTED", "1000")
    pull.order.jobs.insert(0, select.job_for_the_change(read_runners(ROOT)["cpu"], "main"))
    pull.order.first_stage_minutes = 90
    pull.order.against_base = True
    pull.order.save()
    assert bot.preflight() == 0
    against = str(pull.project.path / "merge-base")
    assert asked == {"change": "2400s", "rehearsal": "4800s", "against": against}


@pytest.mark.parametrize(
    ("changed", "is_answered"), [("docs/a.md", True), ("test/registered/test_theirs.py", False)]
)
def test_beside_sglangs_bot_a_change_that_selects_nothing_is_told_so(pull, changed, is_answered):
    project = pull.project
    project.write("python/sglang/__init__.py", "")
    Order(number=7, line="/rerun-test --changed", changed=[changed]).save()
    bot.select_jobs()
    assert ("answer=true" in (project.path / "output").read_text()) == is_answered
    assert Order.load().nothing == "no registered test depends on the changed files"
