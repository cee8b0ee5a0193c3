"""Our own CI: that every test has a job, that no skip goes unnoticed, and the public data."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import datasets
import pytest
import yaml

import declared_skips
import fetch_data
import support
import sweep
from graphgate.questions import rows
from parts import Part, part_of
from support import ROOT, png


def workflow(name):
    return yaml.safe_load((ROOT / ".github/workflows" / name).read_text())


def targets_of_each_job():
    jobs = workflow("pr.yml")["jobs"]["test"]["strategy"]["matrix"]["include"]
    return [job["targets"].split() for job in jobs]


def commands_of(*targets):
    """Return what make would run, in a copy of the environment that knows no outer make."""
    command = ["make", "--dry-run", "PYTEST_FLAGS=-p declared_skips", *targets]
    env = {"PATH": os.environ["PATH"]}
    return subprocess.check_output(command, cwd=ROOT, env=env, text=True)


def parts_run_by(*targets):
    return sorted(re.findall(r"--part (\w+)", commands_of(*targets)))


def test_each_part_runs_in_one_job_of_a_pull_request():
    parts = []
    for targets in targets_of_each_job():
        parts += parts_run_by(*targets)
    assert sorted(parts) == sorted(Part)


def test_make_test_runs_all_but_the_two_long_parts():
    assert parts_run_by("test") == ["real", "slurm", "unit"]


def test_a_job_runs_the_whole_of_its_part_and_allows_no_undeclared_skip():
    commands = re.findall(r"bin/pytest (.*)", commands_of("test", *Part))
    assert len(commands) > len(Part)
    for command in commands:
        choosing_tests = re.sub(
            r"--(dist|numprocesses|part) \w+|--no-loadscope-reorder", "", command
        )
        assert choosing_tests.split() == ["-p", "parts", "-p", "declared_skips"]


def test_pytest_finds_every_test_file():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["pytest"]["ini_options"]
    for folder in ("ci", "configs", "docs", "evals"):
        assert list((ROOT / folder).rglob("test_*.py")) == []
    assert settings["testpaths"] == ["unit", "registered"]


def test_the_nightly_sweeps_every_shipped_suite():
    shipped = {file.stem for file in (ROOT / "configs/suites").iterdir()}
    assert set(sweep.shipped_suites()) == shipped  # one for GPUs, as its rehearsal

    steps = workflow("sweep.yml")["jobs"]["sweep"]["steps"]
    (command,) = [step["run"] for step in steps if "ci/sweep.py" in step.get("run", "")]
    assert "--suite" not in command


@pytest.mark.parametrize(
    ("file", "marks", "part"),
    [
        ("unit/anything/test_new.py", {"engine", "slow"}, Part.UNIT),
        ("unit/test_real_twins.py", {"engine"}, Part.REAL),
        ("registered/e2e/cpu/test_new.py", set(), Part.REAL),
        ("unit/test_real_engine.py", {"engine", "long"}, Part.LONG),
        ("registered/e2e/cpu/test_smolvlm_parallel.py", set(), Part.LONG),
        ("registered/e2e/cpu/test_deepseek_v41_twin.py", set(), Part.LONG),
        ("unit/cluster/test_jobs.py", {"slow"}, Part.SLURM),
        ("unit/cluster/test_jobs.py", {"long"}, Part.CLUSTER),
        ("unit/cluster/test_real_layouts.py", {"engine"}, Part.CLUSTER),
    ],
)
def test_the_part_of_a_test(file, marks, part):
    assert (ROOT / file).exists() or "new" in file
    assert part_of(file, marks) is part


def run_pytest(project, *options):
    """Run pytest with our plugins in the project's folder. Give each test's outcome, in order."""
    project.write("pytest.ini", "[pytest]\nmarkers =\n  long\n  slow\n")
    env = os.environ | {"PYTHONPATH": str(ROOT / "unit"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-v", "-p", "parts", *options]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    return done, dict(re.findall(r"(?m)^\S+::(test_\w+) ([A-Z]+)", done.stdout))


def test_only_the_chosen_parts_run_and_the_slow_files_come_first(project):
    marked = "import pytest\n@pytest.mark.{0}\ndef test_{0}(): pass\n"
    project.write("unit/test_a.py", "def test_quick(): pass")
    project.write("unit/test_b.py", marked.format("slow"))
    project.write("unit/test_c.py", marked.format("long"))
    project.write("unit/test_real_d.py", "def test_real(): pass")
    _, outcomes = run_pytest(project, "--part", "unit", "--part", "real")
    assert list(outcomes) == ["test_real", "test_slow", "test_quick"]


SKIPPING = """\
import unittest
import pytest

def test_passing(): pass
def test_in_the_body(): pytest.skip("no Slurm")
@pytest.mark.skipif(True, reason="no Slurm")
def test_by_a_mark(): pass
@pytest.mark.xfail(reason="broken")
def test_expected_to_fail(): assert False
def test_with_the_reason_of_another(): pytest.skip("bcg needs 4 GPUs, and this machine shows 0")
class TestCase(unittest.TestCase):
    def test_of_unittest(self): self.skipTest("no Slurm")
"""
ON_GPUS = """\
import unittest

class TestOnGpus(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("bcg needs 4 GPUs, and this machine shows 0")
    def test_declared(self): pass
class TestBroken(unittest.TestCase):
    def test_for_another_reason(self): self.skipTest("no Slurm")
"""


def test_in_ci_only_a_declared_skip_is_no_failure(project):
    project.write("unit/test_skipping.py", SKIPPING)
    project.write("registered/e2e/models/test_on_gpus.py", ON_GPUS)
    done, outcomes = run_pytest(project, "-p", "declared_skips")
    assert outcomes == {
        "test_declared": "SKIPPED",
        "test_for_another_reason": "FAILED",
        "test_passing": "PASSED",
        "test_in_the_body": "FAILED",
        "test_by_a_mark": "ERROR",
        "test_expected_to_fail": "FAILED",
        "test_with_the_reason_of_another": "FAILED",
        "test_of_unittest": "FAILED",
    }
    assert "not declared in unit/declared_skips.py: no Slurm" in done.stdout
    assert done.returncode == pytest.ExitCode.TESTS_FAILED


def test_in_ci_a_file_that_skips_as_it_is_imported_fails_on_a_worker_too(project):
    project.write("test_passing.py", "def test_passing(): pass")
    project.write("test_whole.py", "import pytest\npytest.importorskip('no_such_package')")
    done, _ = run_pytest(project, "-p", "declared_skips", "-p", "xdist", "--numprocesses", "1")
    assert "not declared in unit/declared_skips.py: could not import" in done.stdout
    assert done.returncode == pytest.ExitCode.TESTS_FAILED


def test_ci_run_loads_that_plugin():
    last_command = (ROOT / ".ci/run").read_text().splitlines()[-1]
    assert last_command.startswith('make PYTEST_FLAGS="-p declared_skips" ')


def test_each_declared_skip_names_tests_that_exist():
    for skip in declared_skips.DECLARED:
        for pattern in skip.tests:
            file, _, name = pattern.partition("::")
            matching = list(ROOT.glob(file))
            assert matching, pattern
            if "*" not in file:
                assert f"def {name.rstrip('*')}" in matching[0].read_text(), pattern


def test_without_the_public_data_its_tests_skip_as_declared(monkeypatch, tmp_path):
    monkeypatch.setattr(support, "DATA_FOLDERS", [tmp_path])
    with pytest.raises(pytest.skip.Exception) as skipped:
        support.shared(fetch_data.GSM8K_FILE)
    declared = declared_skips.WITHOUT_DOWNLOADED_DATA
    assert declared.covers(declared.tests[-1], skipped.value.msg)


def test_on_github_the_data_is_downloaded_before_the_tests_that_read_it():
    needing_data = set()
    for pattern in declared_skips.WITHOUT_DOWNLOADED_DATA.tests:
        needing_data.add(part_of(pattern.partition("::")[0], marks=()))
    for targets in targets_of_each_job():
        if needing_data.intersection(targets):
            assert targets[0] == "data"
    folder = re.search(r"ci/fetch_data.py (\S+)", commands_of("data"))[1]
    assert ROOT / folder in support.DATA_FOLDERS


@pytest.fixture
def hub(monkeypatch):
    """Stand in for the Hub. Gives the rows of each of its data sets, for a test to change."""
    image = {"bytes": png(), "path": "1.png"}
    ids = ["test_Not_In_The_Sample", *reversed(fetch_data.MMMU_PRO_SAMPLE)]
    tables = {
        "openai/gsm8k": [{"question": "1 + 1?", "answer": "#### 2"}],
        "MMMU/MMMU_Pro": [{"id": name, "image_1": image, "image_2": None} for name in ids],
    }

    def load_dataset(repository, *_, **__):
        return datasets.Dataset.from_list(tables[repository])

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    return tables


def rows_in(file):
    return [row for row, _ in rows.from_file(Path(file))]


def test_the_download_keeps_gsm8k_and_the_sample_of_mmmu_pro(hub, tmp_path):
    fetch_data.main(tmp_path)
    assert rows_in(tmp_path / fetch_data.GSM8K_FILE) == hub["openai/gsm8k"]
    assert rows_in(tmp_path / fetch_data.MMMU_PRO_FILE) == hub["MMMU/MMMU_Pro"][:0:-1]


def test_the_download_fails_if_a_question_has_left_the_hub(hub, tmp_path):
    hub["MMMU/MMMU_Pro"].pop()
    with pytest.raises(SystemExit, match="no longer has test_Art_113"):
        fetch_data.main(tmp_path)
