"""From an edit to the line that broke it, on checkouts of the scripted server."""

import json
import shlex
import subprocess
import sys

import pytest

from change.made_changes import FILE, edited
from checkout import Checkout, suite
from graphgate import InputError
from graphgate.runner import answer_cache
from graphgate.store.folder import RunFolder

pytestmark = pytest.mark.slow

GRAPH = {"base": {}, "graph": {"args": {"cuda-graph-backend-prefill": "breakable"}}}


@pytest.fixture
def checkout(project):
    made = Checkout(project)
    start = 'from sglang.srt.tuning import script\n__version__ = "0.5.23"\nBUILT_IN = script()\n'
    made.write("python/sglang/__init__.py", start)
    edit(made)
    made.first = made.commit("Tuning")
    suite(project)
    project.monkeypatch.chdir(made.path)
    return made


def edit(checkout, *replacements):
    checkout.write(f"python/sglang/{FILE}", edited(*replacements))


def run(project, *more):
    return project.cli("run", project.file, "--against", "main", "--out", project.out, *more)


def test_a_change_that_never_ran_has_no_verdict(project, checkout):
    edit(checkout, ("x = 0", "x = 1  # <b>"), ("y = 0", "y = 1"))
    done = run(project)
    assert done.returncode == 3
    assert "0 of 2 changed lines ran" in done.stdout
    assert f"{FILE}:20,22" in done.stdout
    assert project.result()["change"] == {FILE: {"changed": 2, "ran": 0}}
    page = (project.out / "report.html").read_text()
    assert "did not run</b><td>+     x = 1  # &lt;b&gt;" in page


@pytest.mark.parametrize("content", [b"def f(:\n", b"x = '\xff'\n"])
def test_a_file_that_does_not_compile_is_refused_before_any_launch(project, checkout, content):
    (checkout.package / "srt/unused.py").write_bytes(content)
    with pytest.raises(InputError, match=r"srt/unused.py does not compile: .*line 1"):
        project.run(against="main")


def test_with_no_suite_the_run_of_one_is_left_alone(project, checkout):
    run(project)
    done = project.cli("run", "--against", "main", "--resume", "--out", project.out)
    assert "holds the run of a suite" in done.stderr
    assert project.result()["verdict"] == "pass"


def test_shards_count_their_lines_together(project, checkout):
    suite(project, GRAPH)
    edit(checkout, ("d += 0", "d -= 0"))
    results = [
        project.run(against="main", variants=[name], out=project.path / name) for name in GRAPH
    ]
    assert [result.verdict for result in results] == ["error", "pass"]
    merged = project.cli("report", *(project.path / name for name in GRAPH), "--out", project.out)
    assert "PASS  every gate held, and 1 of 1 changed lines ran" in merged.stdout


def test_mains_newer_commits_are_no_part_of_the_change(project, checkout):
    edit(checkout, ("b = 0", "b = 1"))
    checkout.commit("Main goes on")
    checkout.git("checkout", "-q", checkout.first)
    edit(checkout, ("x = 0", "x = 1"))
    assert run(project).returncode == 3
    assert project.result()["change"] == {FILE: {"changed": 1, "ran": 0}}


def test_a_server_that_cannot_record_says_so(project, checkout):
    container = ["env", "-u", "GRAPHGATE_WATCH", sys.executable, "-m", "sglang.launch_server"]
    suite(project, server={"command": container})
    edit(checkout, ("x = 0", "x = 1"))
    assert "PASS  every gate held, but changed lines could not be recorded" in run(project).stdout
    assert project.result()["change"] == {FILE: {"changed": 1, "ran": None}}


def test_recording_ends_before_a_timed_check(project, checkout):
    server = checkout.package / "launch_server.py"
    spy = '    if event["event"] == "chat":\n'
    spy += '        event["watched"] = os.path.exists(os.environ.get("GRAPHGATE_WATCH", ""))\n'
    server.write_text(
        server.read_text().replace("def note(**event):\n", f"def note(**event):\n{spy}")
    )
    suite(project, probes=["text"], long_prompts={"lengths": [64, 128], "repeats": 1})
    run(project)
    watched = [event["watched"] for event in project.events("chat") if "watched" in event]
    assert watched[0]
    assert not watched[-1]


@pytest.mark.parametrize(("old", "new", "code"), [("d += 0", "d -= 0", 0), ("x = 0", "x = 1", 1)])
def test_a_file_of_classes_is_red_only_if_none_of_them_ran_the_change(
    project, checkout, old, new, code
):
    suite(project, GRAPH, probes=["text"])
    edit(checkout, (old, new))
    classes = "".join(
        f"class Test{name}(VariantMixin, unittest.TestCase):\n"
        f"    suite, variant = 'suite.yaml', '{name}'\n"
        for name in GRAPH
    )
    start = "import unittest\nfrom graphgate.mixins import Runner, VariantMixin\n"
    classes += "@unittest.skip('off')\nclass TestLast(Testbase): pass\n"
    file = project.write("test_it.py", f"{start}{classes}unittest.main(testRunner=Runner)\n")
    project.monkeypatch.setenv("GRAPHGATE_AGAINST", "main")
    done = subprocess.run([sys.executable, file], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    assert ("NoVerdictError: The change was not tested" in done.stderr) == bool(code)


def hunks(project, *words):
    done = project.cli(*words, "--json", "--out", project.path / "bisect")
    assert done.returncode == 0, done.stdout + done.stderr
    found = json.loads(done.stdout)
    assert {hunk["file"] for hunk in found["hunks"]} == {FILE}
    return [hunk["line"] for hunk in found["hunks"]], found


def test_the_printed_bisect_starts_from_the_run_and_skips_what_never_ran(project, checkout):
    harmless = [("b = 0", "b = 1"), ("x = 0", "x = 1"), ("y = 0", "y = 1"), ("a = 0", "a = 0  # c")]
    edit(checkout, *harmless, ("d = 0", "d = 2"))
    (advice,) = (line for line in run(project).stdout.splitlines() if "Next:" in line)
    project.forget()
    found_lines, found = hunks(project, *shlex.split(advice)[2:])
    assert found_lines == [13]
    assert found["commit"] is None
    assert "of which 3 never ran or changed no code" in found["about_hunks"]
    assert found["launches"] == len(project.events("launch")) <= 2
    assert {trial["check"] for trial in found["table"]} == {"image"}


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (
            [("a = 0", "a = 0 * 1"), ("b = 0", "b = 1"), ("c = 0", "c = 2"), ("d = 0", "d = -0")],
            [9, 11],
        ),
        (
            [("import sys", "import sys, math"), ("b = 0", "b = 1"), ("d = 0", "d = math.e")],
            [1, 13],
        ),
    ],
    ids=["only together", "not without its import"],
)
def test_bisect_goes_on_inside_the_commit(project, checkout, edits, expected):
    edit(checkout, *edits)
    commit = checkout.commit("Several hunks")
    checkout.write("python/sglang/later.py", "A = 1\n")
    found_lines, found = hunks(project, "bisect", project.file, "--good", "main^", "--bad", ".")
    assert found["commit"] == commit
    assert found_lines == expected
    assert "error" not in [trial["verdict"] for trial in found["table"]]


@pytest.mark.parametrize("line", ["_ = 1", "_ = 2", "_ = 3"])
def test_half_of_a_harmless_move_is_not_blamed(project, checkout, line):
    edit(checkout, ("a = 0", "a = 2"), ("    d = 0\n", "    d = 0\n    a -= 2\n"))
    checkout.commit("Two that cancel")
    edit(checkout, ("a = 0\n", "a = 2\n    a -= 2\n    _ = 0\n"), (line, "a += 3"))
    found_lines, _ = hunks(project, "bisect", project.file, "--good", "main", "--bad", ".")
    text = (checkout.package / FILE).read_text().splitlines()
    assert any("a += 3" in "".join(text[at - 1 : at + 2]) for at in found_lines)


def test_a_hunk_that_seemed_not_to_run_is_still_found(project, checkout):
    """Its file's functions never ran, but another file reads its constant."""
    constants = "BIAS = {}\n\n\ndef never():\n    pass\n"
    checkout.write("python/sglang/srt/constants.py", constants.format(0))
    imported = ("BIAS = 0", "from sglang.srt.constants import BIAS")
    edit(checkout, imported)
    checkout.commit("Constants")
    checkout.write("python/sglang/srt/constants.py", constants.format(2))
    edit(checkout, imported, ("b = 0", "b = 1"))
    assert "the only changed code" not in run(project).stdout
    done = project.cli("bisect", project.file, "--good", "main", "--bad", ".", "--json")
    assert json.loads(done.stdout)["hunks"] == [{"file": "srt/constants.py", "line": 1}]


@pytest.mark.parametrize(
    ("words", "says"),
    [([], "say what to run"), (["--against", "main", "--variant", "x"], "--variant needs a suite")],
)
def test_with_no_suite_there_must_be_a_change_to_go_by(project, checkout, words, says):
    done = project.cli("run", *words)
    assert done.returncode == 2
    assert says in done.stderr


def test_for_a_change_mains_baseline_is_cached_with_the_variants_that_it_answered_for(
    project, checkout
):
    suite(project, GRAPH, probes=["text"])
    project.run(against="main")
    both = RunFolder(project.out).against.manifest().model_copy(update={"only_the_change": True})
    alone = both.model_copy(update={"steps": {"base": both.steps["base"]}})
    assert answer_cache._entries(both)["base"] != answer_cache._entries(alone)["base"]


def test_main_is_asked_only_for_the_variants_that_the_cache_lacks(project, checkout):
    suite(project, GRAPH, probes=["text"])
    project.run(against="main", variants=["base"])
    project.forget()
    project.run(against="main", out=project.path / "both")
    assert len(project.events("launch")) == 3
