import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphgate import InputError
from graphgate.reports import write_reports
from graphgate.store import answers as records
from graphgate.store.answers import Answer
from graphgate.store.folder import RunFolder
from graphgate.store.merge import merge
from graphgate.store.records import BaselineReply
from graphgate.store.reference import Reference
from made_runs import answers, make, probe, reference
from store.stored_runs import FIRST, edit, unpack
from support import scripted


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


def test_a_reference_is_the_same_once_it_is_stored():
    recorded = reference(15, probes=probe("image"))
    stored = Reference.model_validate_json(recorded.text())
    assert stored == recorded
    assert stored.digest == recorded.digest


def test_a_new_field_changes_a_references_hash_only_where_it_is_set():
    class LaterReference(Reference):
        novelty: list[BaselineReply] | None = None

    recorded = reference(15, probes=probe("image"))
    later = LaterReference.model_validate_json(recorded.text())
    assert later.digest == recorded.digest
    later.novelty = []
    assert later.digest != recorded.digest


def test_a_merge_leaves_nothing_of_the_one_before(tmp_path):
    out = RunFolder(unpack(FIRST, tmp_path / "out"))
    (out.path / ".merged").touch()
    merge([make(tmp_path / "plain", {"base": answers(20)})], out)
    assert [path.name for path in out.path.glob("*/*")] == ["base"]
    assert out.reference() is None
    assert write_reports(out).verdict == "pass"


@pytest.mark.slow
def test_shards_are_compared_with_the_baseline_when_merged(project):
    variants = {
        "base": scripted(),
        "cut": scripted({"chunked-prefill-size": 200}, fault="chunk", wrong=[4]),
    }
    project.suite(variants, probes=["chunk-edge"], evals={"gsm8k": project.math()})
    assert project.run(out="base", variants=["base"]).verdict == "pass"
    alone = project.run(out="cut", variants=["cut"])
    assert alone.verdict == "error"
    assert "no baseline at hand" in alone.variants["cut"].notes[0]
    assert project.cli("report", "cut").returncode == 3  # it misreads, and may only be weak

    assert project.cli("report", "cut", "base", "--out", project.out).returncode == 1
    cut = project.result()["variants"]["cut"]
    assert cut["probes"]["chunk-edge"]["verdict"] == "fail"
    assert cut["evals"]["gsm8k"]["comparison"]["lost"] == ["gsm8k-4"]

    assert project.cli("report", "base", "--out", project.out).returncode == 3
    assert project.result()["reason"] == "cut has no verdict: its shard is missing."
    assert project.cli("report", "base", "--out", "cut").returncode == 2


def two_shards(path):
    """Return the shards of `base` and of `v`, which pass together."""
    shards = []
    for name in ("base", "v"):
        shard = make(path / name, {"base": answers(20), "v": answers(20)})
        shard.save_manifest(shard.manifest().model_copy(update={"steps": {name: ["e"]}}))
        shards.append(shard)
    return shards


@pytest.mark.parametrize(
    ("change", "verdict", "says"),
    [
        (lambda run: None, "pass", "every gate held"),
        (lambda run: run.update(commit="f" * 40), "error", "commit"),
        (lambda run: run["settings"]["evals"]["e"].update(threshold=0.1), "error", "threshold"),
        (lambda run: run.update(fast=True), "error", "fast"),
        (lambda run: run.update(steps={"base": ["e"]}), "error", "base is in two shards"),
    ],
)
def test_shards_that_do_not_belong_together_are_an_error(tmp_path, change, verdict, says):
    shards = two_shards(tmp_path)
    edit(shards[1].path / "run.json", change)
    out = RunFolder(tmp_path / "out")
    merge(shards, out)
    result = write_reports(out)
    assert result.verdict == verdict
    assert says in result.reason


def test_a_merge_never_replaces_a_run(tmp_path):
    out = make(tmp_path / "out", {"base": answers(3)})
    with pytest.raises(InputError, match="already holds a run"):
        merge(two_shards(tmp_path), out)
    assert list(json.loads((out.path / "run.json").read_text())["steps"]) == ["base"]
