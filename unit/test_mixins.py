"""Registered test files against the scripted server: the DeepSeek file, and small ones of our own.

Most run in this process. Those that are about `python FILE`, pytest or a kill start their own.
"""

import json
import runpy
import subprocess
import sys
import time
from dataclasses import dataclass

import pytest
import yaml

from graphgate import mixins
from graphgate.common import ci
from graphgate.tools import class_run
from support import ROOT, SCRIPTED, SERVER, scripted, wait_for

pytestmark = pytest.mark.slow
FILE = ROOT / "registered/e2e/models/test_deepseek_v41_flash_gb300.py"
NAME = "deepseek-v41-flash-gb300.yaml"
OWN_FILE = """\
import unittest
from graphgate import mixins
class TestIt(mixins.{mixin}, unittest.TestCase):
    suite = "suite.yaml"
    variant = "{variant}"
if __name__ == "__main__":
    mixins.main()
"""


@dataclass
class Ended:
    code: int
    output: str


def python(*args):
    done = subprocess.run([sys.executable, *map(str, args)], capture_output=True, text=True)
    return Ended(done.returncode, done.stdout + done.stderr)


@pytest.fixture
def run_file(project, capsys):
    """Runs a test file as `python FILE ARGS` would, but in this process."""

    def run(file, *args):
        with project.monkeypatch.context() as patch:
            patch.setattr(sys, "argv", [str(file), *args])
            patch.delitem(sys.modules, "_pytest")  # by which the mixins know who runs them
            patch.setattr(mixins, "_FILE", mixins._TestFile())
            patch.setattr(class_run, "_STARTED", time.monotonic())
            patch.setattr(class_run, "_baselines", {})
            patch.setattr(class_run, "_closed", [])
            with pytest.raises(SystemExit) as ended:
                runpy.run_path(str(file), run_name="__main__")
        printed = capsys.readouterr()
        return Ended(int(ended.value.code), printed.out + printed.err)

    return run


def shadow_suite(project, questions=200, **scripts):
    """Write the shipped suite again, on the scripted server and with local questions."""
    variants = {}
    for name, script in scripts.items():
        variants[name.replace("_", "-")] = {"env": {"SCRIPT": json.dumps(script)}}
    suite = {
        "extends": str(ROOT / "configs/suites" / NAME),
        "server": {
            "command": SERVER,
            "env": {"PYTHONPATH": str(SCRIPTED), "SCRIPT": '{"right_choice": 155}'},
        },
        "variants": variants,
        "probes": ["text", "image", "buckets"],
        "evals": {
            "gsm8k": {"data": str(project.path / project.math(questions)["data"])},
            "mmmu_pro": {"data": str(project.path / project.choice(questions)["data"])},
        },
    }
    if questions != 200:
        suite["evals"]["gsm8k"]["examples"] = questions
        suite["evals"]["mmmu_pro"]["examples"] = questions
    project.write(f"configs/suites/{NAME}", yaml.safe_dump(suite))
    project.monkeypatch.setenv("GRAPHGATE_OUT", str(project.out))


def own_file(project, mixin="AccuracyMixin", variant="base"):
    project.monkeypatch.setenv("GRAPHGATE_OUT", str(project.out))
    return project.write("test_it.py", OWN_FILE.format(mixin=mixin, variant=variant))


def both_evals(project):
    return {"gsm8k": project.math(6, 1, concurrency=2), "mmmu_pro": project.choice(1, 1)}


# The DeepSeek file


def test_it_passes_at_155_of_200_with_one_server_for_each_class(project):
    shadow_suite(project)
    ended = python(FILE, "-f")
    assert ended.code == 0, ended.output
    assert "Ran 18 tests" in ended.output
    assert len(project.events("launch")) == 3
    replay = project.result(project.out / "TestReplayBCG")["variants"]["replay-bcg"]
    assert replay["evals"]["mmmu_pro"]["correct"] == 155
    assert replay["features"]["prefill_graph"]["verdict"] == "pass"
    for case, name in (("TestDP4EP4", "dp4-ep4"), ("TestReplayBCG", "replay-bcg")):
        assert project.result(project.out / case)["variants"][name]["probes"]["image"]["drift"]
    sent = {}  # each eval's first question, by its cap
    for event in project.events("chat"):
        if event["number"] == 0:
            sent[event["body"]["max_tokens"]] = event["body"]
    keys = ("temperature", "top_p", "reasoning_effort", "chat_template_kwargs")
    assert [sent[32768][key] for key in keys] == [1.0, 0.95, "high", {"thinking": True}]
    assert [sent[4096].get(key) for key in keys] == [0, 0.95, None, {"thinking": False}]


def test_it_fails_at_136_with_the_counts_and_the_folder(project, run_file):
    shadow_suite(project, replay_bcg={"right_choice": 136})
    ended = run_file(FILE, "TestReplayBCG.test_mmmu_pro")
    assert ended.code == 1
    assert "FAILED (failures=1)" in ended.output
    assert "136 of 200 right; the threshold 0.75 needs 150" in ended.output
    assert f"run folder: {project.out}/TestReplayBCG" in ended.output
    assert len(project.questions_asked()) == 400  # it brought its baseline along
    assert "68.0% against 77.5%" in ended.output
    assert "To repeat it: graphgate run" in ended.output


def test_under_pytest_no_verdict_is_not_an_assertion(project):
    shadow_suite(project, questions=20, tp4_ep4={"crash_at": 3})
    ended = python("-m", "pytest", f"{FILE}::TestTP4EP4::test_gsm8k", "-p", "no:cacheprovider")
    assert ended.code == 1
    assert "NoVerdictError" in ended.output
    assert "out of memory" in ended.output


def test_enough_right_answers_do_not_excuse_a_crash(project, run_file):
    project.suite({"base": scripted(crash_at=9)}, evals={"gsm8k": project.math(concurrency=1)})
    ended = run_file(own_file(project, "GSM8KMixin"), "TestIt.test_gsm8k")
    variant = project.result(project.out / "TestIt")["variants"]["base"]
    assert variant["evals"]["gsm8k"]["correct"] == 9  # and 8 would do
    assert "FAILED (errors=1)" in ended.output


def test_right_answers_do_not_excuse_a_graph_that_never_ran(project, run_file, monkeypatch):
    shadow_suite(project, questions=20, replay_bcg={"images_fall_back": True})
    monkeypatch.setenv("GRAPHGATE_BASELINE_ELSEWHERE", "1")
    ended = run_file(FILE, "TestReplayBCG.test_gsm8k")
    assert "FAILED (errors=1)" in ended.output
    assert "fell back to eager" in ended.output


def test_without_gpus_it_skips(project, run_file, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    ended = run_file(FILE)
    assert ended.code == 0
    assert "needs 4 GPUs, and this machine shows 0" in ended.output


def test_a_runner_that_should_have_the_gpus_does_not_skip(project, run_file, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("SGLANG_IS_IN_CI", "true")
    ended = run_file(FILE)
    assert ended.code == 1
    assert "FAILED (errors=3)" in ended.output


# The environment


def test_the_environment_turns_fast_on(project, run_file, monkeypatch):
    """Without it, the last two questions would never be answered."""
    project.suite({"base": scripted(hang_from=38)}, evals={"gsm8k": project.math(40, 0.5)})
    monkeypatch.setenv("GRAPHGATE_FAST", "1")
    monkeypatch.setenv("GRAPHGATE_DEADLINE", "2m")
    assert run_file(own_file(project, "GSM8KMixin"), "TestIt.test_gsm8k").code == 0


def test_the_environment_gives_the_deadline(project, run_file, monkeypatch):
    project.suite({"base": scripted(hang_from=3)})
    monkeypatch.setenv("GRAPHGATE_DEADLINE", "2s")
    ended = run_file(own_file(project, "GSM8KMixin"), "TestIt.test_gsm8k")
    assert "FAILED (errors=1)" in ended.output
    assert "the deadline passed" in ended.output


def test_on_sglangs_runners_the_step_gives_the_deadline(project, run_file, monkeypatch):
    assert ci.STEP_DEADLINE_SECONDS < 3600
    project.suite({"base": scripted(hang_from=3)})
    monkeypatch.setenv("SGLANG_IS_IN_CI", "true")
    monkeypatch.setattr(ci, "STEP_DEADLINE_SECONDS", 2)
    assert "the deadline passed" in run_file(own_file(project, "GSM8KMixin")).output


# One class


@pytest.mark.parametrize(
    ("variant", "probes"),
    [
        (scripted(text_only=True), ["image"]),
        (scripted(rambles=True), ["text"]),
        (scripted() | {"expect": {"settings": {"tp-size": 2}}}, ["text"]),
    ],
)
def test_the_probes_are_red_where_the_variant_has_no_verdict(project, run_file, variant, probes):
    project.suite({"base": variant}, probes=probes)
    ended = run_file(own_file(project, "VariantMixin"), "TestIt.test_probes")
    assert ended.code == 1
    assert "FAILED (errors=1)" in ended.output


@pytest.mark.parametrize(("threshold", "code"), [(0, 0), (1, 1)])
def test_the_accuracy_mixin_gives_the_command_lines_verdict_on_any_eval(
    project, run_file, threshold, code
):
    drawn = {"threshold": threshold, "blank_images": True, "examples": 12}
    project.suite(evals=both_evals(project) | {"drawn": drawn})
    assert run_file(own_file(project)).code == code
    by_the_class = project.result(project.out / "TestIt")
    assert project.cli("report", project.out / "TestIt").returncode == code
    assert project.result(project.out / "TestIt") == by_the_class
    assert project.run(out="whole").exit_code == code


def test_evals_overlap(project, run_file):
    project.suite({"base": scripted(choice_delay=3, delay=0.2)}, evals=both_evals(project))
    assert run_file(own_file(project)).code == 0
    asked = [event for event in project.events("chat") if event["number"] is not None]
    assert {event["body"]["max_tokens"] for event in asked[:3]} == {4096, 32768}


def test_a_killed_class_never_says_pass(project):
    project.suite({"base": scripted(hang=[3])}, probes=["text"], evals=both_evals(project))
    with subprocess.Popen([sys.executable, own_file(project)], stderr=subprocess.DEVNULL) as run:
        wait_for(lambda: 3 in project.questions_asked())
        run.kill()
    assert not (project.out / "TestIt/result.json").exists()
    assert project.cli("report", project.out / "TestIt").returncode == 3


def test_the_log_of_a_crash_is_enough_to_act_on(project, run_file, monkeypatch):
    project.suite({"base": scripted(crash_at=3)})
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.path / "step.md"))
    ended = run_file(own_file(project, "GSM8KMixin"), "-f")
    assert ended.code == 1
    assert '|   File "x.py"' in ended.output
    assert "To repeat it: " in ended.output
    assert "CUDA out of memory" in (project.path / "step.md").read_text()


# A class and its baseline


def test_a_baseline_that_it_brings_and_that_crashes_leaves_no_verdict(project, run_file):
    project.suite({"base": scripted(crash_at=3), "v": scripted()})
    ended = run_file(own_file(project, "GSM8KMixin", "v"))
    assert ended.code == 1
    assert "v has no baseline" in ended.output
    assert len(project.events("launch")) == 1


def test_a_baseline_whose_class_crashed_is_not_launched_again(project, run_file):
    shadow_suite(project, questions=20, tp4_ep4={"crash_at": 3}, dp4_ep4={})
    ended = run_file(FILE, "TestTP4EP4.test_gsm8k", "TestDP4EP4.test_gsm8k")
    assert "FAILED (errors=1)" in ended.output
    assert len(project.events("launch")) == 2


def test_with_nothing_to_compare_a_class_needs_no_baseline(project, run_file):
    project.suite({"base": scripted(), "v": scripted()}, margin="off")
    ended = run_file(own_file(project, "GSM8KMixin", "v"))
    assert ended.code == 0, ended.output
    assert len(project.events("launch")) == 1


def test_with_no_threshold_a_class_brings_its_baseline(project, run_file):
    variants = {"base": scripted(), "v": scripted(right=30)}
    project.suite(variants, evals={"gsm8k": project.math(60, None)})
    ended = run_file(own_file(project, "GSM8KMixin", "v"))
    assert ended.code == 1
    assert "50.0% against 100.0%" in ended.output


def test_with_no_known_answers_a_class_brings_its_baseline(project, run_file):
    variants = {"base": scripted(rambles=True), "v": scripted(rambles=True, image_drift=2)}
    project.suite(variants, probes=["image"], known_answers=False)
    ended = run_file(own_file(project, "VariantMixin", "v"))
    assert ended.code == 1
    assert "v answers image prompts unlike base" in ended.output
