"""A twin's config keeps each kind of layer, and its sizes still fit each other."""

import copy

import pytest

from graphgate_cpu.make.shrink import WIDTH, Config, shrunk

LOCAL, FULL = "sliding_attention", "full_attention"


def test_only_sizes_that_are_set_change_and_the_original_stays() -> None:
    config = {"hidden_size": 4096, "num_hidden_layers": 32, "sliding_window": None, "eps": 1e-5}
    before = copy.deepcopy(config)
    assert shrunk(config) == config | {"hidden_size": WIDTH, "num_hidden_layers": 4}
    assert config == before


@pytest.mark.parametrize(("groups", "kept"), [(32, 4), (8, 2), (1, 1)])
def test_heads_stay_plain_grouped_or_single(groups: int, kept: int) -> None:
    small = shrunk({"num_attention_heads": 32, "num_key_value_heads": groups})
    assert small == {"num_attention_heads": 4, "num_key_value_heads": kept}


@pytest.mark.parametrize(
    ("layers", "kept"),
    [
        ([LOCAL, FULL] * 6, [LOCAL, FULL, LOCAL, FULL]),
        ([FULL, LOCAL, LOCAL, LOCAL] * 3, [FULL, LOCAL, LOCAL, LOCAL]),
        (([LOCAL] * 5 + [FULL]) * 2, [LOCAL, LOCAL, LOCAL, FULL]),
        ([FULL, FULL], [FULL] * 4),
    ],
)
def test_every_kind_of_layer_is_kept(layers: list[str], kept: list[str]) -> None:
    assert shrunk({"num_hidden_layers": len(layers), "layer_types": layers})["layer_types"] == kept


@pytest.mark.parametrize("dense", [1, 3, 5])
def test_both_accounts_of_the_dense_layers_agree(dense: int) -> None:
    kinds = ["dense"] * dense + ["sparse"] * 9
    small = shrunk({"first_k_dense_replace": dense, "mlp_layer_types": kinds})
    assert small["mlp_layer_types"].index("sparse") == small["first_k_dense_replace"]


def test_a_list_of_all_layers_numbers_is_still_one() -> None:
    small = shrunk({"num_hidden_layers": 48, "moe_layers": list(range(48))})
    assert small["moe_layers"] == [0, 1, 2, 3]


def test_a_layers_own_settings_move_with_its_kind() -> None:
    config = {"layer_types": [LOCAL] * 5 + [FULL], "per_layer_config": {"05": {"head_dim": 512}}}
    assert shrunk(config)["per_layer_config"] == {"3": {"head_dim": 32}}


def test_no_layer_shares_keys_with_a_kind_that_is_gone() -> None:
    config = {"layer_types": ([LOCAL] * 4 + [FULL]) * 7, "num_kv_shared_layers": 15}
    assert shrunk(config)["num_kv_shared_layers"] == 0


def test_the_parts_of_a_latent_head_add_up() -> None:
    parts = {"qk_rope_head_dim": 64, "qk_nope_head_dim": 128}
    small = shrunk(parts | {"qk_head_dim": 192, "head_dim": 64})
    assert small["qk_head_dim"] == small["qk_rope_head_dim"] + small["qk_nope_head_dim"]
    assert small["head_dim"] == small["qk_rope_head_dim"]


@pytest.mark.parametrize(
    ("sections", "share", "kept"),
    [([16, 24, 24], 1, [4, 6, 6]), ([8, 12, 12], 0.5, [2, 3, 3]), ([11, 11, 10], 0.25, [1, 1, 2])],
)
def test_mrope_fills_its_lanes(sections: list[int], share: float, kept: list[int]) -> None:
    rope = {"mrope_section": sections, "partial_rotary_factor": share}
    assert shrunk({"rope_parameters": rope})["rope_parameters"]["mrope_section"] == kept


@pytest.mark.parametrize(
    ("vision", "output"),
    [
        ({"hidden_size": 1152, "out_hidden_size": 3584}, "out_hidden_size"),
        ({"embed_dim": 1280, "hidden_size": 3584}, "hidden_size"),
    ],
)
def test_the_vision_towers_output_fits_the_text(vision: Config, output: str) -> None:
    small = shrunk({"text_config": {"hidden_size": 3584}, "vision_config": vision})
    assert small["vision_config"][output] == small["text_config"]["hidden_size"]


def test_chosen_vision_layers_exist() -> None:
    vision = {"depth": 27, "deepstack_visual_indexes": [8, 16, 24]}
    small = shrunk({"text_config": {"hidden_size": 8}, "vision_config": vision})
    assert small["vision_config"] == {"depth": 4, "deepstack_visual_indexes": [1, 2, 3]}
