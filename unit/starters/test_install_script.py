"""The install script that `init --ci` writes, run as it is, with the real pip and uv."""

import json
import os
import shutil
import subprocess

import pytest

import from_wheel
from builds import Checkout
from graphgate.engine import releases

pytestmark = [pytest.mark.slow, pytest.mark.engine]

RUNNERS_DISK = 14e9
REPORT = """\
import json, sglang.srt.entrypoints.http_server, graphgate_cpu
from importlib import metadata
print(json.dumps([sglang.__file__, [package.name for package in metadata.distributions()]]))
"""


@pytest.fixture
def runner(project):
    """Gives a function that runs a command as a workflow's step does."""
    prefix = project.path / "runner"
    env = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    env["PATH"] = f"{from_wheel.system_python(prefix)}:{os.defpath}"
    env["GITHUB_ENV"] = str(project.path / "later-steps.env")

    def step(*command):
        return subprocess.run(command, env=env, capture_output=True, text=True)

    yield step
    shutil.rmtree(prefix)  # pytest would keep its gigabytes


def script_in(folder, project):
    project.monkeypatch.chdir(folder)
    assert project.cli("init", "--ci").returncode == 0
    [script] = folder.glob("**/ci/install")
    return script


@pytest.mark.parametrize("where", ["in SGLang", pytest.param("elsewhere", marks=pytest.mark.long)])
def test_a_free_runner_gets_what_twins_need_and_has_room_for_it(project, runner, where):
    folder = project.path / "repository"
    if where == "in SGLang":
        home = Checkout(folder).package
    else:
        from_wheel.run("git", "init", "-q", folder)
        home = project.path / "runner"
    done = runner("bash", script_in(folder, project), "cpu")
    assert done.returncode == 0, done.stdout + done.stderr

    report = runner("python3", "-P", "-c", REPORT)
    assert report.returncode == 0, report.stderr
    origin, names = json.loads(report.stdout.splitlines()[-1])
    assert origin.startswith(str(home))
    assert "sglang-router" in map(str.lower, (name.replace("_", "-") for name in names))
    assert not [name for name in names if name.startswith(("flashinfer", "sglang-kernel"))]
    used = int(from_wheel.run("du", "-sb", project.path / "runner").split()[0])
    assert used < RUNNERS_DISK - 4e9  # which leaves room for the checkout, the builds and a model


@pytest.mark.long
def test_a_gpu_runner_gets_graphgate_alone_and_must_have_its_own_sglang(project, runner):
    from_wheel.run("git", "init", "-q")
    script = script_in(project.path, project)
    done = runner("bash", script, "gpu")
    assert done.returncode == 1
    assert "python3 has no SGLang" in done.stderr
    assert runner("bash", script).returncode == 0
    assert runner("python3", "-P", "-m", "graphgate", "--version").returncode == 0
    assert runner("python3", "-c", "import torch").returncode == 1


def test_make_installs_the_release_that_we_lead_with():
    assert f"\nsglang=={releases.LEAD}\n" in (from_wheel.ROOT / "constraints.txt").read_text()
