"""What is chosen for an edit, from the shipped coverage and the recorded release's own files."""

import functools
import shutil

import pytest

from graphgate.change import compare, coverage
from graphgate.change.difference import Difference
from graphgate.engine import builds, flags
from graphgate.launch import ports, twins
from graphgate.tools.choice import Chooser
from graphgate.twins import architectures
from graphgate.twins.twin import Twin

pytestmark = pytest.mark.engine

BATCH, QWEN = "srt/managers/schedule_batch.py", "srt/models/qwen3_vl.py"
TIED = "tiny-random-qwen3-vl-with-tie-word-embeddings"
RETRACTED = "self.is_retracted = True"


@functools.cache
def recorded_release():
    return builds.resolve(f"sglang=={coverage.shipped().sglang}", None).package


def picks(tmp_path, *edits, moved=None, all_run=False):
    """All of them, as if no changed line ever ran. `moved` renames the file on both sides."""
    package = recorded_release()
    for name, old, new in edits:
        before = (package / name).read_text() if old else ""
        assert old in before
        for side, text in (("old", before), ("new", before.replace(old, new, 1))):
            file = tmp_path / side / (moved or name)
            file.parent.mkdir(parents=True, exist_ok=True)
            if text:
                file.write_text(text)
    for side in ("old", "new"):
        (tmp_path / side / "srt/models").mkdir(parents=True, exist_ok=True)
        shutil.copy(package / "srt/models/llava.py", tmp_path / side / "srt/models")
    change = compare.changed_lines(Difference.between(tmp_path / "old", tmp_path / "new"))
    chooser, chosen = Chooser(change, tmp_path / "old", tmp_path / "new"), []
    while pick := chooser.next({} if all_run and chosen else change.not_run({})):
        chosen.append((pick.model or pick.suite, *pick.variants))
    return chosen


@pytest.mark.parametrize(
    ("name", "old", "expected"),
    [
        (QWEN, "x = self.patch_embed(x)", ("cpu-qwen3-vl", "eager", "bcg")),
        (BATCH, RETRACTED, ("cpu-qwen3-vl", "retraction")),
        (
            "srt/layers/engram.py",
            "rolling, hashes = products[..., 0], []",
            ("cpu-deepseek-v41", "eager", "bcg"),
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


def test_a_new_branch_that_has_not_run_goes_on_to_the_variants_of_its_function(tmp_path):
    old = "        # Create a new batch\n"
    edit = "srt/managers/scheduler.py", old, "        if self.is_unusual:\n            pass\n"
    first, *later = picks(tmp_path, edit)
    assert first == ("cpu-qwen3-vl", "eager", "bcg")
    assert any("mixed-chunks" in pick for pick in later)


def test_two_edits_share_a_suite(tmp_path):
    edits = (QWEN, "x += pos_embeds", "x -= pos_embeds"), (BATCH, RETRACTED, "pass")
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
        ("tiny-random-olmo", "eager", "bcg")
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
        ("srt/layers/attention/flashinfer_backend.py", "self.max_context_len", "self.other"),
        (BATCH, "class BaseFinishReason:", "def helper():\n    pass\n\n\nclass BaseFinishReason:"),
    ],
)
def test_code_that_no_twin_runs_costs_one_launch(tmp_path, edit):
    assert picks(tmp_path, edit) == [("cpu-qwen3-vl", "eager")]


@pytest.mark.parametrize("is_cut_off", [False, True], ids=["on a network", "on loopback alone"])
def test_a_variant_that_listens_on_the_network_is_withheld(tmp_path, monkeypatch, is_cut_off):
    monkeypatch.setattr(ports, "has_only_loopback", lambda: is_cut_off)
    chosen = picks(tmp_path, ("srt/entrypoints/engine.py", "node_rank >= 1", "node_rank > 0"))
    assert any("two-nodes" in pick for pick in chosen) == is_cut_off


def test_that_one_launch_is_of_a_twin_that_uses_the_file(tmp_path):
    edit = "srt/layers/engram.py", "w_bias.append(0)", "w_bias.append(1)"
    assert picks(tmp_path, edit) == [("cpu-deepseek-v41", "eager")]


def test_a_file_with_imports_for_a_type_checker_after_a_block(tmp_path):
    edit = "srt/models/deepseek_v4.py", "self.config = config", "self.config = config or None"
    assert picks(tmp_path, edit)[0] == ("cpu-deepseek-v41", "eager", "bcg")


def test_the_recorded_coverage_is_that_of_the_shipped_twins():
    import record_coverage

    recorded = {}
    for one in coverage.shipped().candidates:
        recorded.setdefault(one.suite, []).append(one.variant)
    assert recorded == record_coverage.variants_to_record()
    assert coverage.shipped().sglang in flags.KNOWN_VERSIONS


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
        (
            "srt/multimodal/processors/qwen_vl.py",
            '        "total_pixels",\n',
            "",
            ("cpu-qwen3-vl", "eager", "bcg", "video-settings"),
        ),
        (
            "srt/multimodal/processors/qwen_vl.py",
            "if key not in QWEN_VIDEO_PREPROCESS_CONFIG_KEYS",
            "if key",
            ("cpu-qwen3-vl", "eager", "bcg", "video-settings"),
        ),
    ],
)
def test_a_line_that_mentions_a_setting_is_also_run_under_it(tmp_path, name, old, new, expected):
    assert picks(tmp_path, (name, old, new))[0] == expected


def test_a_condition_that_lost_a_key_gets_that_twin_though_its_line_ran(tmp_path):
    assert twins.make(Twin("qwen3-vl")) is None
    old = "name\n                and self.config.tie_word_embeddings"
    chosen = picks(tmp_path, (QWEN, old, "name\n                and False"), all_run=True)
    assert [pick[0] for pick in chosen] == ["cpu-qwen3-vl", TIED]


def test_an_else_after_imports_for_a_type_checker(tmp_path):
    text = "def f():\n    if TYPE_CHECKING:\n        import x\n    else:\n        a = 1\n"
    assert picks(tmp_path, ("srt/brand_new.py", "", text))


def test_a_processor_gets_the_twin_that_sglang_knows_by_another_name():
    package = recorded_release()
    for name in ("srt/multimodal/processors/internvl.py", "srt/models/internvl.py"):
        assert architectures.touched_by(package, name) == ["internvl"]


def test_a_line_under_a_key_of_the_config_gets_a_twin_with_that_key_switched(tmp_path):
    assert twins.make(Twin("qwen3-vl")) is None
    edit = QWEN, "weight_loader(lm_head_param, loaded_weight)", "pass"
    assert picks(tmp_path, edit) == [
        ("cpu-qwen3-vl", "eager", "bcg"),
        (TIED, "eager", "bcg", "pp2"),
    ]
