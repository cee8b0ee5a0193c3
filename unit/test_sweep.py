"""ci/sweep.py, on made-up results."""

import pytest
import yaml

import sweep
from graphgate.store.result import Result, VariantResult, finding
from support import ROOT
from sweep import CannotStart

SUITE = "cpu-expert-parallel"
DECLARED = CannotStart(("1.0.1",), SUITE, "ep2", "it needs a GPU", error_has="no CUDA")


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
        monkeypatch.setattr(sweep, "CANNOT_START", declared)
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
        (variant("error", "no disk", started=False), [DECLARED], 1, "1 pass, 1 error"),
        (variant("error", "no CUDA"), [DECLARED], 1, "1 pass, 1 stale declaration"),
        (variant(), [DECLARED], 1, "1 pass, 1 stale declaration"),
    ],
)
def test_only_a_pass_or_a_true_declaration_is_accepted(swept, ep2, declared, code, totals):
    assert swept(result(ep2), declared) == (code, totals)


def test_a_declaration_holds_for_its_release_only(swept):
    dead = result(variant("error", "no CUDA", started=False))
    assert swept(dead, [DECLARED], release="0.5.23") == (1, "1 pass, 1 error")


def test_a_declaration_of_a_variant_that_is_gone_is_stale(swept):
    gone = CannotStart(("1.0.1",), SUITE, "ep8", "it needs a GPU", error_has="no CUDA")
    assert swept(result(variant()), [gone]) == (1, "2 pass, 1 stale declaration")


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


def test_each_declaration_names_a_shipped_suite_and_is_in_the_docs():
    page = (ROOT / "docs/reference/sweep.md").read_text()
    assert page.count("\n| `cpu-") == len(sweep.CANNOT_START)
    for one in sweep.CANNOT_START:
        assert one.suite in sweep.shipped_suites()
        assert set(one.releases) <= set(sweep.RELEASES)
        releases = ", ".join(one.releases)
        assert f"| `{one.suite}` | `{one.variant}` | {releases} | {one.reason} |" in page


def test_the_nightly_sweeps_every_release():
    workflow = yaml.safe_load((ROOT / ".github/workflows/sweep.yml").read_text())
    assert workflow["jobs"]["sweep"]["strategy"]["matrix"]["release"] == list(sweep.RELEASES)
