"""A twin's name is read into one record, and a family's file into another."""

import pytest

from graphgate.errors import GraphgateError
from graphgate.twins import families
from graphgate.twins.twin import Twin

SWITCHED = Twin("llama", switches=(("mlp_bias", True), ("use_cache", False)))


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("tiny-random-qwen3-vl", Twin("qwen3-vl")),
        ("tiny-random-Qwen3_VL", Twin("qwen3-vl")),
        ("tiny-random-deepseek-v41", Twin("deepseek-v41")),
        ("tiny-random-moe", Twin("moe")),
        ("tiny-random-llama-with-mlp-bias-without-use_cache", SWITCHED),
        ("tiny-random-of-Org/Model-with-Tools", Twin(original="Org/Model-with-Tools")),
        ("tiny-random-of-./my_port", Twin(original="./my_port")),
        ("tiny-random-qwen3-in-block_fp8", Twin("qwen3", scheme="block-fp8")),
        ("tiny-random-qwen3-in-unknown", Twin("qwen3", scheme="unknown")),
        ("tiny-random-a-with-b-in-block-fp8", Twin("a", "", (("b", True),), "block-fp8")),
        ("tiny-random-a-with-residual-in-fp32", Twin("a", "", (("residual_in_fp32", True),))),
        ("tiny-random-of-Org/Model-in-float32", Twin(original="Org/Model", scheme="float32")),
        ("tiny-random-of-Org/All-in-One", Twin(original="Org/All-in-One")),
    ],
)
def test_a_name_is_read_and_written_back(name, twin):
    assert Twin.named(name) == twin
    assert Twin.named(twin.name) == twin


@pytest.mark.parametrize("model", ["org/tiny-random-llama", "tiny-random-org/model", "tiny", ""])
def test_a_real_models_name_is_no_twins(model):
    assert Twin.named(model) is None


@pytest.mark.parametrize(
    ("model", "twin"),
    [
        ("tiny-random-llama", "tiny-random-llama"),
        ("deepseek-ai/DeepSeek-V4.1-Flash", "tiny-random-deepseek-v41"),
        ("Org/Model", "tiny-random-of-Org/Model"),
    ],
)
def test_each_model_has_a_twin_to_stand_for_it(model, twin):
    assert Twin.standing_for(model).name == twin


def test_two_spellings_share_a_folder_and_two_twins_do_not():
    assert Twin.named("tiny-random-qwen3_vl").folder == Twin("qwen3-vl").folder
    assert SWITCHED.folder != Twin("llama").folder


def test_a_twin_of_a_folder_is_made_again_when_its_config_changes(tmp_path):
    twin = Twin(original=str(tmp_path))
    (tmp_path / "config.json").write_text('{"rope_theta": 1}')
    before = twin.folder
    (tmp_path / "config.json").write_text('{"rope_theta": 2}')
    assert twin.folder != before


@pytest.fixture
def family_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(families, "FOLDER", tmp_path)
    monkeypatch.setattr(families, "all_families", families.all_families.__wrapped__)
    return tmp_path


def test_a_family_keeps_the_keys_of_the_one_that_it_is_like_unless_it_gives_them(family_folder):
    (family_folder / "first.yaml").write_text("image: <a>\npixels: {size: 1, patch_size: 2}")
    (family_folder / "second_one.yaml").write_text("like: first\npixels: {size: 3}")
    assert families.of("second-one") == families.Family(image="<a>", pixels={"size": 3})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("imgae: <a>", "imgae Extra inputs"),
        ("like: absent", "absent.yaml"),
        ("like: new", "is like itself"),
        ("- image", "no mapping"),
        ("image: [", "while parsing"),
    ],
)
def test_a_mistake_in_a_familys_file_is_named(family_folder, text, cause):
    (family_folder / "new.yaml").write_text(text)
    with pytest.raises(GraphgateError, match=rf"new\.yaml is not a family's file: .*{cause}"):
        families.of("new")
