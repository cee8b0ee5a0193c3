"""Proof that a feature ran, and the regressions that are paired with a variant."""

import pytest

from support import scripted

pytestmark = pytest.mark.slow

GRAPH = {"cuda-graph-backend-prefill": "breakable", "enable-metrics": True}
DRAFTS = {"speculative-algorithm": "DSPARK"}
ENCODER = {"enable-encoder-swa-bounded-replay": True}
DECODER = {"enable-decoder-swa-bounded-replay": True}


@pytest.mark.parametrize(
    ("args", "expect", "script", "verdict", "says"),
    [
        (GRAPH, {"prefill_graph": True}, {}, "pass", "3 of 3 prefill batches"),
        (GRAPH, {"prefill_graph": True}, {"images_fall_back": True}, "error", "fell back to eager"),
        (ENCODER, {"replayed_tokens": True}, {}, "pass", "128 tokens were replayed"),
        (ENCODER, {"replayed_tokens": True}, {"no_replay": True}, "error", "0 tokens"),
        (DECODER, {"settings": DECODER}, {}, "pass", "only configured"),
        ({}, {"settings": {"cuda-graph-backend-prefill": "breakable"}}, {}, "error", "to disabled"),
        (
            {"tp-size": 4},
            {"settings": {"tp-size": 4}},
            {"resolves": {"tp_size": 2}},
            "error",
            "2, not 4",
        ),
        (DRAFTS, {"draft_acceptance": True}, {"ranks": [None, 2.5]}, "pass", "2.50 tokens"),
        (DRAFTS, {"draft_acceptance": True}, {"accept_text": 1}, "error", "accepted no draft"),
        ({}, {"settings": {"no-such-setting": False}}, {}, "error", "does not report"),
        (DRAFTS, {"draft_acceptance": True}, {"ranks": [None]}, "error", "reports none"),
    ],
)
def test_a_feature_that_never_ran_is_an_error(project, args, expect, script, verdict, says):
    project.suite({"v": scripted(args, **script) | {"expect": expect}}, probes=["text"])
    variant = project.run().variants["v"]
    (feature,) = variant.features.values()
    assert (variant.verdict, feature.verdict) == (verdict, verdict)
    assert says in feature.reason


def test_a_graph_that_only_a_prompts_last_chunk_fits_is_not_proved(project):
    args = GRAPH | {"chunked-prefill-size": 75, "cuda-graph-bs-prefill": [16, 32]}
    project.suite({"v": scripted(args) | {"expect": {"prefill_graph": True}}}, probes=["text"])
    feature = project.run().variants["v"].features["prefill_graph"]
    assert (feature.verdict, "3 of 6 prefill batches" in feature.reason) == ("error", True)


def test_draft_acceptance_is_held_for_each_eval(project):
    variant = scripted(DRAFTS, accept_images=1.0) | {"expect": {"draft_acceptance": True}}
    project.suite({"v": variant}, evals={"gsm8k": project.math(), "mmmu_pro": project.choice()})
    features = project.run().variants["v"].features
    assert {name: check.verdict for name, check in features.items()} == {
        "draft_acceptance gsm8k": "pass",
        "draft_acceptance mmmu_pro": "error",
    }


def test_a_red_regression_fails_its_variant_unlaunched_and_a_broken_one_only_warns(project):
    bodies = {"red": "self.assertEqual(1, 2)", "moved": "raise KeyError('gone')", "green": "pass"}
    for name, body in bodies.items():
        text = (
            f"import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        {body}\n"
        )
        project.write(f"checks/{name}.py", text)
    variants = {name: scripted() | {"regressions": f"checks/{name}.py"} for name in bodies}
    done = project.cli("run", project.suite(variants, **project.installed()), "--out", project.out)
    found = {
        name: (variant["verdict"], *(check["verdict"] for check in variant["regressions"].values()))
        for name, variant in project.result()["variants"].items()
    }
    assert found == {"red": ("fail", "fail"), "moved": ("pass", "warn"), "green": ("pass", "pass")}
    assert (done.returncode, len(project.events("launch"))) == (1, 2)
    assert "AssertionError: 1 != 2" in project.result()["reason"]
