import json
import shutil
import subprocess

import pytest

from graphgate import InputError, load_suite
from graphgate.preflight.runners import read_runners
from graphgate.rerun import changes, command, select
from support import ROOT

MAIN = "test_deepseek_v41_flash_gb300.py"
REGRESSIONS = "test_deepseek_v41_bcg_multimodal.py"
DEEPSEEK = set(load_suite("deepseek-v41-flash-gb300").variants)
TWIN = "twin"
PAIRED = {REGRESSIONS}  # with the variants that have a prefill graph
CPU = {"one-rank", "tp2", "dp2", "ep2", TWIN}

ENGINE = "python/sglang/srt"


@pytest.fixture
def root(project):
    for folder in ("registered", "configs"):
        shutil.copytree(ROOT / folder, project.path / folder)
    return project.path


def jobs(root, comment, *changed):
    return select.select(
        command.parse(comment), root, [root / p for p in changed], read_runners(root)
    )


def variants(found):
    twins = [job for job in found if job.suite == "cpu-deepseek-v41"]
    found = [job for job in found if not job.is_for_the_change]
    return {TWIN if job in twins else job.variant or job.file.rpartition("/")[2] for job in found}


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        (f"/rerun-test {MAIN}", {"tp4-ep4", "dp4-ep4", "replay-bcg"}),
        (
            f"/rerun-test test/registered/e2e/models/{MAIN}::TestDP4EP4\r\nnot {REGRESSIONS}",
            {"dp4-ep4", "tp4-ep4"},
        ),
        (
            f" /rerun-test  e2e/models/{MAIN}::TestTP4EP4 {REGRESSIONS[:-3]}",
            {"tp4-ep4", REGRESSIONS},
        ),
        ("/rerun-test test_deepseek*gb300*.py", DEEPSEEK),
        ("/rerun-test registered/e2e/cpu/*", CPU),
        ("/rerun-group e2e", DEEPSEEK | CPU),
        ("/rerun-group unit/models", {REGRESSIONS}),
    ],
)
def test_the_grammar(root, comment, expected):
    assert variants(jobs(root, comment)) == expected


def test_a_job_has_its_runner_command_and_estimate(root, project):
    specs = f"{MAIN}::TestReplayBCG.test_gsm8k {MAIN}::TestReplayBCG.test_probes {REGRESSIONS}"
    cpu, _, gpu = json.loads(project.cli("rerun-test", f"/rerun-test {specs}", "--json").stdout)[
        "include"
    ]
    assert (cpu["runner"], gpu["runner"], gpu["est_time"], gpu["deadline"]) == (
        "ubuntu-latest",
        "4-gpu-gb300",
        980,
        "82m",
    )
    file = f"registered/e2e/models/{MAIN}"
    assert gpu["command"] == [
        "python3",
        file,
        "TestReplayBCG.test_gsm8k",
        "TestReplayBCG.test_probes",
    ]
    assert project.cli("rerun-test", "/rerun-test nope.py").returncode == 2


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ("test_deepseek_v41_flash_gb30.py", f"did you mean {MAIN}"),
        (REGRESSIONS, "is ambiguous"),
        (f"{MAIN}::TestTP4", "did you mean TestTP4EP4"),
        (f"{MAIN}::TestTP4EP4.test_mmmu", "did you mean test_mmmu_pro"),
        ("test_*.py::TestTP4EP4", "can't follow a glob"),
        ("../test_outside.py", "matches no test"),
        ("test_link.py", "matches no test"),
        ("$(reboot);x", "matches no test"),
        ("--all", "is not an option"),
        ("", "names no test"),
    ],
)
def test_what_is_unknown_or_ambiguous_is_refused(root, spec, says):
    shutil.copy(root / "registered/unit/models" / REGRESSIONS, root / "registered/e2e")
    shutil.copy(root / "registered/e2e/models" / MAIN, root / "test_outside.py")
    (root / "registered/test_link.py").symlink_to(root / "test_outside.py")
    with pytest.raises(InputError, match=says):
        jobs(root, f"/rerun-test {spec}")


def test_two_classes_of_one_variant_are_refused_before_they_run(root):
    shutil.copy(root / "registered/e2e/models" / MAIN, root / "registered/test_copy.py")
    with pytest.raises(InputError, match="both run tp4-ep4"):
        jobs(root, f"/rerun-test {MAIN} test_copy.py")


def test_files_are_not_imported(root):
    file = root / "registered/e2e/models" / MAIN
    file.write_text("open('imported', 'w')\n" + file.read_text())
    assert (len(jobs(root, f"/rerun-test {MAIN}")), (root / "imported").exists()) == (3, False)


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("README.md", set()),
        (f"registered/unit/models/{REGRESSIONS}", {REGRESSIONS}),
        (f"registered/e2e/models/{MAIN[:-3]}_bcg.py", {"tp4-ep4", "bcg"} | PAIRED),
        ("registered/e2e/models/test_deleted.py", set()),
        ("configs/suites/deepseek-v41-flash-gb300.yaml", DEEPSEEK | PAIRED | {TWIN}),
        ("configs/presets/deepseek-ai--DeepSeek-V4.1-Flash.yaml", DEEPSEEK | PAIRED),
        ("configs/references/cpu.json", {"one-rank", "tp2", "dp2"}),
        ("evals/graphgate_cpu/__main__.py", CPU),
        ("evals/graphgate/plan.py", DEEPSEEK | CPU | {REGRESSIONS}),
        (f"{ENGINE}/models/deepseek_v4.py", DEEPSEEK | {REGRESSIONS, TWIN}),
        (f"{ENGINE}/layers/engram.py", DEEPSEEK | {REGRESSIONS, TWIN}),
        (
            f"{ENGINE}/model_executor/runner/prefill_cuda_graph_runner.py",
            DEEPSEEK - {"dp4-ep4"} | {REGRESSIONS, TWIN},
        ),
        (f"{ENGINE}/layers/moe/topk.py", DEEPSEEK | PAIRED | {"one-rank", "ep2"}),
        (f"{ENGINE}/models/olmo2.py", set()),
        ("docs/advanced_features/deepseek_v4_cuda_graph.md", set()),
        (f"{ENGINE}/model_executor/runner/README.md", set()),
    ],
)
def test_changed_selects_what_depends_on_the_change(root, changed, expected):
    with (root / "configs/suites/cpu-parallel.yaml").open("a") as suite:
        suite.write("reference: ../references/cpu.json\n")
    assert variants(jobs(root, "/rerun-test -c", changed)) == expected


def test_each_job_says_why_it_was_selected(root):
    changed = [f"{ENGINE}/layers/dp_attention.py", "python/sglang/kernels/deepseek_v4_rope.cu"]
    comment = f"/rerun-test -c {MAIN[:-3]}_bcg.py"
    reasons = {job.variant: job.why for job in jobs(root, comment, changed[1]) if job.gpus}
    assert reasons["bcg"] == "the comment names it"
    assert reasons["dp4-ep4"] == "it guards kernels/deepseek_v4_rope.cu"
    named_only = {job.variant: job.why for job in jobs(root, comment) if job.gpus}
    assert named_only["tp4-ep4"].startswith("it is the baseline of ")
    reasons = {job.variant: job.why for job in jobs(root, comment, *changed) if job.gpus}
    assert reasons["dp4-ep4"] == "its twin runs srt/layers/dp_attention.py"


def test_the_files_that_select_no_gpu_test_are_named(root, project):
    options = []
    for name in ("layers/moe/topk.py", "models/olmo2.py"):
        options += ["--changed-file", f"{ENGINE}/{name}"]
    printed = project.cli("rerun-test", "/rerun-test -c", *options).stdout
    assert printed.rstrip().endswith("a twin that runs them: srt/models/olmo2.py.")


def test_a_changed_file_selects_the_tests_that_its_variants_name_as_a_first_stage(root, project):
    first_stage = "{bcg: {first_stage: [e2e/cpu/test_deepseek_v41_twin.py]}}"
    project.write("mine.yaml", f"extends: deepseek-v41-flash-gb300\nvariants: {first_stage}\n")
    shipped = (root / f"registered/e2e/models/{MAIN[:-3]}_bcg.py").read_text()
    project.write(
        "registered/test_mine.py", shipped.replace("deepseek-v41-flash-gb300", "../mine.yaml")
    )
    assert TWIN in variants(jobs(root, "/rerun-test -c", "registered/test_mine.py"))


@pytest.mark.parametrize(
    "spec",
    [
        "test/graphgate/registered/e2e/models/{}",
        "`registered/e2e/models/{}`",
        "\u200eregistered/e2e/models/{}",
    ],
)
def test_a_copied_path_selects_its_variant_with_the_baseline(root, spec):
    found = jobs(root, "/rerun-test " + spec.format(f"{MAIN[:-3]}_bcg.py::TestBCG.test_gsm8k"))
    assert [(job.tests, job.has_baseline) for job in found] == [
        (["TestTP4EP4.test_gsm8k"], False),
        (["TestBCG.test_gsm8k"], True),
    ]


def test_a_suites_path_selects_what_uses_it(root):
    assert variants(jobs(root, "/rerun-test x/configs/suites/cpu-expert-parallel.yaml")) == {
        "one-rank",
        "ep2",
    }


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("models/olmo2.py", True),
        ("lora/lora.py", True),
        ("a/b.cu", True),
        ("layers/README.md", False),
    ],
)
def test_changed_has_twins_chosen_for_the_engines_lines_before_any_gpu(root, changed, expected):
    found = jobs(root, "/rerun-test -c", f"{ENGINE}/{changed}")
    commands = [job.command[-3:] for job in found if job.is_for_the_change and not job.gpus]
    assert commands == ([["run", "--against", "main"]] if expected else [])


def test_an_engine_change_that_no_suite_guards_is_said_to_be_that(root, project):
    project.write("ci/runners.yaml", "runners: {big: {label: big, limit_minutes: 90}}")
    done = project.cli(
        "rerun-test", "/rerun-test -c", "--changed-file", f"{ENGINE}/models/olmo2.py"
    )
    assert f"no suite guards {ENGINE}/models/olmo2.py" in done.stdout


@pytest.mark.slow
def test_changes_from_git_and_one_command_to_run_them(project):
    def git(*args):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *args], check=True
        )

    test = "import unittest\nfrom graphgate.registry import register_cpu_ci\n"
    test += "register_cpu_ci(est_time=1, suite='s')\nclass T(unittest.TestCase):\n"
    test += "    def test(self): self.assertTrue({})\nif __name__ == '__main__': unittest.main()\n"
    project.write("registered/test_old.py", test.format(False))
    project.write("before é.txt", "text")
    git("init", "-qb", "main")
    git("add", ".")
    git("commit", "-qm", "first")
    git("checkout", "-qb", "work")
    git("mv", "before é.txt", "after.txt")
    git("commit", "-qm", "second")
    project.write("registered/test_new.py", test.format(True))
    assert {path.name for path in changes.from_git("main")} == {
        "before é.txt",
        "after.txt",
        "test_new.py",
    }
    assert project.cli("rerun-test", "/rerun-test --changed", "--run").returncode == 0
    assert project.cli("rerun-test", "/rerun-test --changed test_old.py", "--run").returncode == 1
    assert project.cli("rerun-test", "/rerun-test --changed", "--base", "nowhere").returncode == 2


def test_a_folder_above_the_checkout_does_not_make_its_files_sglangs(tmp_path, monkeypatch):
    checkout = tmp_path / "rust/checkout"
    checkout.mkdir(parents=True)
    monkeypatch.chdir(checkout)
    changed = [checkout / "suite.yaml", checkout / "python/sglang/a.py"]
    assert changes.of_the_engine(changed) == ["python/sglang/a.py"]
