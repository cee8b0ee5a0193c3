"""The DeepSeek registered file, from end to end, against the scripted server."""

import json
import subprocess
import sys

import pytest
import yaml

from graphgate.common import ci
from support import ROOT, SCRIPTED, SERVER, scripted, wait_for

pytestmark = pytest.mark.slow
FILE = ROOT / "registered/e2e/models/test_deepseek_v41_flash_gb300.py"
NAME = "deepseek-v41-flash-gb300.yaml"


def shadow_suite(project, **scripts):
    """The shipped suite, on the scripted server and with local questions."""
    suite = {
        "extends": str(ROOT / "configs/suites" / NAME),
        "server": {
            "command": SERVER,
            "env": {"PYTHONPATH": str(SCRIPTED), "SCRIPT": '{"right_choice": 155}'},
        },
        "variants": {
            name.replace("_", "-"): {"env": {"SCRIPT": json.dumps(s)}}
            for name, s in scripts.items()
        },
        "probes": ["text", "image", "buckets"],
        "evals": {
            "gsm8k": {"data": str(project.path / project.math(200)["data"])},
            "mmmu_pro": {"data": str(project.path / project.choice(200)["data"])},
        },
    }
    project.write(f"configs/suites/{NAME}", yaml.safe_dump(suite))
    project.monkeypatch.setenv("GRAPHGATE_OUT", str(project.out))


def python(*args):
    done = subprocess.run([sys.executable, *map(str, args)], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_it_passes_at_155_of_200_with_one_server_for_each_class(project):
    shadow_suite(project)
    code, output = python(FILE, "-f")
    assert (code, "Ran 18 tests" in output, len(project.events("launch"))) == (0, True, 3), output
    replay = project.result(project.out / "TestReplayBCG")["variants"]["replay-bcg"]
    assert (
        replay["evals"]["mmmu_pro"]["correct"],
        replay["features"]["prefill_graph"]["verdict"],
    ) == (155, "pass")
    for case, name in (("TestDP4EP4", "dp4-ep4"), ("TestReplayBCG", "replay-bcg")):
        assert project.result(project.out / case)["variants"][name]["probes"]["image"]["drift"]
    sent = {e["body"]["max_tokens"]: e["body"] for e in project.events("chat") if e["number"] == 0}
    keys = ("temperature", "top_p", "reasoning_effort", "chat_template_kwargs")
    assert [sent[32768][key] for key in keys] == [1.0, 0.95, "high", {"thinking": True}]
    assert [sent[4096].get(key) for key in keys] == [0, 0.95, None, {"thinking": False}]


def test_it_fails_at_136_with_the_counts_and_the_folder(project):
    shadow_suite(project, replay_bcg={"right_choice": 136})
    code, output = python(FILE, "TestReplayBCG.test_mmmu_pro")
    assert (code, "FAILED (failures=1)" in output) == (1, True), output
    assert "136 of 200 right; the threshold 0.75 needs 150" in output
    assert f"run folder: {project.out}/TestReplayBCG" in output
    assert len(project.questions_asked()) == 400  # it brought its baseline along
    assert ("68.0% against 77.5%" in output, "To repeat it: graphgate run" in output) == (
        True,
        True,
    )


def test_under_pytest_no_verdict_is_not_an_assertion(project):
    shadow_suite(project, tp4_ep4={"crash_at": 3})
    code, output = python(
        "-m", "pytest", f"{FILE}::TestTP4EP4::test_gsm8k", "-p", "no:cacheprovider"
    )
    assert (code, "NoVerdictError" in output, "out of memory" in output) == (1, True, True)


def test_enough_right_answers_excuse_neither_a_crash_nor_a_graph_that_never_ran(project):
    shadow_suite(
        project, tp4_ep4={"crash_at": 199, "crash_after": 3}, replay_bcg={"images_fall_back": True}
    )
    _, output = python(FILE, "TestTP4EP4.test_gsm8k", "TestReplayBCG.test_gsm8k")
    assert ("FAILED (errors=2)" in output, "fell back to eager" in output) == (True, True)


def test_the_environment_gives_the_deadline_and_fast(project, monkeypatch):
    shadow_suite(project, tp4_ep4={"hang_from": 195}, dp4_ep4={"hang_from": 100})
    monkeypatch.setenv("GRAPHGATE_FAST", "1")
    assert python(FILE, "TestTP4EP4.test_gsm8k")[0] == 0
    monkeypatch.setenv("GRAPHGATE_DEADLINE", "8s")
    _, output = python(FILE, "TestDP4EP4.test_gsm8k")
    assert ("FAILED (errors=1)" in output, "the deadline passed" in output) == (True, True)


def test_without_gpus_it_skips_except_on_a_runner_that_should_have_them(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code, output = python(FILE)
    assert (code, "needs 4 GPUs, and this machine shows 0" in output) == (0, True)
    monkeypatch.setenv("SGLANG_IS_IN_CI", "true")
    code, output = python(FILE)
    assert (code, "FAILED (errors=3)" in output) == (1, True)


OWN_FILE = """\
import unittest
from graphgate import mixins
class TestIt(mixins.{mixin}, unittest.TestCase):
    suite = "suite.yaml"
    variant = "{variant}"
if __name__ == "__main__":
    mixins.main()
"""


def own_file(project, mixin="AccuracyMixin", variant="base"):
    project.monkeypatch.setenv("GRAPHGATE_OUT", str(project.out))
    return project.write("test_it.py", OWN_FILE.format(mixin=mixin, variant=variant))


def both_evals(project):
    return {"gsm8k": project.math(6, 1, concurrency=2), "mmmu_pro": project.choice(1, 1)}


@pytest.mark.parametrize(
    ("variant", "probes"),
    [
        (scripted(text_only=True), ["image"]),
        (scripted(rambles=True), ["text"]),
        (scripted() | {"expect": {"settings": {"tp-size": 2}}}, ["text"]),
    ],
)
def test_the_probes_are_red_where_the_variant_has_no_verdict(project, variant, probes):
    project.suite({"base": variant}, probes=probes)
    code, output = python(own_file(project, "VariantMixin"), "TestIt.test_probes")
    assert (code, "FAILED (errors=1)" in output) == (1, True), output


@pytest.mark.parametrize(("drawn", "code"), [(0, 0), (1, 1)])
def test_the_accuracy_mixin_gives_the_command_lines_verdict_on_any_eval(project, drawn, code):
    evals = both_evals(project) | {"drawn": {"threshold": drawn, "blank_images": True}}
    project.suite(evals=evals)
    assert python(own_file(project))[0] == code
    by_the_class = project.result(project.out / "TestIt")
    assert project.cli("report", project.out / "TestIt").returncode == code
    assert project.result(project.out / "TestIt") == by_the_class
    assert project.run(out="whole").exit_code == code


def test_evals_overlap(project):
    project.suite({"base": scripted(choice_delay=3, delay=0.2)}, evals=both_evals(project))
    assert python(own_file(project))[0] == 0
    asked = [event for event in project.events("chat") if event["number"] is not None]
    assert {event["body"]["max_tokens"] for event in asked[:3]} == {4096, 32768}


def test_a_killed_class_never_says_pass(project):
    project.suite({"base": scripted(hang=[3])}, probes=["text"], evals=both_evals(project))
    with subprocess.Popen([sys.executable, own_file(project)], stderr=subprocess.DEVNULL) as run:
        wait_for(lambda: 3 in project.questions_asked())
        run.kill()
    assert not (project.out / "TestIt/result.json").exists()
    assert project.cli("report", project.out / "TestIt").returncode == 3


def test_the_log_of_a_crash_is_enough_to_act_on(project, monkeypatch):
    project.suite({"base": scripted(crash_at=3)})
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.path / "step.md"))
    code, output = python(own_file(project, "GSM8KMixin"), "-f")
    assert (code, '|   File "x.py"' in output, "To repeat it: " in output) == (1, True, True)
    assert "CUDA out of memory" in (project.path / "step.md").read_text()


def test_on_sglangs_runners_the_step_gives_the_deadline(project, monkeypatch):
    project.suite({"base": scripted(hang=[3])})
    monkeypatch.setenv("SGLANG_IS_IN_CI", "true")
    file = own_file(project, "GSM8KMixin")
    assert ci.STEP_DEADLINE_SECONDS < 3600
    file.write_text(
        f"from graphgate.common import ci; ci.STEP_DEADLINE_SECONDS = 6\n{file.read_text()}"
    )
    assert "the deadline passed" in python(file)[1]


def test_a_baseline_that_it_brings_and_that_crashes_leaves_no_verdict(project):
    project.suite({"base": scripted(crash_at=3), "v": scripted()})
    code, output = python(own_file(project, "GSM8KMixin", "v"))
    assert (code, "v has no baseline" in output, len(project.events("launch"))) == (1, True, 1)


def test_with_nothing_to_compare_a_class_needs_no_baseline(project):
    project.suite({"base": scripted(), "v": scripted()}, margin="off")
    code, output = python(own_file(project, "GSM8KMixin", "v"))
    assert (code, len(project.events("launch"))) == (0, 1), output


def test_with_no_threshold_a_class_brings_its_baseline(project):
    variants = {"base": scripted(), "v": scripted(right=30)}
    project.suite(variants, evals={"gsm8k": project.math(60, None)})
    code, output = python(own_file(project, "GSM8KMixin", "v"))
    assert (code, "50.0% against 100.0%" in output) == (1, True), output


def test_with_no_known_answers_a_class_brings_its_baseline(project):
    variants = {"base": scripted(rambles=True), "v": scripted(rambles=True, image_drift=2)}
    project.suite(variants, probes=["image"], known_answers=False)
    code, output = python(own_file(project, "VariantMixin", "v"))
    assert (code, "v answers image prompts unlike base" in output) == (1, True)
