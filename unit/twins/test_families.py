"""What a family's file does to its twin."""

import pytest

from graphgate.preflight import server_flags
from graphgate.twins import architectures, families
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
    assert server_flags.lacking_twin(Twin.of_type(model_type), release) == lacks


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
