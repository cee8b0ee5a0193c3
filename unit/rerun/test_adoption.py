"""After `init --ci`, every shipped test can be named, however its path is written."""

import subprocess

import pytest

from graphgate import InputError
from graphgate.common import project as projects
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.preflight.runners import read_runners
from graphgate.rerun import command, select, specs
from graphgate.starters import ci, write_new
from support import ROOT

SHIPPED = sorted(path.relative_to(ROOT) for path in ROOT.glob("registered/**/test_*.py"))


def adopt(project):
    """Do what `init --ci` does, and return the project's root."""
    subprocess.run(["git", "init", "-q"], check=True)
    write_new(ci.set_up().files)
    return projects.own_root()


def selected_files(root, spec):
    asked = specs.own_part(command.parse(f"/rerun-test {spec}"), root)
    return {job.file for job in select.select(asked, root, [], read_runners(root))}


@pytest.fixture(params=["plain", "sglang"])
def root(request, project):
    if request.param == "sglang":
        project.write("python/sglang/__init__.py", "")
    return adopt(project)


def test_every_shipped_test_can_be_named(root):
    names = [path.as_posix() for path in SHIPPED]
    assert selected_files(root, " ".join(names)) == set(names)


def test_a_path_can_be_written_in_any_way(project, root):
    name = "registered/unit/models/test_deepseek_v41_bcg_multimodal.py"
    in_the_pull_request = (root / name).relative_to(project.path)
    for spec in (
        f"./{name}",
        name.removeprefix("registered/"),
        f"\u200e{in_the_pull_request}\u200e",
        f"`{in_the_pull_request}`",
        f"https://github.example/org/repo/blob/main/{in_the_pull_request}",
        root / name,
    ):
        assert selected_files(root, spec) == {name}, spec


def test_a_shipped_test_with_no_runner_does_not_stop_the_check_of_another_suite(project):
    project.write("ci/runners.yaml", "runners: {cpu: {label: small, limit_minutes: 60}}")
    root = adopt(project)
    assert preflight(Request(project.suite()), to_run=False).variants
    with pytest.raises(InputError, match="asks for the runner `4-gpu-gb300`"):
        selected_files(root, "test_deepseek_v41_flash_gb300.py")
