import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphgate import InputError
from graphgate.reports import write_reports
from graphgate.store import answers as records
from graphgate.store.answers import Answer
from graphgate.store.folder import RunFolder
from graphgate.store.merge import merge
from support import scripted

FORMAT_1 = Path(__file__).with_name("format-1")
WORDS = ("reason", "notes", "findings")  # how a verdict is explained may change


@given(st.lists(st.text(max_size=12), min_size=1, max_size=5), st.data())
def test_answers_cut_at_any_byte_can_be_resumed(project, texts, data):
    answers = [Answer(id=str(n), text=t) for n, t in enumerate(texts)]
    path = project.path / "answers-e.jsonl"
    path.unlink(missing_ok=True)
    for answer in answers:
        records.append(path, answer)
    kept = path.read_bytes()[: data.draw(st.integers(0, path.stat().st_size))]
    path.write_bytes(kept)
    survivors = records.read(path)
    assert list(survivors.values()) == answers[: kept.count(b"\n")]
    for answer in answers[len(survivors) :]:
        records.append(path, answer)
    assert list(records.read(path).values()) == answers


def assert_kept(now, then, path=""):
    """Every field that was there still is, with its value. More may have come."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_kept(now[key], value, f"{path}.{key}")
    elif isinstance(then, list):
        for index, (kept, value) in enumerate(zip(now, then, strict=True)):
            assert_kept(kept, value, f"{path}.{index}")
    else:
        assert now == (pytest.approx(then, rel=1e-12) if isinstance(then, float) else then), path


def test_a_stored_run_of_format_1_opens_whole(project):
    """This folder and its reference were written by the first release. Never regenerate them."""
    shutil.copytree(FORMAT_1, project.out)
    before, result = project.result(), write_reports(RunFolder(project.out)).model_dump(mode="json")
    assert result["verdict"] == before["verdict"] == "fail"
    for name, variant in before["variants"].items():
        for section in ("evals", "probes", "features"):
            for key, part in variant[section].items():
                now = result["variants"][name][section][key]
                # What was absent may be worked out by now, and words may change.
                kept = {
                    k: value for k, value in part.items() if k != "reason" and value is not None
                }
                assert_kept(now, kept)
    assert RunFolder(project.out).reference().evals["mmmu_pro"].questions["q1"] == (2, [11, 11])
    assert RunFolder(project.out).reference().digest == "50055c1925fa92a5"
    assert before.keys() <= result.keys()
    assert before["variants"]["v"].keys() <= result["variants"]["v"].keys()


def without_words(part):
    if not isinstance(part, dict):
        return part
    return {key: without_words(value) for key, value in part.items() if key not in WORDS}


def test_a_stored_run_with_likelihoods_another_build_and_a_reference_opens_whole(project):
    """Written by bb31131, the second release of format 1. Never regenerate it."""
    shutil.copytree(FORMAT_1.with_name("format-1-against"), project.out)
    before = project.result()
    write_reports(RunFolder(project.out))
    assert before["verdict"] == "fail"
    assert_kept(project.result(), without_words(before))
    reference = RunFolder(project.out).reference()
    chances = {"A": 0, "B": 0.800005, "C": 0.200008}
    assert reference.likelihoods["quick"].questions["q0"] == ("B", chances)
    assert reference.digest == "8632093763d80b0b"


def test_a_merge_leaves_nothing_of_the_one_before(project):
    merge([RunFolder(FORMAT_1)], RunFolder(project.out))
    project.suite()
    project.run(out="plain")
    merge([RunFolder(project.path / "plain")], RunFolder(project.out))
    left = [path.name for path in project.out.glob("*/*")] + [RunFolder(project.out).reference()]
    assert sorted(map(str, left)) == ["None", "base", "gsm8k.jsonl"]


def test_a_later_format_is_refused_by_name(project):
    project.write("out/run.json", json.dumps({"format": 2}))
    with pytest.raises(InputError, match="has format 2"):
        RunFolder(project.out).manifest()


@pytest.mark.slow
def test_shards_are_compared_with_the_baseline_when_merged(project):
    variants = {
        "base": scripted(),
        "cut": scripted({"chunked-prefill-size": 200}, fault="chunk", wrong=[4]),
    }
    project.suite(variants, probes=["chunk-edge"], evals={"gsm8k": project.math()})
    assert [project.run(out=name, variants=[name]).verdict for name in variants] == [
        "pass",
        "error",
    ]
    assert (
        "no baseline at hand" in project.result(project.path / "cut")["variants"]["cut"]["notes"][0]
    )
    assert project.cli("report", "cut").returncode == 3  # it misreads, and may only be weak

    assert project.cli("report", "cut", "base", "--out", project.out).returncode == 1
    cut = project.result()["variants"]["cut"]
    assert (
        cut["probes"]["chunk-edge"]["verdict"],
        cut["evals"]["gsm8k"]["comparison"]["lost"],
    ) == ("fail", ["gsm8k-4"])

    assert project.cli("report", "base", "--out", project.out).returncode == 3
    assert project.result()["reason"] == "cut has no verdict: its shard is missing."
    assert project.cli("report", "base", "--out", "cut").returncode == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "says"),
    [
        (lambda manifest: manifest.update(commit="f" * 40), "commit"),
        (
            lambda manifest: manifest["settings"]["evals"]["gsm8k"].update(threshold=0.1),
            "threshold",
        ),
        (lambda manifest: manifest.update(fast=True), "fast"),
        (lambda manifest: manifest.update(steps={"a": ["gsm8k"]}), "a is in two shards"),
    ],
)
def test_shards_that_do_not_belong_together_are_an_error(project, edit, says):
    project.suite({"a": scripted(), "b": scripted()})
    with project.serving() as (url, _):
        for name in "ab":
            project.run(out=name, variants=[name], base_url=url)
    edit(manifest := json.loads((project.path / "b/run.json").read_text()))
    project.write("b/run.json", json.dumps(manifest))
    merge([RunFolder(project.path / name) for name in "ab"], RunFolder(project.out))
    result = write_reports(RunFolder(project.out))
    assert (result.verdict, says in result.reason) == ("error", True)
