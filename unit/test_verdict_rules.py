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
from graphgate.steps.memory.loads import Sweep
from graphgate.store.answers import Answer
from graphgate.store.folder import RunFolder
from graphgate.store.merge import merge
from graphgate.store.result import Headroom
from graphgate.store.variant_folder import VariantFolder
from made_runs import (
    REPLAY,
    answers,
    as_oracle,
    headroom,
    judged,
    likelihoods,
    make,
    probe,
    reference,
    refused,
    sweep,
    traffic,
)

QUESTIONS = 60
DRIFTS = st.sampled_from([0, 0, 0, 0.2, 0.5, 0.7, 1.5, 2.5, 3.5, 6])


def replies_and_answers(draw):
    """A healthy side's records, and ours with at most one thing wrong, so that fixing it shows."""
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
    return theirs + answers(QUESTIONS, QUESTIONS), probe("image", 4, **healthy | fault) + ours


def generated_traffic(draw):
    """As above, for requests that come with a copy. Any fault is one of the request, or of both."""
    healthy = {"tokens": draw(st.sampled_from([80, 300]))}
    fault = draw(
        st.sampled_from(
            [
                {"drift": draw(DRIFTS), "from_copy": draw(DRIFTS)},
                {"drift": [draw(DRIFTS), 0, 0, 0]},
                {"from_copy": draw(DRIFTS), "again": draw(st.booleans())},
                {"from_copy": [draw(DRIFTS), 0, 0, 0]},
                {"text": "garbage"},
                {"steps": [], "copies": {"steps": []}},
                refused(),
                refused() | {"copies": refused()},
            ]
        )
    )
    return traffic(4, **healthy), traffic(4, **healthy | fault)


def chances(draw):
    sure, babbles = draw(st.sampled_from([0.1, 0.3, 0.6, 0.8])), draw(st.sampled_from([0, 20, 60]))
    usual = draw(st.sampled_from([0.8, 0.8, 0.25]))
    return likelihoods(usual), likelihoods(min(sure, usual), babbles=range(babbles))


def memory_readings(draw):
    usual = sweep(900, 900, 900) + headroom(4000)
    faults = [
        sweep(900, 900, draw(st.sampled_from([100, 500]))) + headroom(4000),
        sweep(900, 900, stopped_at=4000) + headroom(4000),
        sweep(900, 900, 900) + headroom(draw(st.sampled_from([0, 511]))),
        sweep(900, 900, 900) + headroom(4000, draw(st.sampled_from(["died", "timeout"]))),
    ]
    return usual, draw(st.sampled_from(faults))


@st.composite
def runs(draw, kind):
    """The records and options of a run, in which the variant `v` has some side, or none."""
    theirs, ours = kind(draw)
    variants = {"base": theirs, "v": ours}
    options = {"args": draw(st.sampled_from([None, REPLAY])), "fast": draw(st.booleans())}
    side = draw(
        st.sampled_from(["baseline", "build", "baseline and build", "reference", "oracle", "none"])
    )
    if "baseline" not in side:
        del variants["base"]
    if "build" in side:
        options["other_build"] = dict.fromkeys(variants, theirs)
        if draw(st.booleans()):
            options["other_build"]["v"] = ours  # the change did not bring it
    if side in ("reference", "oracle") and kind in (replies_and_answers, generated_traffic):
        replies = [record for record in theirs if not isinstance(record, Answer)]
        right = QUESTIONS if kind is replies_and_answers else None
        sides = {
            "reference": reference(right, QUESTIONS, replies),
            "oracle": as_oracle(replies),
        }
        options[side] = sides[side]
    return variants, options


KINDS = pytest.mark.parametrize(
    "kind", [replies_and_answers, generated_traffic, chances, memory_readings]
)


def ways_to_pick(kind, run):
    """The ways to pick the probe replies that get worse."""
    if kind is replies_and_answers:
        return [lambda reply: reply.control, lambda reply: not reply.control, lambda reply: True]
    ways = [lambda reply: reply.echo is not None]
    variants, options = run
    has_a_side = "base" in variants or options.keys() & {"other_build", "reference", "oracle"}
    if kind is generated_traffic and has_a_side:  # with none, moving the copies too is no worse
        ways.append(lambda reply: True)
    return ways


def verdict_of(folder):
    return sentences.describe(verdict.judge(folder)).verdict


def verdict_after_damage(folder, path):
    """A damaged file may be refused, but only by an error that names it."""
    try:
        return verdict_of(folder)
    except InputError as error:
        (problem,) = error.problems
        assert problem.place.file == path or path.name in problem.message
        return "refused"


def not_passing(tmp_path, run):
    variants, options = run
    folder = make(tmp_path / uuid.uuid4().hex, variants, **options)
    return None if verdict_of(folder) == "pass" else folder


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def worsened(records, rng, is_picked, more, wrong):
    """More drift, on the replies that are picked; wrong answers; slower long prompts."""
    for record in records:
        record = record.model_copy(deep=True)
        if isinstance(record, Answer) and record.options:
            less = {record.expected: record.options[record.expected] / (1 + more)}
            if rng.random() < wrong + 0.1:
                record = record.with_options(record.options | less, record.expected)
        elif isinstance(record, Answer):
            record.correct &= rng.random() >= wrong
        elif isinstance(record, Sweep):
            record.speeds[max(record.speeds)][0] /= 1 + more
        elif isinstance(record, Headroom):
            record.least_free_bytes //= 2
        elif is_picked(record):
            for _, top in record.steps:
                top["the"] -= more
            record.text = "garbage" if rng.random() < wrong else record.text
        yield record


@pytest.mark.slow
@KINDS
@settings(max_examples=50)
@given(st.data(), st.integers(0, 999))
def test_worse_records_never_make_a_pass(tmp_path, kind, data, seed):
    assume(not_passing(tmp_path, run := data.draw(runs(kind))))
    (variants, options), rng = run, random.Random(seed)
    for how in itertools.product(ways_to_pick(kind, run), [0.7, 3], [0, 0.3]):
        worse = variants | {"v": list(worsened(variants["v"], rng, *how))}
        assert judged(tmp_path, worse, **options).verdict != "pass", how


@pytest.mark.slow
@KINDS
@settings(max_examples=50)
@given(st.data(), st.integers(0, 999))
def test_no_lost_or_damaged_file_or_line_makes_a_pass(tmp_path, kind, data, seed):
    assume(folder := not_passing(tmp_path, data.draw(runs(kind))))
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
            assert verdict_after_damage(folder, path) != "pass", path
        path.unlink()
        assert verdict_after_damage(folder, path) != "pass", path
        path.write_bytes(whole)


def test_a_crash_is_not_lost_with_its_state_file(tmp_path):
    folder = make(tmp_path, {"base": answers(20)})
    own = VariantFolder(folder, folder.manifest(), "base")
    own.state.error = "the server crashed"
    own.save()
    assert verdict_of(folder) == "error"
    own.state_file.unlink()
    assert verdict_of(folder) == "error"


def test_failed_replies_are_not_lost_with_their_scenes_name(tmp_path):
    good = [reply.model_copy(update={"scene": "good"}) for reply in probe("text")]
    folder = make(tmp_path, {"base": good + probe("text"), "v": good + probe("text", drift=2)})
    assert verdict_of(folder) == "fail"
    edit(folder.path / "variants/v/state.json", "text-a", "text-z")
    assert verdict_of(folder) == "error"


def test_a_baselines_shard_must_have_the_probes_that_another_has(tmp_path):
    variants = {"base": answers(20), "v": probe("image", drift=2) + answers(20)}
    shards = [make(tmp_path / name, variants) for name in variants]
    for shard, steps in zip(shards, [{"base": ["e"]}, {"v": ["probes", "e"]}], strict=True):
        shard.save_manifest(shard.manifest().model_copy(update={"steps": steps}))
    edit(shards[0].path / "variants/base/state.json", '"probes",', "")
    merge(shards, merged := RunFolder(tmp_path / "merged"))
    assert verdict_of(merged) == "error"


def test_a_borrowed_baseline_is_not_lost_with_its_file(tmp_path):
    folder = make(tmp_path, {"v": probe("image", drift=2)})
    assert verdict_of(folder) == "pass"
    folder.save_manifest(folder.manifest().model_copy(update={"borrowed": True}))
    assert verdict_of(folder) == "error"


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
    assert verdict_of(merged) != "pass"
