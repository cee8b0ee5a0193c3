"""What follows from a declaration that a release can't serve a twin."""

import pytest

from graphgate.change.reach.record import Candidate
from graphgate.engine.settings import Settings
from graphgate.plan.request import Request
from graphgate.preflight import preview
from graphgate.tools.change_parts import catalogue_for
from graphgate.twins import unserved
from graphgate.twins.twin import Twin


@pytest.mark.parametrize(("release", "is_chosen"), [("0.5.23", False), ("1.0.1", True)])
def test_a_declared_variant_is_not_chosen_with_no_suite(release, is_chosen):
    candidate = Candidate("cpu-weight-formats", "gptq-act-order")
    assert (candidate in catalogue_for(release).candidates) == is_chosen


def test_a_declared_variant_is_not_launched_and_the_user_is_told_why():
    shown = preview(Request("cpu-llama", variants=["cuda", "prefill-cp"]), "0.5.23")
    assert shown.launched == ["cuda"]
    assert "prefill-cp: SGLang 0.5.23 can't run it: its FlashInfer" in " ".join(shown.notes)


@pytest.mark.parametrize(
    ("model", "args", "env", "is_refused"),
    [
        ("tiny-random-qwen3-moe", {"device": "cuda"}, {}, True),
        ("tiny-random-qwen3-moe", {}, {}, False),
        ("tiny-random-qwen3-moe-in-block-fp8", {"device": "cuda"}, {}, False),
        ("tiny-random-qwen3-moe-in-gptq-act-order", {}, {}, False),
        ("tiny-random-qwen3-moe-in-compressed-fp4", {"device": "cpu"}, {}, False),
        ("tiny-random-deepseek-v3", {"device": "cuda", "dcp-size": "2"}, {}, True),
        (
            "tiny-random-deepseek-v3",
            {"device": "cuda", "dcp-size": "2"},
            {"GRAPHGATE_CPU_CARD": "GB300"},
            False,
        ),
    ],
)
def test_a_declaration_holds_only_for_its_twin_device_and_flags(model, args, env, is_refused):
    assert bool(unserved.reasons(Twin.named(model), Settings(args, env), "0.5.23")) == is_refused
