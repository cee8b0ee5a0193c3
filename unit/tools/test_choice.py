"""What is chosen for an edit, from the shipped records and the recorded release's own files."""

from dataclasses import replace

import pytest

from graphgate.change.reach.record import Candidate
from graphgate.tools import change_parts
from graphgate.twins import architectures
from graphgate.twins.choice import strategies
from tools.choices import QWEN, REQUEST, RETRACTED, first_pick, package_of, picks, situation_for

pytestmark = pytest.mark.engine


@pytest.mark.parametrize(
    ("name", "old", "expected"),
    [
        (QWEN, "x = self.patch_embed(x)", ("cpu-qwen3-vl", "eager", "bcg")),
        (REQUEST, RETRACTED, ("cpu-qwen3-vl", "retraction")),
        (
            "srt/layers/engram.py",
            "rolling, hashes = products[..., 0], []",
            ("cpu-deepseek-v41", "eager", "bcg", "dspark"),
        ),
        (
            "srt/models/gemma3_mm.py",
            "self.vision_tower = SiglipVisionModel(",
            ("cpu-gemma3", "eager", "bcg"),
        ),
        ("srt/managers/detokenizer_manager.py", "return output[:-1]", ("cpu-qwen3-vl", "eager")),
        ("srt/models/olmo2.py", "self.config = config", ("tiny-random-olmo2", "eager", "bcg")),
        (
            "srt/managers/scheduler.py",
            "new_batch.mix_with_running(",
            ("cpu-qwen3-vl", "mixed-chunks"),
        ),
    ],
)
def test_an_edit_gets_the_twin_and_variants_that_run_it(tmp_path, name, old, expected):
    assert first_pick(tmp_path, (name, old, f"_ = 0; {old}")) == expected


@pytest.mark.parametrize(
    ("name", "old", "expected"),
    [
        (
            "srt/mem_cache/deepseek_v4_memory_pool.py",
            "ring_size = self.get_ring_size(2)",
            ("eager", "bcg", "dspark"),
        ),
        (  # this file has no code for drafts
            "srt/multimodal/deepseek_v41_image_processing.py",
            "best_width = math.ceil(width / p) * p",
            ("eager", "bcg"),
        ),
        (
            "srt/models/deepseek_common/moe_transport.py",
            "hidden_states = dp_gather(hidden_states",
            ("tp4-dp2",),
        ),
    ],
)
def test_a_line_is_run_where_it_may_matter_and_not_only_where_that_is_cheapest(
    tmp_path, name, old, expected
):
    chosen = picks(tmp_path, (name, old, f"_ = 0; {old}"), left="nothing")
    assert chosen == [("cpu-deepseek-v41", *expected)]


def test_a_gpu_suite_is_rehearsed_only_for_the_lines_that_no_other_variant_runs(tmp_path):
    name = "srt/speculative/dspark_components/dspark_kv_inject.py"
    of_any_draft = name, "col = torch.arange(verify_len", "col = 0 + torch.arange(verify_len"
    under_replay = name, "placement = placement.select(token_indices)", "pass"
    assert picks(tmp_path / "1", of_any_draft) == [("cpu-deepseek-v41", "dspark")]
    chosen = picks(tmp_path / "2", under_replay, left="nothing")
    assert chosen == [("deepseek-v41-flash-gb300", "replay-bcg")]


def test_a_new_branch_that_has_not_run_goes_on_to_a_few_variants_of_its_function(tmp_path):
    old = "        # Create a new batch\n"
    edit = "srt/managers/scheduler.py", old, "        if self.is_unusual:\n            return\n"
    first, *later = picks(tmp_path, edit, left="demands")
    assert first == ("cpu-qwen3-vl", "eager", "bcg")
    assert len(later) == 3


def test_two_edits_share_a_suite(tmp_path):
    edits = (QWEN, "x += pos_embeds", "x -= pos_embeds"), (REQUEST, RETRACTED, "pass")
    assert first_pick(tmp_path, *edits) == ("cpu-qwen3-vl", "eager", "bcg", "retraction")


def test_a_changed_condition_is_tested_where_its_block_used_to_run(tmp_path):
    edit = (
        "srt/managers/scheduler.py",
        "            self.is_mixed_chunk\n            and not",
        "            False\n            and not",
    )
    assert any("mixed-chunks" in pick for pick in picks(tmp_path, edit))


def test_a_new_model_file_gets_a_twin_of_its_own(tmp_path):
    text = "class OlmoForCausalLM:\n    pass\n\n\nEntryClass = [OlmoForCausalLM]\n"
    assert picks(tmp_path, ("srt/models/brand_new.py", "", text)) == [
        ("tiny-random-olmo", "eager", "bcg"),
        ("tiny-random-olmo", "cuda"),
    ]


def test_a_file_that_the_recorded_release_lacks_is_tried_where_its_folder_ran(tmp_path):
    edit = "srt/speculative/ngram_worker.py", "self.draft_token_num", "self.other"
    assert any("ngram" in pick for pick in picks(tmp_path, edit, moved="srt/speculative/moved.py"))


def test_a_guess_is_tried_on_plain_variants_and_never_on_several_servers(tmp_path):
    edit = "srt/multimodal/mm_utils.py", "width, height = image.size", "width, height = 1, 1"
    first, *later = picks(tmp_path, edit, moved="srt/multimodal/moved.py")
    assert first[1:] == ("eager", "bcg")
    assert not {"encoder-apart", "decode-apart", "two-nodes"} & {*sum(later, ())}


@pytest.mark.parametrize(
    "edit",
    [
        ("srt/layers/attention/wave_backend.py", "self.skip_prefill = ", "self.other = "),
        (QWEN, "forward_with_npu_graph(x, grid_thw)", "forward_with_npu_graph(x, None)"),
    ],
)
def test_code_that_no_twin_runs_costs_no_launch(tmp_path, edit):
    assert picks(tmp_path, edit) == []


def test_a_users_own_settings_get_a_launch_all_the_same(tmp_path):
    edit = "srt/layers/engram.py", "w_bias.append(0)", "w_bias.append(1)"
    situation = replace(situation_for(tmp_path, edit), has_users_settings=True)
    pick = strategies.any_one_variant(situation)
    assert (pick.suite, pick.variants) == ("cpu-deepseek-v41", ["eager"])


def test_a_new_function_costs_one_launch_as_it_may_override_another(tmp_path):
    old = "class BaseFinishReason:"
    edit = "srt/managers/req_types.py", old, f"def helper():\n    pass\n\n\n{old}"
    assert picks(tmp_path, edit) == [("cpu-qwen3-vl", "eager")]


def test_a_line_that_only_two_nodes_run_gets_them(tmp_path):
    chosen = picks(tmp_path, ("srt/entrypoints/engine.py", "node_rank >= 1", "node_rank > 0"))
    assert any("two-nodes" in pick for pick in chosen)


def test_choosing_changes_nothing(tmp_path):
    situation = situation_for(tmp_path, (REQUEST, RETRACTED, "pass"))
    first = strategies.next_pick(situation)
    later = situation.after(first, situation.lines_left, [])
    assert strategies.next_pick(later) != first
    assert strategies.next_pick(situation) == first


def test_code_that_another_release_has_in_another_file_gets_the_same_variant(tmp_path):
    edit = "srt/managers/schedule_batch.py", RETRACTED, "pass"
    assert RETRACTED not in (package_of() / edit[0]).read_text()
    assert first_pick(tmp_path, edit, release="0.5.23") == ("cpu-qwen3-vl", "retraction")


def test_a_file_with_imports_for_a_type_checker_after_a_block(tmp_path):
    edit = "srt/models/deepseek_v4.py", "self.config = config", "self.config = config or None"
    assert first_pick(tmp_path, edit) == ("cpu-deepseek-v41", "eager", "bcg", "dspark")


def test_an_else_after_imports_for_a_type_checker_has_the_variants_of_its_function(tmp_path):
    """Its `if` is no statement, so no clause comes before it."""
    old = "    def reset_for_retract(self):\n        # Increment"
    clauses = "if TYPE_CHECKING:\n            import x\n        else:\n            a = 1\n"
    new = old.replace("# Increment", f"{clauses}        # Increment")
    situation = situation_for(tmp_path, (REQUEST, old, new))
    (file,) = situation.files
    assert [statement.words[0] for statement in file.written] == ["else", "a"]
    pick = strategies.next_pick(situation)
    assert (pick.suite, pick.variants) == ("cpu-qwen3-vl", ["retraction"])


def test_a_processor_gets_the_twin_that_sglang_knows_by_another_name():
    package = package_of()
    for name in ("srt/multimodal/processors/internvl.py", "srt/models/internvl.py"):
        assert architectures.touched_by(package, name) == ["internvl"]


def variants_for_an_edit(tmp_path, name, old, new, left="nothing"):
    """Return all that is chosen, as SUITE/VARIANT, if the first pick leaves that much."""
    chosen = set()
    for suite, *variants in picks(tmp_path, (name, old, new), left=left):
        chosen.update(f"{suite}/{variant}" for variant in variants)
    return chosen


@pytest.mark.parametrize(
    ("name", "old", "expected"),
    [
        # Every server runs these lines, and only the expected variant could show a fault in them.
        ("srt/function_call/hermes_detector.py", 'self.bot_token = "', "cpu-qwen3-vl/parsers"),
        ("srt/mem_cache/radix_cache.py", "self.extra_key = extra_key", "cpu-qwen3-vl/hicache"),
        (
            "srt/mem_cache/unified_cache/components/swa.py",
            "self.sliding_window_size = ",
            "cpu-gemma4/uncached-windows",
        ),
    ],
)
def test_a_line_is_also_run_where_it_has_an_effect(tmp_path, name, old, expected):
    assert expected in variants_for_an_edit(tmp_path, name, old, f"_ = 0; {old}")


def test_an_older_release_is_not_given_a_variant_whose_flags_it_lacks():
    qwen4 = Candidate("cpu-qwen3-vl", "qwen4")
    assert qwen4 in change_parts.catalogue_for("1.0.1").candidates
    assert qwen4 not in change_parts.catalogue_for("0.5.23").candidates


def test_a_branch_for_eagles_cache_keys_is_run_with_pages_of_one_token(tmp_path):
    old = "matched_tokens - 1"
    chosen = variants_for_an_edit(tmp_path, "srt/mem_cache/radix_cache.py", old, "matched_tokens")
    assert "cpu-qwen3-vl/eagle3" in chosen


M_ROPE = "srt/layers/rotary_embedding/mrope.py"


@pytest.mark.parametrize(
    ("name", "old", "expected"),
    [
        (
            "kernels/ops/attention/rotary_triton.py",
            "2 * positions_stride",
            ("cpu-qwen3-vl", "cuda"),
        ),
        ("kernels/ops/attention/fla/wy_fast.py", "b_g[:, None]", ("cpu-qwen3-5", "cuda")),
        ("kernels/ops/gemm/fp8_kernel.py", "scale_step_k * stride_Bs_k", ("cpu-fp8", "triton")),
    ],
)
def test_a_kernels_line_gets_one_variant_that_is_shown_a_gpu(tmp_path, name, old, expected):
    assert picks(tmp_path, (name, old, f"1 * {old}"), left="nothing") == [expected]


def test_a_brief_suite_does_not_take_a_line_from_one_that_asks_every_probe(tmp_path):
    old = "self.rotary_dim,\n            self.mrope_interleaved,"
    chosen = picks(
        tmp_path, (M_ROPE, old, old.replace("self.mrope", "not self.mrope")), left="nothing"
    )
    assert ("cpu-qwen3-vl", "cuda") in chosen
    assert "cpu-fp8" not in [label for label, *_ in chosen]


def test_a_line_that_the_plain_server_runs_is_tested_there_before_a_gpu_is_shown(tmp_path):
    old = "x = self.patch_embed(x)"
    of_a_kernel = "scale_step_k * stride_Bs_k"
    edits = [
        ("kernels/ops/gemm/fp8_kernel.py", of_a_kernel, f"1 * {of_a_kernel}"),
        (QWEN, old, f"{old}; x = x + 0"),
    ]
    assert first_pick(tmp_path, *edits) == ("cpu-qwen3-vl", "eager", "bcg")
