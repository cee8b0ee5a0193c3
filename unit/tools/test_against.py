"""One build of SGLang against another, on checkouts of the scripted server."""

import json
import shutil

import pytest

from checkout import PINS, Checkout, suite
from graphgate import InputError, verdict
from graphgate.store.folder import RunFolder
from support import SCRIPTED, SERVER

pytestmark = pytest.mark.slow

GRAPH = {"base": {}, "graph": {"args": {"cuda-graph-backend-prefill": "breakable"}}}
GRAPH_FAULT = {"fault": "blind", "fault_needs": ["cuda-graph-backend-prefill"]}


@pytest.fixture
def checkout(project):
    return Checkout(project)


def against(project, checkout, other="main", **options):
    return project.run(against=other, repo=checkout.path, **options)


def outcomes(result):
    return {name: (own.verdict, own.origin) for name, own in result.variants.items()}


def test_uncommitted_edits_against_main_with_one_variant(project, checkout):
    file = suite(project, evals={"gsm8k": project.math(60, None)})
    checkout.behave(image_drift=2, right=40)
    before = checkout.state()
    project.monkeypatch.chdir(checkout.path / "python")
    done = project.cli("run", file, "--against", "main", "--out", project.out)
    assert (done.returncode, checkout.state()) == (1, before)
    for says in ("unlike base on main", "The change brought this", checkout.first):
        assert says in done.stdout
    result = project.result()
    assert result["variants"]["base"]["evals"]["gsm8k"]["verdict"] == "fail"
    ours, theirs = result["engine"], result["against"]
    assert (ours["commit"], theirs["commit"]) == (checkout.first, checkout.first)
    assert (len(ours["changes"]), theirs["changes"], ours["version"]) == (16, None, "0.5.23")

    checkout.behave(comment="only")
    project.forget()
    assert against(project, checkout, out=project.path / "second").verdict == "pass"
    assert len(project.events("launch")) == 1  # main's answers were cached
    suite(project, evals={"gsm8k": project.math(61, None)})
    against(project, checkout, out=project.path / "other-settings")
    assert len(project.events("launch")) == 3

    for path in list((project.out / "against").rglob("*.json*")):
        whole = path.read_bytes()
        path.unlink()
        assert verdict.judge(RunFolder(project.out)).verdict == "error", path
        path.write_bytes(whole)


def test_a_fault_that_is_brought_inherited_or_fixed(project, checkout):
    suite(project, GRAPH)
    checkout.behave(**GRAPH_FAULT)
    broken = checkout.commit("Break the graph")
    checkout.behave(**GRAPH_FAULT, comment="only")
    later = checkout.commit("A comment")
    for ours, theirs, expected, says in (
        (broken, checkout.first, ("fail", "brought"), "look at \\_\\_init\\_\\_.py:2"),
        (later, broken, ("fail", "inherited"), "already has it"),
        (checkout.first, broken, ("pass", "fixed"), "The change fixed graph"),
    ):
        result = against(project, checkout, theirs, engine=ours, out=ours)
        assert outcomes(result) == {"base": ("pass", None), "graph": expected}
        assert says in (project.path / ours / "summary.md").read_text()


def test_a_fix_of_one_variant_does_not_excuse_a_fault_in_all(project, checkout):
    suite(project, GRAPH)
    checkout.behave(**GRAPH_FAULT)
    checkout.commit("Break the graph")
    checkout.behave(image_drift=2)
    assert outcomes(against(project, checkout))["base"] == ("fail", "brought")


def test_a_change_that_lets_a_blind_model_see_passes(project, checkout):
    suite(project)
    checkout.behave(fault="blind")
    checkout.commit("Blind")
    checkout.behave()
    assert against(project, checkout).verdict == "pass"


def test_two_blind_builds_have_no_verdict_and_the_change_is_not_blamed(project, checkout):
    suite(project)
    checkout.behave(fault="blind")
    checkout.commit("Blind")
    checkout.behave(fault="blind", comment="only")
    result = against(project, checkout)
    assert outcomes(result) == {"base": ("error", "inherited")}
    assert "main already has it" in result.reason


def test_an_eval_of_one_variant_alone_is_held_against_the_other_build(project, checkout):
    suite(project, {"base": {}, "more": {"evals": {"gsm8k": project.math(60, None)}}})
    checkout.behave(comment="only")
    assert against(project, checkout).verdict == "pass"
    checkout.behave(right=40)
    assert outcomes(against(project, checkout, out="worse"))["more"] == ("fail", "brought")


@pytest.mark.parametrize(("variants", "expected"), [(["base", "new"], "pass"), (["new"], "error")])
def test_a_variant_that_main_cannot_run(project, checkout, variants, expected):
    suite(project, {"base": {}, "new": {"args": {"brand-new": True}}})
    flags = checkout.package / "srt/server_args.py"
    flags.write_text(flags.read_text().replace("trust-remote-code", "trust-remote-code brand-new"))
    assert against(project, checkout, variants=variants).verdict == expected
    assert "not compared with itself on main" in (project.out / "summary.md").read_text()


def test_a_baseline_in_its_own_environment_cannot_stand_in_for_a_new_variant(project, checkout):
    own = {"command": SERVER, "env": {"PYTHONPATH": str(SCRIPTED)}}
    suite(project, {"base": own, "new": {"args": {"brand-new": True}}})
    flags = checkout.package / "srt/server_args.py"
    flags.write_text(flags.read_text().replace("trust-remote-code", "trust-remote-code brand-new"))
    result = against(project, checkout)
    assert result.variants["new"].lead("error").kind == "not_on_other_build"


def test_a_main_that_crashes_leaves_no_verdict(project, checkout):
    suite(project)
    checkout.behave(crash_with=[])
    checkout.commit("Crash")
    checkout.behave()
    result = against(project, checkout)
    assert (result.verdict, "the real cause" in result.reason) == ("error", True)


def test_a_server_that_imports_another_sglang_has_no_verdict(project, checkout):
    start = f"import runpy, sys; sys.path.insert(0, {str(SCRIPTED)!r})\n"
    project.write("serve.py", f"{start}runpy.run_path({SERVER[1]!r})\n")
    suite(project, server={"command": ["python", "serve.py"]})
    result = project.run(engine="main", repo=checkout.path)
    assert (result.verdict, f"it imported {SCRIPTED}" in result.reason) == ("error", True)


@pytest.mark.parametrize(
    ("file", "text", "with_python", "expected"),
    [
        ("sgl-kernel/add.cu", "// faster\n", False, "error"),
        ("python/pyproject.toml", PINS.format("0.4.11"), False, "error"),
        ("python/pyproject.toml", PINS.format("0.4.11"), True, "pass"),
    ],
)
def test_compiled_parts_are_not_covered(project, checkout, file, text, with_python, expected):
    suite(project, probes=["text"])
    checkout.write(file, text)
    if with_python:
        checkout.behave(comment="too")
    assert against(project, checkout).verdict == expected
    assert "the overlay does not cover" in (project.out / "summary.md").read_text()


def test_a_folder_against_a_run_folder_and_shards_of_that(project, checkout):
    suite(project, GRAPH, evals={"gsm8k": project.math()})
    project.run(engine="main", repo=checkout.path, out="stored")
    checkout.behave(image_drift=2)
    copy = shutil.copytree(checkout.package, project.path / "plain/sglang").parent
    for name in GRAPH:
        result = project.run(engine=str(copy), against="stored", variants=[name], out=name)
        assert outcomes(result) == {name: ("fail", "brought")}
    assert project.cli("report", *GRAPH, "--out", project.out).returncode == 1
    assert [own["origin"] for own in project.result()["variants"].values()] == ["brought"] * 2
    suite(project, GRAPH, evals={"gsm8k": project.math(9)})
    with pytest.raises(InputError, match=r"gsm8k\.content_hash"):
        project.run(engine=str(copy), against="stored", out="refused")


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"against": "mian"}, "did you mean main"),
        ({"engine": "--help"}, "is no git ref"),
        ({"against": ""}, "is no git ref"),
        ({"against": "main", "repo": "model"}, "not a git checkout of SGLang"),
        ({"engine": "main", "base_url": "http://127.0.0.1:1"}, "a running server"),
    ],
)
def test_an_unknown_build_is_refused_before_any_launch(project, checkout, options, says):
    suite(project)
    with pytest.raises(InputError, match=says):
        project.run(**{"repo": checkout.path} | options)
    assert not (project.events("launch") or project.out.exists())


def history(checkout, culprit, broken=(), count=16, **fault):
    commits = []
    for number in range(count):
        checkout.behave(number=number, **fault if number >= culprit else {})
        if number in broken:
            checkout.write("python/sglang/__init__.py", f"raise ImportError('half done {number}')")
        commits.append(checkout.commit(f"Change {number}"))
        checkout.write("README.md", str(number))
        checkout.commit("Docs")
    return commits


def bisect(project, checkout, *more):
    ends = ["--good", checkout.first, "--bad", "main", "--repo", checkout.path]
    return project.cli("bisect", project.file, *ends, "--out", project.out, *more)


def test_bisect_steps_round_a_commit_that_does_not_start_and_resumes(project, checkout):
    suite(project, GRAPH, evals={"gsm8k": project.math()})
    commits = history(checkout, 11, [7], **GRAPH_FAULT)
    stopped = bisect(project, checkout, "--max-launches", 3)
    assert (stopped.returncode, "budget ran out" in stopped.stdout) == (3, True)
    assert len(project.events("launch")) == 2  # the third did not import
    found = json.loads(bisect(project, checkout, "--resume", "--json").stdout)
    assert (found["commit"], found["conclusive"]) == (commits[11], True)
    assert found["launches"] == len(project.events("launch")) + 1 <= 7
    assert (project.questions_asked(), found["table"][-1]["check"]) == ([], "image")
    done = bisect(project, checkout, "--resume")
    assert (done.returncode, "Change 11" in done.stdout) == (0, True)
    assert project.cli(*found["repeat"].split()[1:]).returncode == 1
    changed = bisect(project, checkout, "--resume", "--set", "drift_tolerance=0.1")
    assert (changed.returncode, "other settings" in changed.stderr) == (2, True)


def test_bisect_goes_on_to_the_evals_and_gives_a_range_that_skips_hide(project, checkout):
    suite(project, evals={"gsm8k": project.math(60, None)})
    commits = history(checkout, 2, [1], count=4, right=30)
    found = json.loads((done := bisect(project, checkout, "--json")).stdout)
    assert (done.returncode, found["commit"], found["suspects"]) == (3, None, commits[1:3])
    assert found["table"][-1]["check"] == "gsm8k"


def test_a_crash_that_main_does_not_have_fails_and_bisect_follows_it(project, checkout):
    suite(project, probes=["text"])
    commits = history(checkout, 2, count=4, crash_with=[])
    result = against(project, checkout, checkout.first, engine="main", out="run")
    assert outcomes(result) == {"base": ("fail", "brought")}
    assert "base crashes" in result.reason
    assert "the real cause" in result.reason
    assert "graphgate bisect" in (project.path / "run/summary.md").read_text()
    found = json.loads(bisect(project, checkout, "--json").stdout)
    assert found["commit"] == commits[2]
    assert found["hunks"] == [{"file": "__init__.py", "line": 2}]


def test_bisect_does_not_take_a_crash_for_the_wrong_answers_that_it_looks_for(project, checkout):
    suite(project, probes=["text"])
    for script in ({"comment": "first"}, {"crash_with": []}, {"comment": "mended"}):
        checkout.behave(**script)
        checkout.commit("Before the fault")
    checkout.behave(text_drift=2)
    culprit = checkout.commit("Drift")
    assert json.loads(bisect(project, checkout, "--json").stdout)["commit"] == culprit


def test_bisect_checks_both_ends_first(project, checkout):
    suite(project)
    history(checkout, 99, count=2)
    done = bisect(project, checkout)
    assert (done.returncode, "no variant fails at the bad end" in done.stdout) == (3, True)
    assert bisect(project, checkout, "--good", "main").returncode == 2


def test_bisect_launches_nothing_where_a_regression_tells_the_ends_apart(project, checkout):
    check = "self.assertNotIn('fault', sglang.BUILT_IN)"
    test = f"import sglang, unittest\nclass T(unittest.TestCase):\n    def test(self): {check}\n"
    project.write("checks/red.py", test)
    suite(project, {"base": {"regressions": "checks/red.py"}})
    commits = history(checkout, 1, count=3, fault="blind")
    found = json.loads(bisect(project, checkout, "--json").stdout)
    assert (found["commit"], found["launches"], project.events("launch")) == (commits[1], 0, [])


def test_a_file_that_a_flag_names_is_part_of_the_caches_key(project, checkout):
    suite(project, {"base": {"args": {"chat-template": "t.jinja"}}})
    for number, text in enumerate(("old", "newer")):
        project.write("t.jinja", text)
        project.forget()
        against(project, checkout, out=project.path / f"run-{number}")
        assert len(project.events("launch")) == 2


def test_a_branch_that_is_behind_is_told_so_and_its_checkout_stays_clean(project, checkout):
    file = suite(project, evals={"gsm8k": project.math(60, None)}, probes="none")
    checkout.behave(right=20)
    checkout.git("commit", "-qam", "A fault")
    fork = checkout.git("rev-parse", "HEAD")
    checkout.behave()
    checkout.git("commit", "-qam", "Its fix")
    checkout.git("checkout", "-q", fork)
    project.monkeypatch.chdir(checkout.path)
    done = project.cli("run", file, "--against", "main")
    assert f"Rebase, or run with --against {fork[:12]}" in done.stdout
    assert checkout.git("status", "--porcelain") == ""
