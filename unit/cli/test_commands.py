"""What people expect of a command line, and of a failure's own account of itself."""

import itertools
import json
import re
import shlex
import subprocess
import time
from importlib import metadata
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from browser import opened
from graphgate import InputError, cli, load_suite
from graphgate.cli import options
from graphgate.common import heartbeat
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.suite.load import read_suite
from graphgate.tools.record import record
from support import scripted, wait_for


def said(*words):
    return CliRunner().invoke(cli.app, words).output


def test_version_help_completion_and_lists(project):
    assert said("--version") == f"graphgate {metadata.version('graphgate')}\n"
    assert "completion" in said("-h")
    assert "examples" in said("run", "-h")
    assert "many-images" in said("list", "probes")
    assert "cpu-demo" in said("list", "suites")
    assert "ocrbench" in said("list", "evals")
    assert "variants" in json.loads(said("schema"))["properties"]


@pytest.mark.parametrize(
    ("key", "fix"),
    [
        ("limit", "graphgate calls it `examples`"),
        ("num_threads", "graphgate calls it `concurrency`"),
        ("min_tokens", "send it as `extra_body"),
        ("deadline", "at the top level"),
        ("treshold", "did you mean threshold"),
        ("top_n", "use one of"),
    ],
)
def test_a_hint_is_right_or_absent(project, key, fix):
    with pytest.raises(InputError, match=fix):
        load_suite(project.suite(evals={"gsm8k": {key: 1}}))


def test_another_tools_option_gets_a_pointer():
    for flag, ours in (("--limit=5", "--examples N"), ("--num-threads", "concurrency")):
        with pytest.raises(InputError, match=ours):
            options.refuse_other_tools(["run", "suite", flag])


def test_an_eval_needs_a_threshold_or_another_side(project):
    project.suite(evals={"gsm8k": project.math(threshold=None)})
    with pytest.raises(InputError, match=r"suite.yaml:\d+: `threshold` is missing"):
        preflight(Request(project.file))


def test_set_reaches_any_key(project):
    project.suite({"v3.5": scripted({"dtype": "half"}), "own": {"evals": {"drawn": {}}}})
    sets = ["variants.v3.5.args.tp_size=2", "variants.v3.5.args.dtype=null", "evals.*.examples=3"]
    suite, problems = read_suite(project.file, sets)
    assert problems == []
    assert suite.variants["v3.5"].args == {"tp-size": "2"}
    assert [own.examples for own in suite.of("own").spec.evals.values()] == [3, 3]
    for wrong, says in [
        ("margin", "not KEY=VALUE"),
        ("variants.onw.args.x=1", "did you mean own"),
        ("server.args={api-key: hush", r"`--set server.args` is not valid YAML(?!.*hush)"),
        ("evals.*.x.*=1", "matches nothing"),
        ("evals.gsm8k.limit=1", "the command line: unknown key"),
    ]:
        with pytest.raises(InputError, match=says):
            preflight(Request(project.file, overrides=[wrong]))


def test_silence_is_broken(monkeypatch):
    monkeypatch.setattr(heartbeat, "_SILENCE_SECONDS", 0.05)
    beat, lines = heartbeat.Heartbeat(), []
    beat.doing = "base: launching"
    with beat.beating(lines.append):
        for _ in range(3000):
            time.sleep(0 if lines else 0.01)
    assert lines[0].endswith("base: launching")


def test_a_long_silence_is_broken_ever_more_seldom(monkeypatch):
    """On a clock that gains the shortest silence whenever it is read."""
    monkeypatch.setattr(heartbeat, "_SILENCE_SECONDS", 0.01)
    monkeypatch.setattr(heartbeat, "time", SimpleNamespace(monotonic=lambda: next(ticks) / 100))
    ticks = itertools.count()
    beat, lines = heartbeat.Heartbeat(), []
    with beat.beating(lambda text: (lines.append(text), beat.heard())):
        wait_for(lambda: len(lines) == 5)
    assert next(ticks) > 1 + 3 + 9 + 27 + 81


@pytest.mark.parametrize("words", [[], ["run"], ["bisect"], ["preset", "add"]])
def test_help_shows_no_python_types(project, words):
    shown = project.cli(*words, "--help").stdout
    assert not re.search(r"<(bool|list|int range)", shown)
    assert words or shown.index("Every day") < shown.index("Launch each") < shown.index("Set up")


@pytest.mark.slow
def test_overrides_are_used_and_stored_without_secrets(project):
    project.suite(probes="all", evals={"gsm8k": project.math()})
    sets = ["--examples", 4, "--model", "org/other", "--probes", "none", "--out", project.out]
    done = project.cli(
        "run", project.file, *sets, "--set", "server.env.HF_TOKEN=hush-hush", "--json", "-q"
    )
    result = json.loads(done.stdout)
    assert done.stderr == ""
    assert result["model"] == "org/other"
    assert len(project.questions_asked()) == 4
    assert result["invocation"]["overrides"][0] == "evals.*.examples=4"
    assert "hush-hush" not in (project.out / "run.json").read_text() + done.stdout
    project.forget()
    done = project.cli("run", project.file, "--eval", "none", "--probes", "text", "-q")
    assert done.stdout.split()[0] == "PASS"
    assert done.returncode == 0
    assert project.questions_asked() == []


@pytest.mark.slow
def test_answers_are_kept_when_a_threshold_or_one_variant_changes(project):
    variants = {"base": scripted(right=9), "v": scripted({"dtype": "half"}, right=2)}
    project.suite(variants)
    assert project.run().verdict == "fail"
    project.forget()
    project.suite(variants | {"v": scripted(right=9)})
    assert project.run(resume=True).verdict == "pass"
    assert len(project.events("launch")) == 1
    assert len(project.questions_asked()) == 10
    assert (project.out / "replaced/v.1/answers-gsm8k.jsonl").exists()
    assert project.run(resume=True, overrides=["evals.gsm8k.threshold=1"]).verdict == "fail"
    assert len(project.events("launch")) == 1


@pytest.mark.slow
def test_a_fixed_variant_that_needs_other_probes_is_still_compared(project):
    for size, resume in ((400, False), (500, True)):
        variants = {"base": scripted(), "v": scripted({"chunked-prefill-size": size})}
        project.suite(variants, probes=["chunk-edge"])
        result = project.run(resume=resume)
        assert result.verdict == "pass"
        assert result.variants["v"].probes["chunk-edge"].drift


@pytest.mark.slow
def test_the_command_that_repeats_a_failure_does_from_the_repositorys_root(project, monkeypatch):
    """Only the reference fails it: it is over its threshold."""
    subprocess.run(["git", "init", "-q"], check=True)
    evals = {"gsm8k": project.math(100, 0.3)}
    project.suite(evals=evals)
    record(Request(project.file, out="recording"), 2, project.path / "ref.json")
    project.suite({"base": scripted(right=50)}, evals=evals)
    monkeypatch.chdir(project.write("deep/er", "").parent)
    done = project.cli("run", "../suite.yaml", "--fast", "--reference", "../ref.json")
    command = done.stdout.rpartition("To repeat it: ")[2].strip()
    assert done.returncode == 1
    assert "--fast" in command
    monkeypatch.chdir(project.path)
    assert project.cli(*shlex.split(command)[1:]).returncode == 1


@pytest.mark.slow
def test_a_failure_explains_itself(project):
    variants = {
        "base": scripted(wrong=[0, 1]),
        "cut": scripted(cut_off=list(range(2, 9)), texts=dict.fromkeys("2345678", "Well")),
        "blind": scripted(fault="blind", right=1),
        "dead": scripted(crash_at=2),
    }
    evals = {"mmmu_pro": project.choice(threshold=0.7, concurrency=1)}
    project.suite(variants, probes=["image"], evals=evals)
    done = project.cli("run", project.file, "--out", project.out)
    reason, summary = project.result()["reason"], (project.out / "summary.md").read_text()
    assert (
        "Also failed: blind. No verdict: dead." in summary.partition("\n\n**")[2].partition("\n")[0]
    )
    assert "7 of the 7 wrong answers hit `max_tokens`" in reason
    assert project.result()["variants"]["dead"]["evals"]["mmmu_pro"]["comparison"]["difference"] > 0
    page_text = (project.out / "report.html").read_text()
    assert not any("+100.0" in text for text in (done.stdout, summary, page_text))
    with opened(project.out / "report.html", width=375) as page:
        example = page.locator(".example").first
        assert [side.split() for side in example.locator(".sides > div").all_inner_texts()] == [
            ["blind", "garbage"],
            ["base", "TIGER"],
        ]
        assert example.locator("img").evaluate("image => image.naturalWidth") > 0
        assert "What word is written" in example.inner_text()
        assert page.locator(".log").count() == 1
        assert page.locator(".drift .threshold").count() > 0
        assert page.locator("[data-is=threshold]").first.inner_text().strip() == "70%"
        assert time.strftime("%Y-", time.gmtime()) in page.locator("header").inner_text()
        for choice, count in (("right to wrong", "7 of 10"), ("wrong to right", "2 of 10")):
            page.select_option("#filter", choice)
            assert page.locator("#count").inner_text() == count
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
