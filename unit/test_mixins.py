"""The DeepSeek registered file, from end to end, against the scripted server."""

import json
import subprocess
import sys

import pytest
import yaml

from support import ROOT, SCRIPTED, SERVER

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
    assert (code, "Ran 15 tests" in output, len(project.events("launch"))) == (0, True, 3), output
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
    assert len(project.questions_asked()) == 200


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
