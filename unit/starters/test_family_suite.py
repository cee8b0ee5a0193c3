"""`graphgate init` on a model of a family that has a shipped GPU suite."""

import json

import pytest

from graphgate import load_suite, starters
from graphgate.cli.starting import init
from graphgate.common import ci
from graphgate.common import project as projects
from graphgate.engine.settings import Settings
from graphgate.model import presets
from graphgate.plan.request import Request
from graphgate.preflight import preview, registered_files
from graphgate.preflight.timing import modelled_seconds
from graphgate.starters import family_suite
from graphgate.starters.model import start
from graphgate.suite import layout
from graphgate.twins.twin import Twin
from support import ROOT

SHIPPED = "deepseek-v41-flash-gb300"
ORIGINAL = "deepseek-ai/DeepSeek-V4.1-Flash"


@pytest.fixture
def config():
    return json.loads((ROOT / "unit/cases/models/deepseek-v41/config.json").read_text())


def written(project, config, gpus=None, nodes=1, folder="tuned"):
    """Write the suite of a folder with this config, and plan it for GPUs and for its twin."""
    project.write(f"{folder}/config.json", json.dumps(config))
    made = start(f"./{folder}", gpus, nodes)
    starters.write_new(made.files)
    for twin in (False, True):
        preview(Request(made.suite_file, twin=twin), "1.0.1")  # it raises on any problem
    return load_suite(made.suite_file)


def thresholds(suite):
    values = set()
    for name in suite.variants:
        values |= {spec.threshold for spec in suite.of(name).spec.evals.values()}
    return values


def ranks(variant):
    """Return the sizes of TP, EP and attention DP."""
    settings = Settings(variant.args)
    return settings.size("tp-size"), settings.size("ep-size"), settings.attention_dp


def test_every_shipped_gpu_suite_is_found_by_its_models_type():
    suites = [load_suite(file) for file in projects.named_suites([projects.SHIPPED]).values()]
    on_gpus = [suite for suite in suites if not suite.path.stem.startswith("cpu-")]
    assert on_gpus
    for suite in on_gpus:
        model_type = Twin.standing_for(suite.spec.model).model_type
        assert family_suite.shipped_for(model_type).path == suite.path
    assert family_suite.shipped_for("llama") is None


@pytest.mark.parametrize(("gpus", "fits"), [(1, False), (8, True)])
def test_it_says_when_the_weights_would_not_fit(project, config, gpus, fits):
    project.write("tuned/config.json", json.dumps(config))
    index = {"metadata": {"total_size": 400 * 10**9}}
    project.write("tuned/model.safetensors.index.json", json.dumps(index))
    cautions = " ".join(start("./tuned", gpus).cautions)
    assert ("The weights take about 400 GB" not in cautions) == fits


def test_a_fine_tune_has_the_shipped_variants_and_none_of_its_thresholds(project, config):
    suite = written(project, config)
    shipped = load_suite(SHIPPED)
    assert list(suite.variants) == list(shipped.variants)
    for name, variant in suite.variants.items():
        assert variant.args == shipped.variants[name].args
        assert variant.expect == shipped.variants[name].expect
    assert suite.spec.model == "../../tuned"
    assert list(suite.spec.evals) == list(shipped.spec.evals)
    assert thresholds(suite) == {None}


def test_the_measured_checkpoint_keeps_its_thresholds_and_their_sampling(project, config):
    project.write(f"hub/{ORIGINAL}/config.json", json.dumps(config))
    project.write(f"hub/{ORIGINAL}/generation_config.json", json.dumps({"temperature": 0.3}))
    project.monkeypatch.setenv("DEFAULT_MODEL_CACHE_DIR", str(project.path / "hub"))
    made = start(ORIGINAL, 4)
    sampling = presets.preset_of(load_suite(SHIPPED)).sampling
    starters.write_new(made.files)
    suite = load_suite(made.suite_file)
    assert suite.spec.evals == load_suite(SHIPPED).spec.evals
    assert presets.preset_of(suite).sampling == sampling


@pytest.mark.parametrize(
    ("generation_config", "changes"),
    [
        ({"eos_token_id": 1}, {}),
        ({"temperature": 0.6, "top_k": 0}, {"temperature": 0.6, "top_k": -1}),
        ({"do_sample": False}, {"temperature": 0}),
    ],
)
def test_the_familys_preset_holds_unless_the_model_says_otherwise(
    project, config, generation_config, changes
):
    project.write("tuned/generation_config.json", json.dumps(generation_config))
    sampling = presets.preset_of(written(project, config)).sampling
    assert (
        presets.given(sampling) == presets.given(presets.load_preset(ORIGINAL).sampling) | changes
    )


@pytest.mark.parametrize(
    ("has_keys", "weight", "has_subfolder", "speculates"),
    [
        (True, "mtp.0.norm.weight", False, True),
        (True, "layers.0.norm.weight", False, False),
        (False, "mtp.0.norm.weight", False, False),
        (False, "layers.0.norm.weight", True, True),
    ],
)
def test_only_a_checkpoint_with_a_draft_speculates(
    project, config, has_keys, weight, has_subfolder, speculates
):
    if not has_keys:
        text = config["text_config"]
        config["text_config"] = {key: text[key] for key in text if "dspark" not in key}
    if has_subfolder:
        project.write("tuned/dspark/config.json", "{}")
    project.write("tuned/model.safetensors.index.json", json.dumps({"weight_map": {weight: "a"}}))
    for variant in written(project, config).variants.values():
        assert ("speculative" in str(variant.args)) == speculates
        assert ("speculative" in str(variant.expect.settings)) == speculates
        assert variant.expect.draft_acceptance == speculates


@pytest.mark.parametrize(
    ("keys", "benchmarks"),
    [
        ({"vision_config": None}, {"mmlu_pro", "gsm8k"}),
        ({"vision_config": {"num_hidden_layers": 0}}, {"mmlu_pro", "gsm8k"}),
        ({"vision_config": None, "vision_n_layers": 32}, {"mmmu_pro", "gsm8k"}),
    ],
)
def test_only_a_checkpoint_with_vision_is_asked_about_images(project, config, keys, benchmarks):
    evals = written(project, config | keys).spec.evals
    assert {spec.benchmark or name for name, spec in evals.items()} == benchmarks


def test_a_short_context_lowers_the_caps(project, config):
    config["text_config"]["max_position_embeddings"] = 32768
    assert written(project, config).spec.evals["mmmu_pro"].max_tokens == 16384


@pytest.mark.parametrize(
    ("gpus", "baseline", "dp", "dp_with_replay"),
    [
        (2, (2, 2, 1), (2, 2, 2), (2, 2, 2)),
        (6, (4, 4, 1), (4, 4, 4), (2, 2, 2)),
        (8, (8, 8, 1), (8, 8, 8), (4, 4, 4)),
        (16, (8, 8, 1), (8, 8, 8), (4, 4, 4)),  # its heads are in eight groups
    ],
)
def test_the_ranks_follow_the_gpus(project, config, gpus, baseline, dp, dp_with_replay):
    variants = written(project, config, gpus).variants
    assert ranks(variants["tp4-ep4"]) == baseline
    assert ranks(variants["dp4-ep4"]) == dp
    assert ranks(variants["dp2-replay-bcg"]) == dp_with_replay
    for variant in variants.values():
        for flag, expected in variant.expect.settings.items():
            assert variant.args[flag] == expected


def test_one_gpu_has_no_variant_that_is_named_for_dp(project, config):
    variants = written(project, config, 1).variants
    assert {ranks(variant) for variant in variants.values()} == {(1, 1, 1)}
    assert not [name for name in variants if name.startswith("dp")]


def test_each_variant_takes_the_nodes_that_its_ranks_need(project, config):
    variants = written(project, config, 8, 2).variants
    assert layout.nodes(variants["replay-bcg"].args, None) == 2
    assert layout.nodes(variants["dp2-replay-bcg"].args, None) == 1


def test_a_folder_named_like_the_shipped_suite_does_not_hide_it(project, config):
    suite = written(project, config, folder=f"mine/{SHIPPED}")
    assert suite.path.stem == f"mine-{SHIPPED}"


def test_its_tests_run_every_variant_in_time_and_find_their_regressions(project, config):
    project.write("tuned/config.json", json.dumps(config))
    init("./tuned", 4)
    outline = preview(Request("tuned"), "1.0.1").outline
    cases = {}
    for test in registered_files.under(project.path / "registered"):
        variants = {case.variant for case in test.classes.values()}
        launched = variants | {outline.suite.baseline}
        assert test.seconds == round(sum(modelled_seconds(outline, name) for name in launched))
        assert test.seconds <= ci.STEP_DEADLINE_SECONDS
        assert test.runner == "4-gpu-gb300"
        cases |= {case.variant: case for case in test.classes.values()}
    assert set(cases) == set(outline.variants)
    regression = ROOT / "registered/unit/models/test_deepseek_v41_bcg_multimodal.py"
    assert regression in cases["replay-bcg"].paired_regressions()
