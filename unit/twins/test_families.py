"""What a family's file does to its twin."""

import pytest

from graphgate.preflight import server_flags
from graphgate.twins import architectures, families
from graphgate.twins.shipped import shipped_suite
from graphgate.twins.twin import Twin
from graphgate_cpu.make import shrink


@pytest.mark.parametrize(
    ("model_type", "release", "lacks"),
    [
        ("zaya", "0.5.23", ["tiny-random-zaya needs 1.0.1 or later"]),
        ("zaya", "1.0.1", []),
        ("zaya", "9.9.9", []),
        ("llama", "0.5.23", []),
    ],
)
def test_a_release_may_be_too_old_for_a_twin(model_type, release, lacks):
    eager = shipped_suite("cpu-twin").variants["eager"]
    assert server_flags.lacking_twin(Twin.of_type(model_type), eager, release) == lacks


@pytest.mark.parametrize(("release", "can_run"), [("0.5.22", False), ("0.5.23", True)])
def test_a_twin_is_not_served_as_cuda_by_a_release_with_other_operators(release, can_run):
    cuda = shipped_suite("cpu-twin").variants["cuda"]
    assert (server_flags.lacking_twin(Twin.of_type("llama"), cuda, release) == []) == can_run


def test_a_familys_other_sizes_win_over_the_rules():
    config = {
        "model_type": "mllama",
        "text_config": {"hidden_size": 4096},
        "vision_config": {"hidden_size": 1280, "attention_heads": 16},
    }
    tower = shrink.shrunk(config)["vision_config"]
    assert tower["attention_heads"] == 2
    assert tower["hidden_size"] == 64


def test_a_class_that_only_sglang_has_is_not_among_those_of_transformers():
    assert families.of("internvl").served_as not in architectures.types_in_transformers()
