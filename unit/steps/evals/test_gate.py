import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphgate.steps.evals.tally import Tally
from graphgate.steps.step import Judgement
from graphgate.store.answers import Answer
from graphgate.store.records import EvalRecord
from graphgate.store.result import EvalResult

KINDS = {
    "right": {"correct": True, "text": "x", "extracted": "x"},
    "wrong": {"text": "x", "extracted": "x"},
    "cut": {"finish_reason": "length", "text": "x"},
    "cut but right": {"finish_reason": "length", "correct": True, "text": "x", "extracted": "x"},
}


def judged(total, threshold, kinds, limits=None):
    record = EvalRecord(
        ids=list(map(str, range(total))),
        threshold=threshold,
        limits=limits or {},
        content_hash="",
        protocol="",
        sampling={},
        concurrency=1,
    )
    tally = Tally("e", record, [Answer(id=str(n), **KINDS[kind]) for n, kind in enumerate(kinds)])
    judgement = tally.explained(Judgement([*tally.limits(), tally.threshold()]))
    return EvalResult.of(*judgement.findings, **judgement.figures)


@pytest.mark.parametrize(
    ("right", "total", "threshold"), [(150, 200, 0.75), (7, 100, 0.07), (190, 200, 0.95)]
)
def test_whole_counts_are_compared_inclusively(right, total, threshold):
    for count, verdict in ((right, "pass"), (right - 1, "fail")):
        kinds = ["right"] * count + ["wrong"] * (total - count)
        assert judged(total, threshold, kinds).verdict == verdict


def test_a_threshold_of_0_waits_for_its_score():
    assert judged(2, 0, ["right"]).verdict == "error"
    assert judged(2, 0, ["wrong"] * 2).verdict == "pass"


@given(
    st.lists(st.sampled_from(sorted(KINDS)), max_size=8),
    st.integers(1, 3),
    st.integers(1, 100),
    st.none() | st.integers(0, 100),
)
def test_a_verdict_is_given_exactly_when_every_ending_agrees(kinds, missing, percent, most_cut):
    total, limits = len(kinds) + missing, {} if most_cut is None else {"truncated": most_cut / 100}
    endings = [
        judged(total, percent / 100, [*kinds, *rest], limits)
        for rest in itertools.product(KINDS, repeat=missing)
    ]
    partial = judged(total, percent / 100, kinds, limits)
    verdicts, scores = {end.verdict for end in endings}, [end.score for end in endings]
    assert partial.verdict == (verdicts.pop() if len(verdicts) == 1 else "error")
    assert (partial.score, partial.bounds) == (None, (min(scores), max(scores)))
