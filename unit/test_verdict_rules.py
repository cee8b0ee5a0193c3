"""Worse input never gives a better verdict. Seeded properties, on the judge alone."""

import itertools
import random
import shutil
import uuid

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from graphgate import InputError, verdict
from graphgate.reports import sentences
from graphgate.store.answers import Answer
from graphgate.store.folder import RunFolder
from graphgate.store.merge import merge
from graphgate.store.variant_folder import VariantFolder
from made_runs import REPLAY, answers, judged, make, probe, reference

QUESTIONS = 60
DRIFTS = st.sampled_from([0, 0, 0, 0.2, 0.5, 0.7, 1.5, 2.5, 3.5, 6])


@st.composite
def runs(draw):
    """The records and options of a run with at most one thing wrong, so that fixing it shows."""
    tokens = draw(st.sampled_from([80, 300]))
    healthy = {"tokens": tokens, "missed": draw(st.sampled_from([(), (), (0,)]))}
    fault = draw(
        st.sampled_from(
            [
                {"drift": draw(DRIFTS), "text_drift": draw(DRIFTS)},
                {"drift": [draw(DRIFTS), 0, 0, 0]},
                {"missed": draw(st.sets(st.integers(0, 3)))},
                {"steps": []},
                {},
            ]
        )
    )
    ours = answers(QUESTIONS if fault else draw(st.sampled_from([20, 44, 52, 60])), QUESTIONS)
    if not fault and draw(st.booleans()):
        ours[-1] = Answer(id=ours[-1].id, error="HTTP 500")
    theirs = probe("image", 4, noise=draw(st.sampled_from([0, 0, 0.3])), **healthy)
    variants = {
        "base": theirs + answers(QUESTIONS, QUESTIONS),
        "v": probe("image", 4, **healthy | fault) + ours,
    }
    options = {"args": draw(st.sampled_from([None, REPLAY])), "fast": draw(st.booleans())}
    against = draw(st.sampled_from(["baseline", "baseline", "reference", "nothing"]))
    if against != "baseline":
        del variants["base"]
    if against == "reference":
        options["reference"] = reference(QUESTIONS, QUESTIONS, theirs)
    return variants, options


def passes(folder):
    try:
        return sentences.describe(verdict.judge(folder)).verdict == "pass"
    except InputError:
        return False


def not_passing(tmp_path, run):
    variants, options = run
    folder = make(tmp_path / uuid.uuid4().hex, variants, **options)
    return None if passes(folder) else folder


def worsened(records, rng, controls, more, wrong):
    """More drift on the images, their text controls or both, and a share of answers made wrong."""
    for record in records:
        record = record.model_copy(deep=True)
        if isinstance(record, Answer):
            record.correct &= rng.random() >= wrong
        elif record.control in controls:
            for _, top in record.steps:
                top["the"] -= more
            record.text = "garbage" if rng.random() < wrong else record.text
        yield record


@pytest.mark.slow
@settings(max_examples=50)
@given(runs(), st.integers(0, 999))
def test_more_drift_and_wrong_answers_never_make_a_pass(tmp_path, run, seed):
    assume(not_passing(tmp_path, run))
    (variants, options), rng = run, random.Random(seed)
    for how in itertools.product([{True}, {False}, {True, False}], [0.7, 3], [0, 0.3]):
        worse = variants | {"v": list(worsened(variants["v"], rng, *how))}
        assert judged(tmp_path, worse, **options).verdict != "pass", how


@pytest.mark.slow
@settings(max_examples=50)
@given(runs(), st.integers(0, 999))
def test_no_lost_or_damaged_file_or_line_makes_a_pass(tmp_path, run, seed):
    assume(folder := not_passing(tmp_path, run))
    rng = random.Random(seed)
    for path in sorted(path for path in folder.path.rglob("*") if path.is_file()):
        whole = path.read_bytes()
        lines, byte = whole.splitlines(keepends=True), rng.randrange(len(whole))
        damaged = [b"", whole[:byte], whole[:byte] + b"\0" + whole[byte + 1 :]]
        if path.suffix == ".jsonl":
            for one in (0, 1, rng.randrange(len(lines)), len(lines) - 1):
                damaged.append(b"".join(lines[:one] + lines[one + 1 :]))
            damaged.append(b"".join(line for line in lines if rng.random() < 0.7))
        for content in damaged:
            path.write_bytes(content)
            assert not passes(folder), path
        path.unlink()
        assert not passes(folder), path
        path.write_bytes(whole)


def test_a_crash_is_not_lost_with_its_state_file(tmp_path):
    folder = make(tmp_path, {"base": answers(20)})
    corner = VariantFolder(folder, folder.manifest(), "base")
    corner.state.error = "the server crashed"
    corner.save()
    assert not passes(folder)
    corner.state_file.unlink()
    assert not passes(folder)


def test_failed_replies_are_not_lost_with_their_scenes_name(tmp_path):
    good = [reply.model_copy(update={"scene": "good"}) for reply in probe("text")]
    folder = make(tmp_path, {"base": good + probe("text"), "v": good + probe("text", drift=2)})
    state = folder.path / "variants/v/state.json"
    state.write_text(state.read_text().replace("text-a", "text-z"))
    assert not passes(folder)


def test_a_baselines_shard_must_have_the_probes_that_another_has(tmp_path):
    variants = {"base": answers(20), "v": probe("image", drift=2) + answers(20)}
    shards = [make(tmp_path / name, variants) for name in variants]
    for shard, steps in zip(shards, [{"base": ["e"]}, {"v": ["probes", "e"]}], strict=True):
        shard.save_manifest(shard.manifest().model_copy(update={"steps": steps}))
    state = shards[0].path / "variants/base/state.json"
    state.write_text(state.read_text().replace('"probes",', ""))
    merge(shards, merged := RunFolder(tmp_path / "merged"))
    assert not passes(merged)


def test_a_borrowed_baseline_is_not_lost_with_its_file(tmp_path):
    folder = make(tmp_path, {"v": probe("image", drift=2)})
    assert passes(folder)
    folder.save_manifest(folder.manifest().model_copy(update={"borrowed": True}))
    assert not passes(folder)


@pytest.mark.parametrize("kept", [c for n in (1, 2) for c in itertools.combinations("abc", n)])
@pytest.mark.parametrize("loss", ["left out", "emptied", "without its variant"])
def test_no_lost_shard_makes_a_pass(tmp_path, kept, loss):
    variants = {"base": probe("image"), "v": probe("image", drift=2), "w": probe("image")}
    whole, shards = make(tmp_path / "whole", variants), []
    for letter, name in zip("abc", variants, strict=True):
        shard = RunFolder(shutil.copytree(whole.path, tmp_path / letter))
        shard.save_manifest(whole.manifest().model_copy(update={"steps": {name: ["probes"]}}))
        if letter not in kept:
            shutil.rmtree(shard.path / "variants" if loss == "without its variant" else shard.path)
        if letter in kept or loss != "left out":
            shards.append(shard)
    merge(shards, merged := RunFolder(tmp_path / "merged"))
    assert not passes(merged)
