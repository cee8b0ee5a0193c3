"""What graphgate has started is gone after `kill -9`, however busy it is."""

import contextlib

import psutil
import pytest

from support import alive, scripted, wait_for

pytestmark = pytest.mark.slow

# A regular expression that backtracks holds the interpreter's lock, so no thread of its own could
# end the process.
BUSY = "pathlib.Path('busy').touch(); re.match('(a+)+b', 'a' * 40)"
TEST = f"""\
import pathlib, re, unittest
from graphgate.registry import register_cpu_ci
register_cpu_ci(est_time=1, suite="s")
{BUSY}
if __name__ == "__main__":
    unittest.main()
"""


def survivors(project, *command):
    """Kill graphgate once a child is busy, and give the commands of what is left after a while."""
    running = project.start(*command)
    wait_for((project.path / "busy").exists)
    started = psutil.Process(running.pid).children(recursive=True)
    running.kill()
    running.wait()
    running.stdout.close()
    with contextlib.suppress(AssertionError):
        wait_for(lambda: not alive(process.pid for process in started), seconds=8)
    left = []
    for process in started:
        if alive([process.pid]):
            left.append(process.cmdline())
            process.kill()
    return left


def test_a_grader_and_what_it_has_started(project):
    code = "import pathlib, re, subprocess\ndef grade(reply, answer):\n"
    project.write("g.py", f"{code}  subprocess.Popen(['sleep', '60']); {BUSY}")
    questions = project.rows("q.jsonl", [{"question": "Question 1?", "answer": "1"}])
    project.suite(evals={"own": {"data": questions, "grader": "g.py:grade", "threshold": 1}})
    assert survivors(project, "run", project.file) == []


def test_the_import_of_a_registered_test(project):
    project.write("registered/test_busy.py", TEST)
    project.suite({"base": scripted() | {"regressions": ["test_busy.py"]}})
    assert survivors(project, "check", project.file) == []


def test_a_job_of_rerun_test(project):
    project.write("registered/test_busy.py", TEST)
    assert survivors(project, "rerun-test", "/rerun-test test_busy.py", "--run") == []
