"""Which knobs are turned for what is untested, on the recorded release's own files."""

import json
from dataclasses import replace

import pytest

from graphgate.twins.choice import steering, strategies
from tools.choices import QWEN, all_picks, picks, situation_for

pytestmark = pytest.mark.engine

ACTIVATION = "srt/layers/activation.py"
SILU = "        d = x.shape[-1] // 2\n        return F.silu"
POSITIONS = "x += pos_embeds"
SUM = "final_hidden_states = self.experts(hidden_states, topk_output)"


def under(condition):
    """Return an edit that puts a new branch in a function which every twin runs."""
    return ACTIVATION, SILU, f"        if {condition}:\n            return x\n{SILU}"


def after_all(tmp_path, *edits, left="demands"):
    return all_picks(situation_for(tmp_path, *edits), left)


def turned(situation):
    return [pick for pick in situation.tried if pick.turned]


def obstacles(situation):
    gap = next(gap for gap in situation.gaps if gap.way in ("true", "ran"))
    return {turn.obstacle for turn in steering.turns_for(situation, gap)}


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("get_exec().features.enable_fp32_lm_head", "--enable-fp32-lm-head"),
        ("args.prefill_decode_interval_min_bs > 3", "--prefill-decode-interval-min-bs 4"),
        ("args.schedule_policy == 'lof'", "--schedule-policy lof"),
        ("envs.SGLANG_SYNC_TOKEN_IDS_ACROSS_TP.get()", "SGLANG_SYNC_TOKEN_IDS_ACROSS_TP=true"),
        ("get_bool_env_var('SGLANG_MY_OWN')", "SGLANG_MY_OWN=true"),
        ("not envs.SGLANG_ENABLE_WAITING_PREFIX_REFRESH.get()", "_PREFIX_REFRESH=false"),
        ("self.config.tie_word_embeddings", "the config's tie_word_embeddings=true"),
        ("self.config.hidden_act == 'gelu'", "the config's hidden_act=gelu"),
        ("params.no_stop_trim", "a request's no_stop_trim=true"),
        ("a.enable_fp32_lm_head and p.no_stop_trim", "--enable-fp32-lm-head and a request's"),
    ],
)
def test_the_knob_in_a_condition_is_turned(tmp_path, condition, expected):
    first, *_ = turned(after_all(tmp_path, under(condition)))
    assert expected in first.turned


def test_a_knob_is_found_through_a_field_and_a_caller(tmp_path):
    helper = "def _halved(x):\n    return x / 2\n\n\nclass SiluAndMul("
    field = "        self.halves = get_exec().features.enable_fp32_lm_head\n        if (\n"
    call = f"        if not self.halves:\n            return x\n        x = _halved(x)\n{SILU}"
    edits = [("class SiluAndMul(", helper), ("        if (\n", field), (SILU, call)]
    situation = situation_for(tmp_path, *[(ACTIVATION, old, new) for old, new in edits])
    lines = situation.lines_left[ACTIVATION]
    left = {ACTIVATION: [*lines[:2], lines[-1]]}  # the helper, and its call
    pick = strategies.next_pick(situation.after(strategies.next_pick(situation), left, []))
    assert pick.turned == "--enable-fp32-lm-head"
    assert pick.why.endswith(f"{ACTIVATION}:{lines[0]}")


def test_a_flag_that_the_change_adds_is_run_beside_the_baseline(tmp_path):
    old = "    enable_tf32_matmul: A["
    flag = "srt/arg_groups/fields/exec_.py", old, f"    use_mine: A[bool, 'Mine.'] = False\n{old}"
    [pick] = turned(after_all(tmp_path, flag, under("get_exec().features.use_mine")))
    assert pick.variants == ["eager", "turned"]
    variant = json.loads(pick.overrides[0].removeprefix("variants.turned="))
    assert variant["args"] == {"use-mine": True}


def test_a_shipped_variant_that_has_the_setting_is_preferred(tmp_path):
    situation = after_all(tmp_path, under("get_schedule().page_size > 1"))
    assert situation.tried[1].variants == ["paged"]
    assert not turned(situation)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("_is_npu", "vendor"),
        ("get_exec().enable_symm_mem", "gpu"),
        ("args.grpc_mode", "unsafe"),
        ("args.enable_trace", "unsafe"),
        ("args.delete_ckpt_after_loading", "unsafe"),
        ("envs.SGLANG_SIMULATE_UNIFORM_EXPERTS.get()", "unsafe"),
        ("args.weight_version != 'default'", "value"),
    ],
)
def test_some_knobs_are_named_and_never_turned(tmp_path, condition, expected):
    situation = after_all(tmp_path, under(condition))
    assert not turned(situation)
    assert obstacles(situation) == {expected}


def test_a_key_of_the_config_that_holds_a_mapping_is_no_knob(tmp_path):
    assert not turned(after_all(tmp_path, under("self.config.rope_parameters is None")))


def test_steering_ends_at_its_budget(tmp_path):
    branches = "".join(
        f"        if get_bool_env_var('SGLANG_MINE_{number}'):\n            return x\n"
        for number in range(9)
    )
    situation = after_all(tmp_path, (ACTIVATION, SILU, branches + SILU))
    assert len(turned(situation)) == sum(strategies.MOST_STEERED.values())


def test_a_line_under_a_key_of_a_models_config_gets_its_twin_with_that_key_switched(tmp_path):
    edit = QWEN, "weight_loader(lm_head_param, loaded_weight)", "pass"
    assert picks(tmp_path, edit)[0] == ("tiny-random-qwen3-vl-with-tie-word-embeddings", "turned")


def test_no_key_is_switched_on_a_twin_that_transformers_lacks(tmp_path):
    old = "self.config = config"
    edit = "srt/models/deepseek_v4.py", old, f"{old} if config.tie_word_embeddings else config"
    assert not turned(after_all(tmp_path, edit))


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        (QWEN, POSITIONS, f"{POSITIONS} * self.tp_size", ("cpu-qwen3-vl", "tp2")),
        (QWEN, POSITIONS, f"{POSITIONS} / page_size", ("cpu-qwen3-vl", "paged")),
        (
            "srt/models/gemma3_mm.py",
            "self.config = config",
            "self.config = [config][self.pp_rank]",
            ("cpu-gemma3", "pp2"),
        ),
        (
            "srt/models/gpt_oss.py",
            SUM,
            f"{SUM}; tensor_model_parallel_all_reduce(final_hidden_states)",
            ("tiny-random-gpt-oss", "tp2"),
        ),
    ],
)
def test_a_line_that_did_nothing_is_also_run_where_it_does(tmp_path, name, old, new, expected):
    assert expected in picks(tmp_path, (name, old, new), left="hopes")


def test_a_field_that_only_another_family_sets_gets_that_family(tmp_path):
    old = 'self.config, "final_logit_softcapping", None'
    edit = "srt/layers/logits_processor.py", old, old.replace("softcapping", "cap")
    assert ("tiny-random-gemma2", "eager") in picks(tmp_path, edit, left="demands")


def test_a_switch_for_the_bos_gets_a_twin_whose_tokenizer_adds_one(tmp_path):
    old = "return prompt_ids + encoded"
    edit = "srt/entrypoints/openai/serving_chat.py", old, f"{old} + f.g(add_special_tokens=True)"
    assert ("cpu-deepseek-v3", "eager") in picks(tmp_path, edit, left="words")


def test_a_key_of_a_flags_value_gets_the_variant_that_sets_it(tmp_path):
    edit = "srt/multimodal/processors/qwen_vl.py", '        "total_pixels",\n', ""
    chosen = picks(tmp_path, edit, left="hopes", release="0.5.23")
    assert any("video-settings" in pick for pick in chosen)


def test_a_condition_that_was_never_true_gets_a_twin_that_finds_it_true_elsewhere(tmp_path):
    old = "self._tokenizer_auto_adds_specials = "
    edit = "srt/entrypoints/openai/serving_chat.py", old, f"{old}1 > 0 and "
    assert ("cpu-deepseek-v3", "eager") in picks(tmp_path, edit, left="demands")


def test_a_model_that_was_asked_briefly_is_asked_in_full_for_what_is_left(tmp_path):
    situation = situation_for(tmp_path, (QWEN, POSITIONS, "x += pos_embeds if x.ndim > 2 else 0"))
    situation = all_picks(replace(situation, starts_briefly=True), "demands")
    assert situation.tried[1].why.startswith("again with every request")
