import math

import pytest

from graphgate.engine.settings import Settings
from graphgate.steps.probes.measures import first_difference
from graphgate.steps.without_logprobs import Crowd, WithoutLogprobs
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import Expect
from made_runs import make, probe

STEPS = [
    (" The", {" The": -0.1, " A": -3.1}),
    (" cat", {" cat": -0.5, " cats": -0.75, " dog": -2.5}),
    (" sat", {" sat": -0.25, " ran": -4.25}),
]
SAME, OTHER = ["The cat sat"] * 8, ["The cat sat"] * 7 + ["The cat ran"]


@pytest.mark.parametrize(
    ("text", "alike", "gap"),
    [
        (" The cat sat", 3, 0),
        ("The dog sat", 1, 2),
        ("The cats sat", 2, 0.25),  # it went another way one token before that shows
        ("The cow", 1, math.inf),  # it is not even listed
        ("", 0, math.inf),
    ],
)
def test_how_unlikely_the_first_other_token_was(text, alike, gap):
    assert first_difference(STEPS, text) == (alike, gap)


@pytest.mark.parametrize(
    ("text", "alike", "gap"),
    [("</think> The cat sat", 4, 0), ("The cat sat", 4, 0), ("The dog sat", 2, 2)],
)
def test_the_end_of_a_thought_may_be_missing_from_the_text(text, alike, gap):
    steps = [("</think>", {"</think>": -0.1, " The": -4.1}), *STEPS]
    assert first_difference(steps, text) == (alike, gap)


@pytest.mark.parametrize(
    ("rounds", "mixed_tokens", "is_expected", "verdict"),
    [
        ([SAME, SAME], 9, True, "pass"),
        ([OTHER, OTHER], 9, True, "fail"),
        ([SAME, OTHER], 9, True, "warn"),
        ([["The cats"] * 8, ["!"] * 8], 9, True, "error"),
        ([["The cat !!!"] * 8] * 2, 9, True, "fail"),
        ([], 9, True, "error"),
        ([SAME, SAME], 0, True, "error"),
        ([SAME, SAME], None, True, "error"),
        ([SAME, SAME], 0, False, "warn"),
    ],
)
def test_the_verdict_on_mixed_chunks(tmp_path, rounds, mixed_tokens, is_expected, verdict):
    folder = make(tmp_path, {"v": probe("text")}, args={"enable-mixed-chunk": True})
    own = VariantFolder.all_in(folder)["v"]
    own.variant.expect = Expect(mixed_chunks=is_expected)
    own.state.crowd = Crowd(alone=[STEPS] * 8, together=rounds, mixed_tokens=mixed_tokens)
    assert WithoutLogprobs().judge(own)["without_logprobs"].verdict == verdict


@pytest.mark.parametrize(
    ("args", "is_needed"),
    [
        ({"enable-mixed-chunk": True}, True),
        ({"attn-dp-size": "2", "cuda-graph-backend-prefill": "breakable"}, True),
        ({"speculative-algorithm": "dflash"}, True),
        ({"attn-dp-size": "2", "speculative-algorithm": "NGRAM"}, False),
    ],
)
def test_the_flags_under_which_logprobs_change_the_path(args, is_needed):
    assert Settings(args).depends_on_logprobs == is_needed
