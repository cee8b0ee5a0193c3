"""DeepSeek-V4.1's twin is shrunk from the real config, and keeps all that selects a path."""

import copy
import json

import pytest

from graphgate.errors import GraphgateError
from graphgate.twins import families
from graphgate.twins.twin import Twin

pytest.importorskip("torch", reason="needs the extra `cpu`")
pytest.importorskip("transformers", reason="needs SGLang's transformers")

from graphgate_cpu.make import __main__ as make
from graphgate_cpu.make import tokens
from graphgate_cpu.make.layouts import deepseek_v41

FAMILY = families.of("deepseek-v41")
REAL = FAMILY.config["text_config"]
SMALL = deepseek_v41.shrunk(FAMILY.config)["text_config"]


def test_no_key_is_lost():
    assert SMALL.keys() == REAL.keys()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("num_hidden_layers", 6),
        ("compress_ratios", [0, 2, 2, 1, 1, 1, 0, 0]),
        ("kv_source_layer_ids", [1, 3]),
        ("index_source_layer_ids", [1, 3, 5]),
        ("candidate_source_layer_id", 3),
        ("engram_layer_ids", [0, 1]),
        ("dspark_target_layer_ids", [4, 5]),
    ],
)
def test_one_layer_of_each_kind_is_left(key, value):
    assert SMALL[key] == value


@pytest.mark.parametrize(
    "key",
    [
        "num_attention_heads",
        "o_groups",
        "n_routed_experts",
        "dspark_n_routed_experts",
        "engram_n_heads",
    ],
)
def test_the_most_ranks_divide_it(key):
    assert SMALL[key] % FAMILY.most_ranks == 0


def test_yarn_stretches_to_the_twins_context():
    yarn = SMALL["rope_scaling"]
    stretched = yarn["factor"] * yarn["original_max_position_embeddings"]
    assert stretched == SMALL["max_position_embeddings"]


def test_the_rule_for_engrams_rows_gives_the_published_ones():
    assert deepseek_v41.sizes._engram_rows(REAL) == REAL["engram_num_embeddings"]


@pytest.fixture
def model(tmp_path):
    """Give the folder of a V4.1 model with no weights, and a small vocabulary."""
    folder = tmp_path / "model"
    tokens.without_template(FAMILY).save_pretrained(folder)
    config = copy.deepcopy(FAMILY.config)
    config["text_config"] |= {"vocab_size": 200, "rope_theta": 777}
    config |= {"image_token_id": 199, "quantization_config": {"quant_method": "fp8"}}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def config_of_its_twin(model):
    folder = model.with_name("twin")
    make.write(folder, Twin(original=str(model)))
    return json.loads((folder / "config.json").read_text())


def test_a_folder_shrinks_by_the_same_rules_and_keeps_its_own_values(model):
    config = config_of_its_twin(model)
    assert config["text_config"] == SMALL | {"vocab_size": 200, "rope_theta": 777}
    assert "quantization_config" not in config


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "deepseek_v41"}, "lacks 'text_config'"),
        ({"model_type": "brand_new"}, "knows the layers of its model type, brand_new"),
        ({}, "names a `model_type`"),
    ],
)
def test_a_config_that_can_have_no_twin_is_told_why(model, config, cause):
    (model / "config.json").write_text(json.dumps(config))
    with pytest.raises(GraphgateError, match=cause):
        config_of_its_twin(model)


def test_a_folder_with_no_tokenizer_is_told_so(model):
    (model / "tokenizer.json").unlink()
    with pytest.raises(GraphgateError, match=r"no tokenizer\.json"):
        config_of_its_twin(model)
