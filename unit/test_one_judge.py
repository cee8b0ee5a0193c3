"""The command, test classes, merged shards and the bot give one verdict, in one set of figures."""

import subprocess
import sys

import pytest

import checkout
from support import scripted

pytestmark = pytest.mark.slow

TEST_FILE = """\
import unittest
from graphgate.mixins import Runner, VariantMixin
from graphgate.registry import register_cpu_ci
register_cpu_ci(est_time=10, suite="nightly")
class TestBase(VariantMixin, unittest.TestCase):
    suite = "../suite.yaml"
    variant = "base"
class TestV(VariantMixin, unittest.TestCase):
    suite = "../suite.yaml"
    variant = "v"
if __name__ == "__main__":
    unittest.main(testRunner=Runner)
"""


def verdict_of_classes(project, *names, mixin="VariantMixin"):
    """To unittest, a failed gate is a failure, and no verdict is an error."""
    project.monkeypatch.setenv("GRAPHGATE_OUT", str(project.path / "classes"))
    file = project.write("registered/test_it.py", TEST_FILE.replace("VariantMixin", mixin))
    done = subprocess.run([sys.executable, file, *names], capture_output=True, text=True)
    if done.returncode == 0:
        return "pass"
    if "FAILED (failures=" in done.stderr:
        return "fail"
    assert "NoVerdictError" in done.stderr, done.stderr
    return "error"


@pytest.mark.parametrize(
    ("script", "verdict", "code"),
    [({}, "pass", 0), ({"text_drift": 3}, "fail", 1), ({"crash_with": []}, "error", 3)],
)
def test_every_way_to_run_a_suite_gives_the_same_verdict(project, script, verdict, code):
    file = project.suite({"base": scripted(), "v": scripted(**script)}, probes=["text"])
    assert project.cli("run", file).returncode == code
    assert verdict_of_classes(project) == verdict
    for name in ("base", "v"):
        project.run(out=name, variants=[name])
    assert project.cli("report", "base", "v", "--out", project.out).returncode == code
    assert project.cli("rerun-test", "/rerun-test test_it.py", "--run").returncode == code


def test_a_class_is_red_where_only_compiled_code_differs_from_main(project, monkeypatch):
    """Each variant passes, and the run as a whole has no verdict."""
    sglang = checkout.Checkout(project)
    checkout.suite(project, {"base": {}, "v": {}}, probes=["text"])
    sglang.write("sgl-kernel/add.cu", "// faster\n")
    monkeypatch.chdir(sglang.path)
    assert project.run(against="main", variants=["base"]).exit_code == 3
    monkeypatch.setenv("GRAPHGATE_AGAINST", "main")
    assert verdict_of_classes(project, "TestBase") == "error"


@pytest.mark.parametrize("names", [["TestV"], ["TestBase", "TestV"]], ids=["brought", "shared"])
def test_a_class_is_red_where_its_baseline_runs_another_sglang(project, names):
    project.suite({"base": scripted(version="1.0.1"), "v": scripted()}, probes=["text"])
    assert project.run().exit_code == 3
    assert verdict_of_classes(project, *names) == "error"


def test_a_class_alone_brings_the_baseline_that_shows_its_cliff(project):
    variants = {
        "base": scripted(speeds={2000: 1000, 4000: 1000}, speed_up=10),
        "v": scripted(speeds={2000: 1000, 4000: 200}, speed_up=10),
    }
    project.suite(variants, probes="none", long_prompts={"lengths": [2000, 4000], "repeats": 1})
    assert project.run().verdict == "fail"
    assert verdict_of_classes(project, "TestV") == "fail"


@pytest.mark.parametrize(
    ("own", "code"), [({}, 3), ({"evals": {"hard": None}}, 0)], ids=["by --eval", "by the suite"]
)
def test_a_shard_with_its_own_model_lacks_an_eval_only_if_the_suite_says_so(project, own, code):
    questions = project.choice() | {"benchmark": "mmmu_pro"}
    variants = {"base": scripted(), "v": scripted() | {"model": "org/model-fp8"} | own}
    project.suite(variants, evals={"easy": questions, "hard": dict(questions)})
    project.run(out="base", variants=["base"])
    project.run(out="v", variants=["v"], evals=["easy"])
    assert project.cli("report", "base", "v", "--out", project.out).returncode == code


def test_a_class_whose_baseline_fails_is_not_green(project):
    project.suite(
        {"base": scripted(right=0), "v": scripted()}, evals={"mmmu_pro": project.choice()}
    )
    assert project.run().verdict == "fail"
    assert verdict_of_classes(project, "TestV", mixin="MMMUProMixin") == "error"
