"""A quantised twin's checkpoint stands for exactly the values that its oracle reads."""

import json
import shutil

import pytest

from graphgate.engine.settings import Settings
from graphgate.errors import GraphgateError
from graphgate.twins import devices, schemes
from graphgate.twins.twin import Twin

pytest.importorskip("torch", reason="needs the extra `cpu`")
pytest.importorskip("transformers", reason="needs SGLang's transformers")

import torch
from safetensors.torch import load_file

from graphgate_cpu.make import __main__ as make
from graphgate_cpu.make.quantising import rewrite, scheme

MODULE = "model.layers.0.mlp.down_proj"
BLOCK_FP8 = scheme.named("block-fp8").config


def config_in(folder):
    return json.loads((folder / "config.json").read_text())


def weights_in(folder):
    return load_file(folder / "model.safetensors")


@pytest.fixture(scope="module")
def in_blocks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("twins") / "blocks"
    make.write(folder, Twin("qwen3", scheme="block-fp8"))
    return folder


@pytest.fixture
def twin_of(in_blocks, tmp_path, monkeypatch):
    """Return a function that makes the twin of a model with these keys in its config."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    model = tmp_path / "model"
    shutil.copytree(in_blocks, model, ignore=shutil.ignore_patterns("*.safetensors", "deq*"))

    def made(scheme_name="", **keys):
        (model / "config.json").write_text(json.dumps(config_in(model) | keys))
        twin = Twin(original=str(model), scheme=scheme_name)
        make.write(twin.folder, twin)
        return twin

    return made


def test_the_oracle_reads_what_the_blocks_stand_for(in_blocks):
    stored = weights_in(in_blocks)
    scales = torch.kron(stored[f"{MODULE}.weight_scale_inv"], torch.ones(128, 128))
    exact = weights_in(schemes.dequantised(in_blocks))[f"{MODULE}.weight"]
    assert torch.equal(stored[f"{MODULE}.weight"].float() * scales, exact)


def test_the_oracles_config_names_no_quantisation(in_blocks):
    assert "quantization_config" not in config_in(schemes.dequantised(in_blocks))


def test_a_transposed_scale_would_show(in_blocks):
    ratios = []
    for name, scales in weights_in(in_blocks).items():
        if name.endswith("down_proj.weight_scale_inv"):
            ratios.append((scales / scales.T).max())
    assert max(ratios) > 1.5


def test_weights_with_one_scale_lose_nothing_under_a_larger_one():
    torch.manual_seed(0)
    per_tensor = scheme.named("fp8")
    stored = per_tensor.store(MODULE, torch.randn(64, 64) / 16, per_tensor.config)
    scale = stored.tensors[f"{MODULE}.weight_scale"]
    in_half = stored.tensors[f"{MODULE}.weight"].half() * scale
    merged = (in_half.float() / (64 * scale)).to(torch.float8_e4m3fn)
    assert torch.equal(merged.float() * 64 * scale, stored.values)


def test_values_overflow_under_any_scale_but_their_own():
    torch.manual_seed(0)
    for_cache = scheme.named("fp8-kv")
    attention = "model.layers.0.self_attn"
    weight = torch.randn(256, 256) / 16
    keys = for_cache.store(f"{attention}.k_proj", weight, for_cache.config)
    values = for_cache.store(f"{attention}.v_proj", weight, for_cache.config)
    largest = (torch.randn(32, 256) @ values.values.T).max()
    assert largest / keys.tensors[f"{attention}.k_proj.k_scale"] > 448
    assert largest > 448
    assert largest / values.tensors[f"{attention}.v_proj.v_scale"] < 448


def test_an_unknown_scheme_is_refused_with_the_nearest(tmp_path):
    with pytest.raises(GraphgateError, match=r"no quantisation scheme blockfp8; .* block-fp8"):
        make.write(tmp_path, Twin("qwen3", scheme="blockfp8"))


@pytest.mark.parametrize("name", schemes.names())
def test_each_scheme_can_be_named(name):
    assert Twin.named(f"tiny-random-qwen3-in-{name}") == Twin("qwen3", scheme=name)
    assert isinstance(scheme.named(name), scheme.Scheme)


@pytest.mark.parametrize(
    ("pattern", "is_listed"),
    [
        ("down_proj", True),
        ("model.layers.0", True),
        ("re:.*down_proj$", True),
        ("model.layers.*.mlp*", True),
        ("mlp.down", False),
        ("model.layers.1", False),
    ],
)
def test_a_config_lists_modules_in_three_ways(pattern, is_listed):
    assert rewrite.is_listed(MODULE, [pattern]) == is_listed


def test_a_real_models_twin_keeps_its_config_and_leaves_out_what_that_lists(twin_of):
    published = BLOCK_FP8 | {"ignored_layers": [MODULE]}
    twin = twin_of(quantization_config=published)
    assert config_in(twin.folder)["quantization_config"] == published
    assert weights_in(twin.folder)[f"{MODULE}.weight"].dtype == torch.float32
    assert schemes.why_not_kept(twin.folder) is None


def test_a_real_models_twin_is_served_as_cuda_unless_a_flag_may_need_the_cpu(twin_of):
    twin = twin_of()
    assert devices.shown_to(twin, Settings({"page-size": "16"})) == devices.CUDA
    assert devices.shown_to(twin, Settings({"enable-lora": True})) == devices.CPU
    assert devices.shown_to(twin, Settings({"device": "cpu"})) == devices.CPU


def test_a_twin_that_cannot_keep_its_models_quantisation_says_why(twin_of):
    twin = twin_of(quantization_config={"quant_method": "bitsandbytes"})
    assert "no scheme for bitsandbytes" in schemes.why_not_kept(twin.folder)
    assert "quantization_config" not in config_in(twin.folder)
    assert devices.shown_to(twin, Settings({})) == devices.CPU


def test_a_config_that_a_scheme_stumbles_over_still_gives_a_twin(twin_of):
    twin = twin_of(quantization_config=BLOCK_FP8 | {"ignored_layers": [1]})
    assert schemes.why_not_kept(twin.folder)


def test_a_twin_of_an_untried_type_names_the_scheme_to_try(twin_of):
    twin = twin_of(model_type="olmo2", architectures=["Olmo2ForCausalLM"])
    assert schemes.why_not_kept(twin.folder).endswith("-in-block-fp8")


def test_a_models_quantisation_can_be_set_aside(twin_of):
    twin = twin_of(schemes.NONE)
    assert "quantization_config" not in config_in(twin.folder)
    assert config_in(twin.folder)["hidden_size"] == 128
