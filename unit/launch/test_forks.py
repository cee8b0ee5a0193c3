"""The fork server, with a stand-in for the slow packages and for the server."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from graphgate.launch.forks import FORKS
from graphgate.launch.process import run_to_end
from support import alive, wait_for

pytestmark = pytest.mark.slow
COMMAND = [sys.executable, "-m", "graphgate_cpu.report"]
REPORT = """\
import json, os, sys
was_forked = "slow" in sys.modules
import slow
seen = {"forked": was_forked, "marks": list(slow.MARKS), "slow": slow.__file__}
slow.MARKS.append("mine")
os.environ["LEFT"], left = "behind", os.environ.get("LEFT")
print(json.dumps(seen | {"left": left, "own": os.environ.get("SGLANG_X"), "cwd": os.getcwd()}))
"""


@pytest.fixture(autouse=True)
def stand_ins(project, monkeypatch):
    project.write("site/graphgate_cpu/__init__.py", "")
    project.write("site/graphgate_cpu/preload.py", "def import_all():\n    import slow\n")
    project.write("site/graphgate_cpu/report.py", REPORT)
    project.write("site/slow.py", "MARKS = []\n")
    monkeypatch.setenv("PYTHONPATH", str(project.path / "site"))
    yield
    FORKS.close()


def report(env, cwd=None):
    return json.loads(asyncio.run(run_to_end(COMMAND, env, cwd)).lines[-1])


def test_nothing_leaks_from_one_launch_to_the_next(project):
    first, second = report({"SGLANG_X": "1"}, project.path / "site"), report({})
    assert first["forked"]
    assert (first["own"], first["cwd"]) == ("1", str(project.path / "site"))
    assert second["forked"]
    assert (second["marks"], second["left"], second["own"]) == ([], None, None)


def test_a_variable_that_an_import_may_read_gets_a_fresh_process():
    assert not report({"OMP_NUM_THREADS": "3"})["forked"]


def test_another_copy_of_an_imported_package_gets_a_fresh_process(project):
    copy = project.write("build/slow.py", "MARKS = []\n")
    assert report({"PYTHONPATH": str(copy.parent)})["slow"] == str(copy)


def test_a_builds_import_hook_runs(project):
    hook = project.write("hook/sitecustomize.py", "print('hooked')\n")
    lines = asyncio.run(run_to_end(COMMAND, {"PYTHONPATH": str(hook.parent)})).lines
    assert lines[0] == "hooked"
    assert json.loads(lines[1])["forked"]


def test_a_fork_server_that_crashes_only_costs_time(project):
    project.write("site/graphgate_cpu/preload.py", "import os\nos._exit(1)\n")
    assert not report({})["forked"]


@pytest.mark.parametrize("sleeper", ["slow.py", "graphgate_cpu/report.py"])
def test_no_process_outlives_a_killed_graphgate(project, sleeper):
    project.write(f"site/{sleeper}", "import time\nopen('sleeping', 'w')\ntime.sleep(600)\n")
    code = "import asyncio; from graphgate.launch.process import run_to_end as r;"
    parent = subprocess.Popen([sys.executable, "-c", f"{code}asyncio.run(r({COMMAND}, {{}}))"])
    wait_for((project.path / "sleeping").exists)
    pids = [child.pid for child in psutil.Process(parent.pid).children(recursive=True)]
    assert pids
    os.kill(parent.pid, signal.SIGKILL)
    parent.wait()
    wait_for(lambda: not alive(pids), seconds=20)
