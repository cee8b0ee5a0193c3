"""What is chosen for an edit, from the shipped records and the recorded release's own files."""

import functools
import shutil
from dataclasses import replace

import pytest

from change.made_changes import difference_of
from graphgate.change import compare
from graphgate.change.reach.folder import SHIPPED
from graphgate.change.reach.record import Candidate
from graphgate.engine import builds
from graphgate.launch import twins
from graphgate.tools import change_parts
from graphgate.twins import architectures
from graphgate.twins.choice import catalogue, strategies
from graphgate.twins.choice.situation import Situation, read_switches
from graphgate.twins.twin import Twin

pytestmark = pytest.mark.engine

REQUEST = "srt/managers/req.py"
QWEN = "srt/models/qwen3_vl.py"
TIED = "tiny-random-qwen3-vl-with-tie-word-embeddings"
RETRACTED = "self.is_retracted = True"


@functools.cache
def package_of(release=None):
    """Return the package of a release, by default of the one that the records are of."""
    if not release:
        release = SHIPPED.read_all()[catalogue.shipped().candidates[0]].sglang
    return builds.resolve(f"sglang=={release}", None).package


def situation_for(tmp_path, *edits, moved=None, release=None):
    """Each edit is a file, an old text and a new one. `moved` renames the file on both sides."""
    before = {}
    after = {}
    for name, old, new in edits:
        text = ""
        if old:
            text = (package_of(release) / name).read_text()
            before[moved or name] = text
        assert old in text
        after[moved or name] = text.replace(old, new, 1)
    difference = difference_of(tmp_path, before, after)
    models = difference.new_package / "srt/models"
    models.mkdir(parents=True, exist_ok=True)
    shutil.copy(package_of(release) / "srt/models/llava.py", models)
    change = compare.changed_lines(difference)
    return Situation.at_the_start(change, difference, catalogue.shipped())


def picks(tmp_path, *edits, all_run=False, **options):
    """Return every pick, as if no changed line ever ran, or as if the first pick ran them all."""
    situation = situation_for(tmp_path, *edits, **options)
    lines_left = {} if all_run else situation.lines_left
    chosen = []
    while pick := strategies.next_pick(situation):
        chosen.append((pick.label, *pick.variants))
        situation = situation.after(pick, lines_left, read_switches(situation.files))
    return chosen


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
        ("srt/models/olmo2.py", "self.config = config", ("tiny-random-olmo2", "eager", "bcg")),
        (
            "srt/managers/scheduler.py",
            "new_batch.mix_with_running(",
            ("cpu-qwen3-vl", "mixed-chunks"),
        ),
    ],
)
def test_an_edit_gets_the_twin_and_variants_that_run_it(tmp_path, name, old, expected):
    assert picks(tmp_path, (name, old, f"_ = 0; {old}"))[0] == expected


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
    chosen = picks(tmp_path, (name, old, f"_ = 0; {old}"), all_run=True)
    assert chosen == [("cpu-deepseek-v41", *expected)]


def test_a_gpu_suite_is_rehearsed_only_for_the_lines_that_no_other_variant_runs(tmp_path):
    name = "srt/speculative/dspark_components/dspark_kv_inject.py"
    of_any_draft = name, "col = torch.arange(verify_len", "col = 0 + torch.arange(verify_len"
    under_replay = name, "placement = placement.select(token_indices)", "pass"
    assert picks(tmp_path / "1", of_any_draft) == [("cpu-deepseek-v41", "dspark")]
    chosen = picks(tmp_path / "2", under_replay, all_run=True)
    assert chosen == [("deepseek-v41-flash-gb300", "replay-bcg")]


def test_a_new_branch_that_has_not_run_goes_on_to_the_variants_of_its_function(tmp_path):
    old = "        # Create a new batch\n"
    edit = "srt/managers/scheduler.py", old, "        if self.is_unusual:\n            pass\n"
    first, *later = picks(tmp_path, edit)
    assert first == ("cpu-qwen3-vl", "eager", "bcg")
    assert any("mixed-chunks" in pick for pick in later)


def test_two_edits_share_a_suite(tmp_path):
    edits = (QWEN, "x += pos_embeds", "x -= pos_embeds"), (REQUEST, RETRACTED, "pass")
    assert picks(tmp_path, *edits)[0] == ("cpu-qwen3-vl", "eager", "bcg", "retraction")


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
        (
            "srt/managers/req_types.py",
            "class BaseFinishReason:",
            "def helper():\n    pass\n\n\nclass BaseFinishReason:",
        ),
    ],
)
def test_code_that_no_twin_runs_costs_one_launch(tmp_path, edit):
    assert picks(tmp_path, edit) == [("cpu-qwen3-vl", "eager")]


def test_a_line_that_only_two_nodes_run_gets_them(tmp_path):
    chosen = picks(tmp_path, ("srt/entrypoints/engine.py", "node_rank >= 1", "node_rank > 0"))
    assert any("two-nodes" in pick for pick in chosen)


def test_choosing_changes_nothing(tmp_path):
    situation = situation_for(tmp_path, (REQUEST, RETRACTED, "pass"))
    first = strategies.next_pick(situation)
    later = situation.after(first, situation.lines_left, {})
    assert strategies.next_pick(later) != first
    assert strategies.next_pick(situation) == first


def test_code_that_another_release_has_in_another_file_gets_the_same_variant(tmp_path):
    edit = "srt/managers/schedule_batch.py", RETRACTED, "pass"
    assert RETRACTED not in (package_of() / edit[0]).read_text()
    assert picks(tmp_path, edit, release="0.5.23")[0] == ("cpu-qwen3-vl", "retraction")


def test_that_one_launch_is_of_a_twin_that_uses_the_file(tmp_path):
    edit = "srt/layers/engram.py", "w_bias.append(0)", "w_bias.append(1)"
    assert picks(tmp_path, edit) == [("cpu-deepseek-v41", "eager")]


def test_a_file_with_imports_for_a_type_checker_after_a_block(tmp_path):
    edit = "srt/models/deepseek_v4.py", "self.config = config", "self.config = config or None"
    assert picks(tmp_path, edit)[0] == ("cpu-deepseek-v41", "eager", "bcg", "dspark")


SUM_TWICE = "final_hidden_states = self.experts(hidden_states, topk_output)"


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        (
            "srt/models/gpt_oss.py",
            SUM_TWICE,
            f"{SUM_TWICE}; tensor_model_parallel_all_reduce(final_hidden_states)",
            ("tiny-random-gpt-oss", "eager", "bcg", "tp2"),
        ),
        (
            QWEN,
            "x += pos_embeds",
            "x += pos_embeds * self.tp_size",
            ("cpu-qwen3-vl", "eager", "bcg", "tp2"),
        ),
        (
            QWEN,
            "x += pos_embeds",
            "x += pos_embeds / page_size",
            ("cpu-qwen3-vl", "eager", "bcg", "paged"),
        ),
        (
            QWEN,
            "x += pos_embeds",
            "x += pos_embeds + output + mapped",
            ("cpu-qwen3-vl", "eager", "bcg"),
        ),
        (
            "srt/models/gemma3_mm.py",
            "self.vision_tower = SiglipVisionModel(",
            "self.pp_rank = self.vision_tower = SiglipVisionModel(",
            ("cpu-gemma3", "eager", "bcg", "pp2"),
        ),
        (QWEN, "x += pos_embeds", 'log("no tp or page here")', ("cpu-qwen3-vl", "eager", "bcg")),
        (
            QWEN,
            "class Qwen3_VisionMLP(",
            "def f(x):\n    tensor_model_parallel_all_reduce(x)\nclass Qwen3_VisionMLP(",
            ("cpu-qwen3-vl", "tp2"),
        ),
    ],
)
def test_a_line_that_mentions_a_setting_is_also_run_under_it(tmp_path, name, old, new, expected):
    assert picks(tmp_path, (name, old, new))[0] == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('        "total_pixels",\n', ""),
        ("if key not in QWEN_VIDEO_PREPROCESS_CONFIG_KEYS", "if key"),
    ],
)
def test_a_line_that_mentions_a_key_of_a_flags_value_is_also_run_under_it(tmp_path, old, new):
    edit = "srt/multimodal/processors/qwen_vl.py", old, new
    first, *_ = picks(tmp_path, edit, release="0.5.23")
    assert first == ("cpu-qwen3-vl", "eager", "bcg", "video-settings")


def test_a_condition_that_lost_a_key_gets_that_twin_though_its_line_ran(tmp_path):
    assert twins.make(Twin("qwen3-vl")) is None
    old = "name\n                and self.config.tie_word_embeddings"
    chosen = picks(tmp_path, (QWEN, old, "name\n                and False"), all_run=True)
    assert [pick[0] for pick in chosen] == ["cpu-qwen3-vl", TIED]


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


def test_a_line_under_a_key_of_the_config_gets_a_twin_with_that_key_switched(tmp_path):
    assert twins.make(Twin("qwen3-vl")) is None
    edit = QWEN, "weight_loader(lm_head_param, loaded_weight)", "pass"
    assert picks(tmp_path, edit) == [
        ("cpu-qwen3-vl", "eager", "bcg"),
        (TIED, "eager", "bcg", "pp2"),
        ("cpu-qwen3-vl", "cuda"),
    ]


def test_no_key_is_switched_on_a_twin_that_transformers_lacks(tmp_path):
    edit = "srt/models/deepseek_v4.py", "self.config = config", "self.config = config.is_tied"
    situation = situation_for(tmp_path, edit)
    situation = replace(situation, switches={Twin("deepseek-v41"): {"is_tied": True}})
    assert strategies.twin_with_a_key_switched(situation) is None


def variants_for_an_edit(tmp_path, name, old, new):
    """Return all that is chosen, as SUITE/VARIANT, if the first pick runs every changed line."""
    chosen = set()
    for suite, *variants in picks(tmp_path, (name, old, new), all_run=True):
        chosen.update(f"{suite}/{variant}" for variant in variants)
    return chosen


@pytest.mark.parametrize(
    ("name", "old", "expected"),
    [
        # Every server runs these lines, and only the expected variant could show a fault in them.
        ("srt/function_call/hermes_detector.py", 'self.bot_token = "', "cpu-qwen3-vl/parsers"),
        ("srt/mem_cache/radix_cache.py", "self.extra_key = extra_key", "cpu-qwen3-vl/hicache"),
        (
            "srt/entrypoints/openai/serving_chat.py",
            "self._tokenizer_auto_adds_specials = ",
            "cpu-deepseek-v3/eager",
        ),
        (
            "srt/mem_cache/unified_cache/components/swa.py",
            "self.sliding_window_size = ",
            "cpu-gemma4/uncached-windows",
        ),
    ],
)
def test_a_line_is_also_run_where_it_has_an_effect(tmp_path, name, old, expected):
    assert expected in variants_for_an_edit(tmp_path, name, old, f"_ = 0; {old}")


def test_a_line_that_sets_what_only_drafts_find_true_is_run_with_a_draft(tmp_path):
    old = "self.is_bigram = is_bigram"
    chosen = variants_for_an_edit(tmp_path, "srt/mem_cache/radix_cache.py", old, f"{old} or None")
    assert "cpu-qwen3-vl/eagle3" in chosen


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
    assert picks(tmp_path, (name, old, f"1 * {old}"), all_run=True) == [expected]


def test_a_brief_suite_does_not_take_a_line_from_one_that_asks_every_probe(tmp_path):
    old = "self.rotary_dim,\n            self.mrope_interleaved,"
    chosen = picks(
        tmp_path, (M_ROPE, old, old.replace("self.mrope", "not self.mrope")), all_run=True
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
    assert picks(tmp_path, *edits, all_run=True)[0] == ("cpu-qwen3-vl", "eager", "bcg")
