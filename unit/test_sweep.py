"""ci/sweep.py, on made-up results."""

import itertools
import re

import pytest
import yaml

import sweep
from graphgate.store.result import Result, VariantResult, finding
from graphgate.twins import devices, unserved
from graphgate.twins.shipped import shipped_suite
from support import ROOT

SUITE = "cpu-expert-parallel"
DECLARED = unserved.Unserved(
    "tiny-random-moe",
    ("1.0.1",),
    devices.BOTH,
    "it needs a GPU",
    lambda settings: settings.size("ep-size") == 2,
)


def variant(verdict="pass", reason="", started=True, findings=()):
    return VariantResult(
        verdict=verdict,
        reason=reason,
        findings=[*findings],
        command=[],
        sglang_version="1.0.1" if started else None,
        differs={},
    )


def result(ep2, findings=()):
    return Result(
        verdict="pass",
        findings=[*findings],
        suite=SUITE,
        model="",
        baseline="one-rank",
        versions={},
        variants={"one-rank": variant()} | ({"ep2": ep2} if ep2 else {}),
    )


@pytest.fixture
def swept(monkeypatch, capsys, tmp_path):
    """Sweeps one suite whose run gives this result. Returns the exit code and the last line."""

    def with_result(given, declared=(), release="1.0.1"):
        monkeypatch.setattr(sweep, "run", lambda *_: given)
        monkeypatch.setattr(unserved, "DECLARED", declared)
        code = sweep.main([str(tmp_path), "--suite", SUITE, "--release", release])
        return code, capsys.readouterr().out.splitlines()[-1].removeprefix(f"SGLang {release}: ")

    return with_result


@pytest.mark.parametrize(
    ("ep2", "declared", "code", "totals"),
    [
        (variant(), [], 0, "2 pass"),
        (variant(findings=[finding("warn", "known_gap")]), [], 0, "1 pass, 1 known gap"),
        (variant("skip"), [], 0, "1 pass, 1 skip"),
        (variant("fail"), [], 1, "1 pass, 1 fail"),
        (variant("error", "no CUDA", started=False), [], 1, "1 pass, 1 error"),
        (None, [], 1, "1 pass, 1 error"),
        (variant("error", "no CUDA", started=False), [DECLARED], 0, "1 pass, 1 can't start"),
        (variant("error", "it crashed"), [DECLARED], 1, "1 pass, 1 error"),
        (variant("fail"), [DECLARED], 1, "1 pass, 1 fail"),
        (None, [DECLARED], 1, "1 pass, 1 error"),
    ],
)
def test_only_a_pass_or_a_true_declaration_is_accepted(swept, ep2, declared, code, totals):
    assert swept(result(ep2), declared) == (code, totals)


def test_a_declaration_holds_for_its_release_only(swept):
    dead = result(variant("error", "no CUDA", started=False))
    assert swept(dead, [DECLARED], release="0.5.23") == (1, "1 pass, 1 error")


def test_a_twin_that_is_newer_than_the_release_cannot_start():
    refused = result(None)
    refused.variants["eager"] = variant("error", started=False)
    (row,) = sweep.rows_of(sweep.read_suite("cpu-zaya", "0.5.23"), "0.5.23", refused)
    assert row.outcome == sweep.Outcome.CANNOT_START


def test_a_run_with_no_result_or_no_verdict_passes_nothing(swept):
    assert swept(None) == (1, "2 error")
    assert swept(result(variant(), [finding("error", "unfinished")])) == (1, "2 error")


def test_optional_variants_and_the_matrixs_are_run_and_split_servers_only_on_loopback(tmp_path):
    words = sweep.command(sweep.read_suite("cpu-qwen3-vl-matrix", "1.0.1"), "1.0.1", tmp_path)
    assert words[0] == str(ROOT / "ci/on-loopback")
    assert {"decode-apart", "chunked-prefill-128+page-16", "sglang==1.0.1"} <= set(words)


def test_a_suite_for_gpus_is_swept_on_its_twin_and_no_other_is(tmp_path):
    rehearsed = []
    for name in sweep.shipped_suites():
        if "--twin" in sweep.command(sweep.read_suite(name, "1.0.1"), "1.0.1", tmp_path):
            rehearsed.append(name)
    assert rehearsed == ["deepseek-v41-flash-gb300"]


def test_a_folder_that_holds_a_run_is_resumed(tmp_path):
    suite = sweep.read_suite(SUITE, "1.0.1")
    assert "--resume" not in sweep.command(suite, "1.0.1", tmp_path)
    (tmp_path / "run.json").write_text("{}")
    assert "--resume" in sweep.command(suite, "1.0.1", tmp_path)


def test_the_docs_list_the_shipped_variants_that_are_declared_and_no_others():
    declared = {each.reason for each in unserved.DECLARED}
    releases = {}
    for suite_name in sweep.shipped_suites():
        suite = shipped_suite(suite_name)
        for name, release in itertools.product(suite.variants, sweep.RELEASES):
            if declared.intersection(sweep.refusals(suite, name, release)):
                releases.setdefault((suite_name, name), []).append(release)
    page = (ROOT / "docs/reference/sweep.md").read_text()
    listed = {}
    for suite_name, name, cell in re.findall(r"\n\| `(cpu-.*?)` \| `(.*?)` \| (.*?) \|", page):
        listed[suite_name, name] = cell.split(", ")
    assert listed == releases


def test_the_nightly_sweeps_every_release():
    workflow = yaml.safe_load((ROOT / ".github/workflows/sweep.yml").read_text())
    assert workflow["jobs"]["sweep"]["strategy"]["matrix"]["release"] == list(sweep.RELEASES)
