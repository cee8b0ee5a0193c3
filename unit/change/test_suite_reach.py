"""Which variants of a suite run a file of SGLang, by the shipped records."""

import pytest

from graphgate.suite.load import load_suite
from graphgate.twins.choice.suite_reach import variants_running

GB300 = "deepseek-v41-flash-gb300"
TOP_K = "srt/layers/moe/topk.py"
ENGRAM = "srt/layers/engram.py"
SCHEDULER = "srt/managers/scheduler.py"
GRAPH = "srt/model_executor/runner/prefill_cuda_graph_runner.py"
DP_PADDING = "srt/layers/cp/padding.py"
ALL_REDUCE = "srt/distributed/communication_op.py"
EXPERTS = "srt/layers/moe/fused_moe_triton/layer.py"

OF_ANOTHER_MODEL = """
model: Org/Model
guards: [srt/models/{model_file}]
variants:
  eager: {{args: {{cuda-graph-backend-prefill: disabled}}}}
  graph: {{args: {{cuda-graph-backend-prefill: breakable}}}}
  tp: {{extends: eager, args: {{tp-size: 2}}}}
"""


def suite_of(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    return load_suite(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    "source",
    [
        TOP_K,
        f"python/sglang/{TOP_K}",
        "srt/parser/deepseek_recipe_output.py",
        "srt/speculative/dspark_components/dspark_verify.py",
        "srt/managers/brand_new.py",
    ],
)
def test_every_variant_runs_what_the_model_needs_and_a_new_file_beside_that(source):
    suite = load_suite(GB300)
    assert variants_running(suite, [source]) == list(suite.variants)


@pytest.mark.parametrize(
    "source",
    [
        "srt/models/qwen3_vl.py",
        "srt/models/brand_new.py",
        "srt/function_call/hermes_detector.py",  # imported, and never called
        "srt/models/interns2preview.py",  # imported, and has no function
        "srt/managers/settings.json",
        "sgl-kernel/python/sgl_kernel/moe.py",
    ],
)
def test_no_variant_runs_another_models_file_or_one_that_is_only_imported(source):
    assert variants_running(load_suite(GB300), [source]) == []


def test_a_variant_with_no_record_runs_what_the_one_that_it_extends_does():
    suite = load_suite(GB300)
    assert "encoder-replay-bcg" in variants_running(suite, [GRAPH])
    assert "encoder-replay-bcg" not in variants_running(suite, [DP_PADDING])


def test_a_suite_that_extends_a_recorded_one_has_its_reach_whatever_its_model(tmp_path):
    text = f"extends: {GB300}\nmodel: /weights/mine\nguards: []\n"
    suite = suite_of(tmp_path, text + "variants: {mine: {extends: dp4-ep4}}")
    assert variants_running(suite, [ENGRAM]) == list(suite.variants)
    assert "mine" in variants_running(suite, [DP_PADDING])
    assert "tp4-ep4" not in variants_running(suite, [DP_PADDING])


@pytest.mark.parametrize(
    ("model_file", "source", "expected"),
    [
        ("olmo2.py", SCHEDULER, ["eager", "graph", "tp"]),
        ("olmo2.py", ALL_REDUCE, ["tp"]),
        ("olmo2.py", ENGRAM, []),
        ("qwen3_vl.py", "srt/multimodal/processors/qwen_vl.py", ["eager", "graph", "tp"]),
        ("qwen3_vl.py", EXPERTS, []),
        ("qwen3_moe.py", EXPERTS, ["eager", "graph", "tp"]),
    ],
)
def test_another_models_suite_goes_by_like_twins_and_by_its_flags(
    tmp_path, model_file, source, expected
):
    suite = suite_of(tmp_path, OF_ANOTHER_MODEL.format(model_file=model_file))
    assert variants_running(suite, [source]) == expected
