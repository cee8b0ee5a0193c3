"""One build of SGLang against another, on checkouts of the scripted server.

test_against_verdicts.py has the cases that need only the two builds' answers.
"""

import shutil

import pytest

from checkout import GRAPH, GRAPH_FAULT, PINS, Checkout, suite
from graphgate import InputError, verdict
from graphgate.store.folder import RunFolder
from support import SCRIPTED, SERVER

pytestmark = pytest.mark.slow


@pytest.fixture
def checkout(project):
    return Checkout(project)


def against(project, checkout, other="main", **options):
    return project.run(against=other, repo=checkout.path, **options)


def outcomes(result):
    return {name: (each.verdict, each.origin) for name, each in result.variants.items()}


def test_uncommitted_edits_against_main_with_one_variant(project, checkout):
    file = suite(project, probes=["image"], evals={"gsm8k": project.math(60, None)})
    checkout.behave(image_drift=2, right=40)
    before = checkout.state()
    project.monkeypatch.chdir(checkout.path / "python")
    done = project.cli("run", file, "--against", "main", "--out", project.out)
    assert done.returncode == 1
    assert checkout.state() == before
    for says in ("unlike base on main", "The change brought this", checkout.first):
        assert says in done.stdout
    result = project.result()
    assert result["variants"]["base"]["evals"]["gsm8k"]["verdict"] == "fail"
    assert result["engine"]["commit"] == checkout.first
    assert len(result["engine"]["changes"]) == 16
    assert result["engine"]["version"] == "0.5.23"
    assert result["against"]["commit"] == checkout.first
    assert result["against"]["changes"] is None

    checkout.behave(comment="only")
    project.forget()
    assert against(project, checkout, out=project.path / "second").verdict == "pass"
    assert len(project.events("launch")) == 1  # main's answers were cached
    suite(project, probes=["image"], evals={"gsm8k": project.math(61, None)})
    against(project, checkout, out=project.path / "other-settings")
    assert len(project.events("launch")) == 3

    for path in list((project.out / "against").rglob("*.json*")):
        whole = path.read_bytes()
        path.unlink()
        assert verdict.judge(RunFolder(project.out)).verdict == "error", path
        path.write_bytes(whole)


def test_a_fault_of_one_variant_is_laid_at_the_line_that_brought_it(project, checkout):
    suite(project, GRAPH, probes=["image"])
    checkout.behave(**GRAPH_FAULT)
    broken = checkout.commit("Break the graph")
    result = against(project, checkout, checkout.first, engine=broken)
    assert outcomes(result) == {"base": ("pass", None), "graph": ("fail", "brought")}
    assert "look at \\_\\_init\\_\\_.py:2" in (project.out / "summary.md").read_text()


def test_an_eval_of_one_variant_alone_is_held_against_the_other_build(project, checkout):
    more = {"evals": {"gsm8k": project.math(60, None)}}
    suite(project, {"base": {}, "more": more}, probes=["text"])
    checkout.behave(comment="only")
    assert against(project, checkout).verdict == "pass"
    checkout.behave(right=40)
    assert outcomes(against(project, checkout, out="worse"))["more"] == ("fail", "brought")


@pytest.mark.parametrize(("variants", "expected"), [(["base", "new"], "pass"), (["new"], "error")])
def test_a_variant_that_main_cannot_run(project, checkout, variants, expected):
    suite(project, {"base": {}, "new": {"args": {"brand-new": True}}}, probes=["text"])
    flags = checkout.package / "srt/server_args.py"
    flags.write_text(flags.read_text().replace("trust-remote-code", "trust-remote-code brand-new"))
    assert against(project, checkout, variants=variants).verdict == expected
    assert "not compared with itself on main" in (project.out / "summary.md").read_text()


def test_a_baseline_in_its_own_environment_cannot_stand_in_for_a_new_variant(project, checkout):
    own = {"command": SERVER, "env": {"PYTHONPATH": str(SCRIPTED)}}
    suite(project, {"base": own, "new": {"args": {"brand-new": True}}}, probes=["text"])
    flags = checkout.package / "srt/server_args.py"
    flags.write_text(flags.read_text().replace("trust-remote-code", "trust-remote-code brand-new"))
    result = against(project, checkout)
    assert result.variants["new"].lead("error").kind == "not_on_other_build"


def test_a_main_that_crashes_leaves_no_verdict(project, checkout):
    suite(project, probes=["text"])
    checkout.behave(crash_with=[])
    checkout.commit("Crash")
    checkout.behave()
    result = against(project, checkout)
    assert result.verdict == "error"
    assert "the real cause" in result.reason


def test_a_server_that_imports_another_sglang_has_no_verdict(project, checkout):
    start = f"import runpy, sys; sys.path.insert(0, {str(SCRIPTED)!r})\n"
    project.write("serve.py", f"{start}runpy.run_path({SERVER[1]!r})\n")
    suite(project, server={"command": ["python", "serve.py"]})
    result = project.run(engine="main", repo=checkout.path)
    assert result.verdict == "error"
    assert f"it imported {SCRIPTED}" in result.reason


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
    suite(project, GRAPH, probes=["image"], evals={"gsm8k": project.math()})
    project.run(engine="main", repo=checkout.path, out="stored")
    checkout.behave(image_drift=2)
    copy = shutil.copytree(checkout.package, project.path / "plain/sglang").parent
    for name in GRAPH:
        result = project.run(engine=str(copy), against="stored", variants=[name], out=name)
        assert outcomes(result) == {name: ("fail", "brought")}
    assert project.cli("report", *GRAPH, "--out", project.out).returncode == 1
    assert [each["origin"] for each in project.result()["variants"].values()] == ["brought"] * 2
    suite(project, GRAPH, probes=["image"], evals={"gsm8k": project.math(9)})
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
    assert project.events("launch") == []
    assert not project.out.exists()


def test_a_file_that_a_flag_names_is_part_of_the_caches_key(project, checkout):
    suite(project, {"base": {"args": {"chat-template": "t.jinja"}}}, probes=["text"])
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
