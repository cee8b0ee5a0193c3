"""Checkpoints in AWQ, GPTQ and compressed-tensors stand for the values that the oracle reads."""

import pytest

pytest.importorskip("torch", reason="needs the extra `cpu`")
pytest.importorskip("compressed_tensors", reason="needs SGLang's packages")

import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import QuantizationScheme

from graphgate_cpu.make.quantising import scheme

ATTENTION = "model.layers.{}.self_attn.{}_proj"
W4A16 = {"type": "int", "num_bits": 4, "strategy": "group", "group_size": 128}
INT8 = {"type": "int", "num_bits": 8, "strategy": "channel"}


def weight():
    return torch.randn(64, 256, generator=torch.Generator().manual_seed(0)) / 16


def store(name, module, **settings):
    """Return a module's tensors by their last names and their values, or None if it stays plain."""
    chosen = scheme.named(name)
    stored = chosen.store(module, weight(), chosen.config | settings)
    if stored is None:
        return None
    tensors = {key.removeprefix(f"{module}."): tensor for key, tensor in stored.tensors.items()}
    return tensors | {"values": stored.values}


def compressed(form, weights, **more):
    group = {"targets": ["Linear"], "weights": weights, **more}
    return {"quant_method": "compressed-tensors", "format": form, "config_groups": {"0": group}}


def test_awq_has_the_second_output_of_a_word_in_its_fifth_place():
    stored = store("awq", ATTENTION.format(0, "q"))
    code = stored["qweight"][200, 0] >> 16 & 15
    zero = stored["qzeros"][1, 0] >> 16 & 15
    assert (code - zero) * stored["scales"][1, 1].float() == stored["values"][1, 200]


def test_awqs_zeros_differ_within_a_word():
    words = store("awq", ATTENTION.format(0, "q"))["qzeros"]
    assert (words & 15 != words >> 4 & 15).any()


def test_gptq_has_the_second_input_of_a_word_in_its_second_place():
    stored = store("gptq-act-order", ATTENTION.format(0, "q"))
    codes = stored["qweight"][0] >> 4 & 15
    scales = stored["scales"][stored["g_idx"][1]].float()
    assert torch.equal((codes - 8) * scales, stored["values"][:, 1])


def test_act_order_mixes_the_groups():
    assert (store("gptq-act-order", ATTENTION.format(0, "q"))["g_idx"].diff() < 0).any()


def test_modules_that_sglang_fuses_have_one_act_order():
    queries = store("gptq-act-order", ATTENTION.format(0, "q"))
    keys = store("gptq-act-order", ATTENTION.format(0, "k"))
    assert torch.equal(queries["g_idx"], keys["g_idx"])


def test_a_dynamic_rule_leaves_a_module_out():
    assert store("gptq", ATTENTION.format(1, "q")) is None


def test_a_dynamic_rule_changes_the_bits():
    assert store("gptq", ATTENTION.format(2, "q"))["qweight"].shape == (256 // 4, 64)


@pytest.mark.parametrize("name", ["awq", "gptq", "auto-round"])
def test_latent_attention_is_refused_where_it_could_not_be_served(name):
    with pytest.raises(scheme.UnfitError, match="latent attention"):
        store(name, ATTENTION.format(0, "kv_b"))


@pytest.mark.parametrize("name", ["gptq-head", "compressed-w4a16", "compressed-w8a8"])
def test_the_head_is_quantised(name):
    assert not torch.equal(store(name, "lm_head")["values"], weight())


def test_the_group_for_all_layers_leaves_the_head_plain():
    assert store("compressed-w4a16", "lm_head", **compressed("pack-quantized", W4A16)) is None


@pytest.mark.parametrize("name", ["compressed-w4a16", "compressed-w8a8", "compressed-fp4"])
def test_the_library_reads_back_each_group(name):
    for group in scheme.named(name).config["config_groups"].values():
        for_all = group | {"targets": ["Linear"]}
        stored = store(name, ATTENTION.format(0, "q"), config_groups={"0": for_all})
        values = stored.pop("values")
        compressor = BaseCompressor.get_value_from_registry(group["format"])
        read = compressor.decompress(stored, QuantizationScheme.model_validate(for_all))["weight"]
        torch.testing.assert_close(read, values.to(read.dtype))  # it reads FP4 as bfloat16


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("awq", {"quant_method": "awq", "bits": 4, "group_size": 64, "zero_point": True}),
        ("gptq", {"quant_method": "gptq", "bits": 8, "group_size": -1, "sym": True}),
        ("compressed-w4a16", compressed("pack-quantized", W4A16)),
    ],
)
def test_a_real_models_settings_are_followed(name, config):
    assert scheme.named(name).recognises(config)


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("gptq", {"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": False}),
        ("gptq", scheme.named("gptq").config | {"dynamic": {"+:.*": {"bits": 3}}}),
        (
            "compressed-w8a8",
            compressed("int-quantized", INT8, input_activations={"dynamic": False}),
        ),
        ("compressed-w4a16", compressed("pack-quantized", W4A16, input_activations=INT8)),
    ],
)
def test_settings_that_could_not_be_compared_are_not_followed(name, config):
    assert not scheme.named(name).recognises(config)
