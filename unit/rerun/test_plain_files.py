"""The verdict on a registered file that has no variant."""

import pytest

from graphgate.preflight.runners import read_runners
from graphgate.rerun import command, jobs, select

pytestmark = pytest.mark.slow

FILE = """\
import os, sys, unittest
from graphgate.registry import register_cpu_ci
register_cpu_ci(est_time=1, suite="s")
{top}
class Passes(unittest.TestCase):
    def test(self): pass
class Skips(unittest.TestCase):
    def test(self): self.skipTest("not here")
class SkipsAtSetUp(Passes):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("not here")
class SkipsAPart(unittest.TestCase):
    def test(self):
        with self.subTest(1): self.skipTest("not here")
        with self.subTest(2): pass
class Fails(unittest.TestCase):
    def test(self): self.assertEqual(1, 2)
class Raises(unittest.TestCase):
    def test(self): raise KeyError("gone")
if __name__ == "__main__":
    {main}
"""
UNITTEST = "unittest.main()"
PYTEST = "import pytest; sys.exit(pytest.main([f'{__file__}::{name}' for name in sys.argv[1:]]))"
OWN_RESULT = "unittest.TextTestRunner(resultclass=Own).run(Passes('test'))"
SPAWNS = """\
import multiprocessing
def work(): pass
class Spawns(unittest.TestCase):
    def test(self):
        child = multiprocessing.get_context("spawn").Process(target=work)
        child.start(); child.join()
        self.assertEqual(child.exitcode, 0)
"""


def select_jobs(project, spec="test_it.py", top="", main=UNITTEST):
    project.monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # for speed
    project.write("registered/test_it.py", FILE.format(top=top, main=main))
    asked = command.parse(f"/rerun-test {spec}")
    return select.select(asked, project.path, [], read_runners(project.path))


def verdict_of(project, selected):
    jobs.run_job(selected[0], project.path, jobs.job_folder(project.out, 0))
    return jobs.gather(selected, project.out).verdict


@pytest.mark.parametrize("main", [UNITTEST, PYTEST], ids=["unittest", "pytest"])
@pytest.mark.parametrize(
    ("classes", "verdict"),
    [
        ("Passes", "pass"),
        ("Passes Skips SkipsAtSetUp", "pass"),
        ("SkipsAPart", "pass"),
        ("Skips SkipsAtSetUp", "error"),
        ("Passes Fails", "fail"),
        ("Passes Raises", "fail"),
    ],
)
def test_a_pass_needs_a_test_that_passed(project, main, classes, verdict):
    selected = select_jobs(project, main=f"sys.argv[1:] = {classes.split()}; {main}")
    assert verdict_of(project, selected) == verdict


@pytest.mark.parametrize(
    ("top", "main", "verdict"),
    [
        ("import not_installed", UNITTEST, "error"),
        ("", "print('no test runs')", "error"),
        ("", "unittest.TextTestRunner().run(unittest.TestSuite())", "error"),
        ("", "unittest.main(defaultTest='Fails', exit=False)", "fail"),
        ("", "unittest.main(defaultTest='Passes', exit=False); os._exit(0)", "pass"),
        ("", "unittest.main(defaultTest='Passes', exit=False); os._exit(9)", "error"),
        ("class Own(unittest.TextTestResult): pass", OWN_RESULT, "pass"),
        (SPAWNS, "unittest.main(defaultTest='Spawns')", "pass"),
        ("import helper", "unittest.main(defaultTest='Passes')", "pass"),
    ],
)
def test_the_file_runs_as_a_script(project, top, main, verdict):
    project.write("registered/helper.py", "")
    assert verdict_of(project, select_jobs(project, top=top, main=main)) == verdict


@pytest.mark.parametrize(("case", "code"), [("Passes", 0), ("Fails.test", 1), ("Skips", 3)])
def test_the_command_runs_the_selected_tests_alone(project, case, code):
    select_jobs(project)
    done = project.cli("rerun-test", f"/rerun-test test_it.py::{case}", "--run")
    assert done.returncode == code, done.stdout


@pytest.mark.parametrize("record", [None, b"", b"\xff[", b'{"passed": -1}', b'{"passed": "all"}'])
def test_a_lost_or_damaged_record_is_no_verdict(project, record):
    project.write("out/job-0/exit-code", "0")
    if record is not None:
        project.write("out/job-0/tests.json", record)
    assert jobs.gather(select_jobs(project), project.out).verdict == "error"
