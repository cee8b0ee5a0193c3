"""What graphgate says to do next can be done as printed, and leads to the right answer."""

import json
import re
import shlex

import pytest
import yaml

from checkout import Checkout, suite
from support import SCRIPTED, alive, scripted, wait_for

pytestmark = pytest.mark.slow

GRAPH = {"cuda-graph-backend-prefill": "breakable"}
VARIANTS = {"base": {}, "graph": {"args": GRAPH | {"page-size": 2}}}
GRAPH_FAULT = {"fault": "blind", "fault_needs": ["cuda-graph-backend-prefill"]}


@pytest.fixture
def checkout(project):
    """Its path needs quotes. The installed SGLang is another, healthy build with no name."""
    project.monkeypatch.setenv("PYTHONPATH", str(SCRIPTED))
    suite(project, VARIANTS, probes=["image"])
    return Checkout(project, "my sglang")


def commit(checkout, name, **script):
    checkout.behave(name=name, **script)
    return checkout.commit(f"The {name} commit")


def run_as_printed(project, done, label, command):
    """Runs the graphgate command that follows the label. Only its own events are kept."""
    printed = re.search(rf"{label}: (graphgate {command} .*)", done.stdout)
    assert printed, done.stdout + done.stderr
    project.forget()
    return project.cli(*shlex.split(printed[1])[1:])


def builds_launched(project):
    return {event["name"] for event in project.events("build")}


def isolated(done):
    """The variant that `isolate` prints, to paste into the suite."""
    assert "variants:" in done.stdout, done.stdout + done.stderr
    return yaml.safe_load(done.stdout.partition("variants:")[2])["isolated"]


# Each kind of printed command


def test_isolate_is_not_offered_for_the_one_flag_that_the_verdict_names(project, checkout):
    suite(project, {"base": {}, "graph": {"args": GRAPH}}, probes=["image"])
    broken = commit(checkout, "broken", **GRAPH_FAULT)
    failed = project.cli("run", project.file, "--engine", broken, "--repo", checkout.path)
    assert "It differs from base in: cuda-graph-backend-prefill." in failed.stdout
    assert "isolate" not in failed.stdout


def test_isolate_tests_the_engine_that_failed(project, checkout):
    broken = commit(checkout, "broken", **GRAPH_FAULT)
    commit(checkout, "fixed")
    failed = project.cli("run", project.file, "--engine", broken, "--repo", checkout.path)
    done = run_as_printed(project, failed, "Next", "isolate")
    assert builds_launched(project) == {"broken"}
    assert isolated(done) == {"extends": "base", "args": GRAPH}
    assert done.returncode == 0


def test_isolate_tests_the_uncommitted_edits_that_failed_as_main_does(project, checkout):
    commit(checkout, "main", **GRAPH_FAULT)
    checkout.behave(name="edited", **GRAPH_FAULT)
    project.monkeypatch.chdir(checkout.path)
    failed = project.cli("run", project.file, "--against", "main")
    done = run_as_printed(project, failed, "Next", "isolate")
    assert builds_launched(project) - {"main"} == {"edited"}
    assert isolated(done) == {"extends": "base", "args": GRAPH}
    assert done.returncode == 0


def test_isolate_compares_with_the_reference_that_showed_the_loss(project):
    """The baseline is 0.7 points under the reference, and v as much again. The margin is 1."""
    evals = {"mmmu_pro": project.choice(40, None, scoring="likelihood")}
    file = project.suite({"base": scripted(sure=0.8)}, evals=evals)
    assert project.cli("record", file, "--to", "ref.json").returncode == 0
    variants = {"base": scripted(sure=0.793), "v": scripted({"page-size": 2}, sure=0.786)}
    project.suite(variants, evals=evals)
    failed = project.cli("run", file, "--reference", "ref.json")
    done = run_as_printed(project, failed, "Next", "isolate")
    assert isolated(done) == {"extends": "base", "env": variants["v"]["env"]}
    assert done.returncode == 0


def test_bisect_runs_from_outside_the_checkout_and_so_does_its_repeat(project, checkout):
    good = commit(checkout, "good")
    commit(checkout, "guilty", **GRAPH_FAULT)
    bad = commit(checkout, "innocent", **GRAPH_FAULT)
    builds = ["--engine", bad, "--against", good, "--repo", checkout.path]
    failed = project.cli("run", project.file, *builds)
    done = run_as_printed(project, failed, "Next", "bisect")
    assert done.returncode == 0, done.stderr
    assert builds_launched(project) <= {"good", "guilty", "innocent"}
    assert "The guilty commit" in done.stdout
    assert "The innocent commit" not in done.stdout

    repeated = run_as_printed(project, done, "To repeat it", "run")
    assert repeated.returncode == 1
    assert builds_launched(project) - {"good"} == {"guilty"}


def test_the_repeat_command_has_the_same_builds_and_settings(project, checkout):
    good = commit(checkout, "good")
    bad = commit(checkout, "bad", text_drift=3)
    commit(checkout, "later")
    builds = ["--engine", bad, "--against", good, "--repo", checkout.path]
    options = ["--variant", "base", "--set", "probes=[text]", "--out", project.out]
    failed = project.cli("run", project.file, *builds, *options)
    done = run_as_printed(project, failed, "To repeat it", "run")
    assert done.returncode == 1
    assert builds_launched(project) - {"good"} == {"bad"}
    (folder,) = project.path.glob("runs/suite-*")
    repeated = project.result(folder)
    assert repeated["against"]["commit"] == good
    assert repeated["reason"] == project.result()["reason"]


def test_the_next_step_after_init(project, checkout, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    project.write("my-model/config.json", '{"model_type": "llama", "num_attention_heads": 32}')
    started = project.cli("init", "./my-model", "--gpus", 1)
    done = run_as_printed(project, started, "Next", "check")
    assert done.returncode == 0, done.stderr


def test_the_next_step_after_history(project, checkout):
    suite(project, probes="none", evals={"mmmu_pro": project.choice()})
    good = commit(checkout, "good")
    commit(checkout, "guilty", right=3)
    bad = commit(checkout, "innocent", right=3)
    for month, engine in ((1, good), (2, bad)):
        project.run(engine=engine, repo=checkout.path, out=engine)
        result = project.result(project.path / engine)
        for day in range(1, 8):
            result["started"] = f"2026-0{month}-0{day}T00:00:00Z"
            project.write(f"nights/{month}-{day}/result.json", json.dumps(result))
    shown = project.cli("history", "nights", "--out", "site")
    done = run_as_printed(project, shown, "Next", "bisect")
    assert done.returncode == 0, done.stderr
    assert "The guilty commit" in done.stdout
    assert "The innocent commit" not in done.stdout


def test_a_running_server_is_offered_no_search_of_its_flags(project):
    file = project.suite(VARIANTS, evals={"mmmu_pro": project.choice()})
    flags = ["--cuda-graph-backend-prefill", "breakable", "--page-size", "2"]
    with project.serving(*flags, right=3) as (url, _):
        done = project.cli("run", file, "--base-url", url, "--variant", "graph", "--out", "out")
    assert done.returncode == 1
    assert "graphgate isolate" not in done.stdout
    assert "graphgate isolate" not in (project.out / "summary.md").read_text()


# bisect


def test_bisect_from_a_merged_side_branch_blames_no_comment(project, checkout):
    """The branch fixed an older fault, so main's commits before the merge fail too."""
    suite(project, probes=["text"])
    commit(checkout, "older", text_drift=3)
    checkout.git("checkout", "-qb", "side")
    good = commit(checkout, "fixing")
    checkout.git("checkout", "-q", "main")
    checkout.write("python/sglang/srt/__init__.py", "# only a comment\n")
    checkout.commit("Add a comment")
    checkout.git("merge", "-q", "--no-edit", "side")
    guilty = commit(checkout, "guilty", text_drift=3)
    ends = ["--good", good, "--bad", "main", "--repo", checkout.path]
    found = json.loads(project.cli("bisect", project.file, *ends, "--json").stdout)
    assert found["commit"] in (guilty, None), found["subject"]
    assert found["conclusive"] == (found["commit"] == guilty)


def kill_when(project, condition, *args):
    with project.start(*args) as process:
        try:
            wait_for(condition)
        finally:
            process.kill()
    for launch in project.events("launch"):
        wait_for(lambda pids=launch["pids"]: not alive(pids))


def test_a_bisect_that_was_killed_in_its_first_launch_goes_on(project, checkout, monkeypatch):
    suite(project, probes=["text"])
    guilty = commit(checkout, "guilty", text_drift=3)
    ends = ["--good", checkout.first, "--bad", "main", "--repo", checkout.path]
    monkeypatch.setenv("SCRIPT", '{"warm_up": 600}')
    kill_when(project, lambda: project.events("launch"), "bisect", project.file, *ends)
    monkeypatch.delenv("SCRIPT")
    done = project.cli("bisect", project.file, *ends, "--resume", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["commit"] == guilty


# Causes


def test_against_the_folder_of_a_killed_run(project, monkeypatch):
    file = project.suite({"base": {}}, evals={"mmmu_pro": project.choice()})
    monkeypatch.setenv("SCRIPT", '{"hang_from": 0}')
    kill_when(project, project.questions_asked, "run", file, "--out", "killed")
    monkeypatch.delenv("SCRIPT")
    done = project.cli("run", file, "--against", "killed")
    output = done.stdout + done.stderr
    assert done.returncode in (2, 3)
    assert "regressions" not in output
    assert "did not finish" in output
    assert "resume" in output


def test_settings_that_resolved_differently_are_listed_with_the_typed_ones(project, monkeypatch):
    """The script is the same for both variants, so only the servers can tell of the backend."""
    script = {"resolves": {"dsv4_attn_backend": "flashmla_mega"}, "resolves_needs": ["ep-size"]}
    script |= {"fault": "blind", "fault_needs": ["ep-size"]}
    monkeypatch.setenv("SCRIPT", json.dumps(script))
    file = project.suite({"base": {}, "v": {"args": {"ep-size": 4}}}, probes=["image"])
    done = project.cli("run", file)
    assert done.returncode == 1
    assert "ep-size" in done.stdout
    assert re.search(r"dsv4.attn.backend", done.stdout), done.stdout
