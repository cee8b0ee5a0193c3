"""The oracle's merge of an adapter, and the adapters that a twin's server is given."""

import json

import pytest

from graphgate.engine.settings import Settings
from graphgate.twins import adapters

torch = pytest.importorskip("torch")
saving = pytest.importorskip("safetensors.torch")
peft_files = pytest.importorskip("graphgate_cpu.peft_files")

RANK = 4


@pytest.fixture
def model():
    """Return an embedding with a head that is tied to it, and two stacked experts, all zeros."""
    model = torch.nn.Module()
    model.embed_tokens = torch.nn.Embedding.from_pretrained(torch.zeros(5, 3))
    model.lm_head = torch.nn.Linear(3, 5, bias=False)
    model.lm_head.weight = model.embed_tokens.weight
    model.experts = torch.nn.Module()
    model.experts.gate_up_proj = torch.nn.Parameter(torch.zeros(2, 4, 3))
    model.experts.down_proj = torch.nn.Parameter(torch.zeros(2, 3, 2))
    return model


def adapter(folder, module, inputs, outputs, **config):
    """Write factors of ones, whose product is the rank everywhere."""
    (folder / adapters.CONFIG).write_text(json.dumps({"r": RANK, "lora_alpha": 2} | config))
    down, up = peft_files.keys(module, is_embedding=module == "embed_tokens")
    factors = {down: torch.ones(RANK, inputs), up: torch.ones(outputs, RANK)}
    saving.save_file(factors, folder / peft_files.WEIGHTS)
    return str(folder)


@pytest.mark.parametrize(("use_rslora", "added"), [(False, 2), (True, 4)])
def test_rslora_divides_by_the_root_of_the_rank(tmp_path, model, use_rslora, added):
    with peft_files.merged(model, adapter(tmp_path, "lm_head", 3, 5, use_rslora=use_rslora)):
        assert model.lm_head.weight.unique().tolist() == [added]


def test_a_tied_head_does_not_get_the_embeddings_adapter(tmp_path, model):
    with peft_files.merged(model, adapter(tmp_path, "embed_tokens", 5, 3)):
        assert model.embed_tokens.weight.all()
        assert not model.lm_head.weight.any()


def test_the_next_request_gets_the_model_as_it_was(tmp_path, model):
    with peft_files.merged(model, adapter(tmp_path, "lm_head", 3, 5)):
        pass
    assert not model.lm_head.weight.any()


def test_an_experts_factors_go_to_its_own_rows(tmp_path, model):
    with peft_files.merged(model, adapter(tmp_path, "experts.1.up_proj", 3, 2)):
        assert model.experts.gate_up_proj[..., 0].tolist() == [[0, 0, 0, 0], [0, 0, 2, 2]]


@pytest.mark.parametrize(
    ("module", "config", "says"),
    [("lm_head", {"use_dora": True}, "use_dora"), ("gone", {}, "no place")],
)
def test_an_adapter_that_would_be_merged_in_part_is_refused(tmp_path, model, module, config, says):
    folder = adapter(tmp_path, module, 3, 5, **config)
    with pytest.raises(ValueError, match=says), peft_files.merged(model, folder):
        pass


@pytest.mark.parametrize(
    ("model_name", "args", "names"),
    [
        ("tiny-random-llama", {"enable-lora": True}, ["wide", "narrow", "rslora"]),
        ("tiny-random-llama", {"enable-lora": True, "lora-paths": ["mine=here"]}, ["mine"]),
        ("tiny-random-llama", {}, []),
        ("org/real", {"enable-lora": True}, []),
    ],
)
def test_a_twin_brings_adapters_only_if_lora_is_on_and_none_are_named(model_name, args, names):
    assert list(adapters.served(model_name, Settings(args))) == names
