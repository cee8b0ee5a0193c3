"""Which features a launch gets, and how their flags, variables and patches are put together."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from graphgate.engine.settings import Settings
from graphgate.twins import devices
from graphgate_cpu import checkpoint, combining, features, launch
from graphgate_cpu.combining import ConflictError
from graphgate_cpu.feature import Feature, Launch, always, only_if_required
from graphgate_cpu.patching.patches import Replace, Rewrite, Wrap

ON_A_CPU = Launch("a model", Path(), Settings({}))
TARGET = "sglang.ops:scale"


def feature(name, *patches, **fields):
    return Feature(name, applies=always, patches=lambda: patches, **fields)


def test_a_feature_brings_those_that_it_requires_and_not_those_that_it_builds_on():
    deepest = Feature("deepest", only_if_required)
    required = Feature("required", only_if_required, requires=(deepest,))
    optional = Feature("optional", only_if_required)
    top = feature("a_top", requires=(required,), builds_on=(optional,))
    assert combining.chosen_for(ON_A_CPU, [top, optional]) == [deepest, required, top]


def test_a_feature_applies_only_on_its_devices_even_if_it_is_required():
    of_a_gpu = Feature("of_a_gpu", always, devices=(devices.CUDA,))
    top = feature("top", requires=(of_a_gpu,))
    assert combining.chosen_for(ON_A_CPU, [top, of_a_gpu]) == [top]


@pytest.mark.parametrize(
    ("first", "second", "combine"),
    [
        ({"flags": {"tp": "1"}}, {"flags": {"tp-size": "2"}}, combining.flags_of),
        ({"env": {"NAME": "1"}}, {"env": {"NAME": "2"}}, combining.env_of),
    ],
)
def test_two_values_for_one_setting_are_an_error(first, second, combine):
    with pytest.raises(ConflictError, match=r"a and b give .* different values"):
        combine([feature("a", **first), feature("b", **second)], None)


def test_two_features_may_give_a_flag_the_same_value():
    both = [feature("a", flags={"page-size": "4"}), feature("b", flags={"page-size": "4"})]
    assert combining.flags_of(both, None) == {"page-size": "4"}


def test_a_feature_overrules_all_that_it_builds_on_in_any_order():
    left = feature("x_left", flags={"page-size": "1"})
    right = feature("y_right", flags={"page-size": "2"})
    middle = feature("middle", builds_on=(right,))
    top = feature("a_top", flags={"page-size": "3"}, builds_on=(left, middle))
    for order in itertools.permutations([left, right, top]):
        assert combining.flags_of(order, None) == {"page-size": "3"}


@pytest.mark.parametrize("other", [Replace(TARGET, "why", 2), Rewrite(TARGET, "why", "x", 2)])
def test_a_replaced_target_can_only_be_wrapped(other):
    first = feature("a", Replace(TARGET, "why", 1))
    with pytest.raises(ConflictError, match=f"a and b both replace {TARGET}"):
        combining.patches_of([first, feature("b", other, builds_on=(first,))])


def test_two_features_wrap_one_target_only_if_one_builds_on_the_other():
    both = [feature("a", Wrap(TARGET, "why", abs)), feature("b", Wrap(TARGET, "why", int))]
    with pytest.raises(ConflictError, match="a and b both wrap"):
        combining.patches_of(both)


def test_the_replacement_is_innermost_and_wrappers_follow_their_features_foundations():
    replacement = Replace(TARGET, "why", 1)
    inner, middle, outer = (Wrap(TARGET, "why", wrapping) for wrapping in (abs, int, str))
    below = feature("y_below", inner, middle)
    above = feature("a_above", outer, builds_on=(below,))
    for order in itertools.permutations([below, above, feature("z_apart", replacement)]):
        assert combining.patches_of(order) == [replacement, inner, middle, outer]


def test_a_patch_that_two_features_share_applies_once():
    both = [feature(name, Wrap(TARGET, "why", abs)) for name in "ab"]
    assert combining.patches_of(both) == [Wrap(TARGET, "why", abs)]


@pytest.mark.parametrize("device", devices.BOTH)
def test_no_two_shipped_features_disagree_on_a_flag_or_a_variable(device):
    for pair in itertools.combinations(features.discover(), 2):
        if device not in pair[0].devices:
            continue
        together = combining.with_required(pair, device)
        flags = combining.declared_flags(together)
        assert flags.keys() >= pair[0].flags.keys()
        env = combining.declared_env(together)
        assert env.keys() >= pair[0].env.keys()


def test_the_servers_processes_get_the_features_that_the_launcher_chose(monkeypatch):
    shipped = features.discover()
    for name, value in features.as_variable(shipped).items():
        monkeypatch.setenv(name, value)
    assert features.of_this_server() == shipped


@pytest.fixture
def set_up(tmp_path, monkeypatch):
    """Give a function that sets a launch up on eight cores, for a model with some config."""
    monkeypatch.setattr(checkpoint, "local_folder", lambda _model, _ranks: tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _pid: set(range(8)))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def set_up_launch(line="", model="tiny-random-llama", env=None, **config):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return launch.set_up(["--model-path", model, *line.split()], env or {})

    return set_up_launch


def settings_of(setup):
    return Settings.of_command(setup.words)


@pytest.mark.parametrize(
    ("line", "backend"),
    [
        ("", None),
        ("--cuda-graph-backend-prefill breakable", "graphgate_cpu"),
        ("--cuda-graph-backend-decode full", "triton"),
        ("--cuda-graph-backend-prefill breakable --speculative-algorithm NGRAM", "triton"),
        ("--cuda-graph-backend-decode full --attention-backend=mine", "mine"),
    ],
)
def test_the_attention_backend_is_the_callers_or_one_that_serves_each_feature(
    set_up, line, backend
):
    assert settings_of(set_up(line)).text("attention-backend") == backend


@pytest.mark.parametrize(
    ("line", "binding"),
    [
        ("", "0,1,2,3,4,5,6,7"),
        ("--tp 2 --dp 2", "0,1|2,3|4,5|6,7"),
        ("--tp 2 --attn-dp-size 2", "0,1,2,3|4,5,6,7"),
        ("--tp 2 --dp 2 --enable-dp-attention", "0,1,2,3|4,5,6,7"),
        ("--tp 4 --nnodes 2", "0,1,2,3|4,5,6,7"),
        ("--tp 5 --pp 2", "0|1|2|3|4|5|6|7|0|1"),
    ],
)
def test_each_rank_on_this_node_gets_its_share_of_the_cores(set_up, line, binding):
    setup = set_up(line, model="a/real-model")
    assert setup.env["SGLANG_CPU_OMP_THREADS_BIND"] == binding
    assert int(setup.env["OMP_NUM_THREADS"]) == len(binding.split("|")[0].split(","))


def test_the_callers_own_number_of_threads_stays(set_up):
    assert "OMP_NUM_THREADS" not in set_up(env={"OMP_NUM_THREADS": "3"}).env


def test_ranks_sleep_when_idle(set_up):
    assert settings_of(set_up("--dp-size 2")).on("sleep-on-idle")
    assert settings_of(set_up("--tp 2 --attn-dp-size 2")).on("sleep-on-idle")


@pytest.mark.parametrize("line", ["--dist-init-addr=host:1", "--nccl-init-addr host:1"])
def test_ranks_meet_at_a_file_unless_they_are_given_an_address(set_up, line):
    variable = "SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE"
    assert set_up().env[variable].startswith("file://")
    assert variable not in set_up(line).env


def test_a_twin_has_its_window_pool_unless_it_attends_in_chunks(set_up):
    flag = "disable-hybrid-swa-memory"
    assert not settings_of(set_up(model_type="gemma3", sliding_window=128)).on(flag)
    assert settings_of(set_up(model_type="llama4", attention_chunk_size=128)).on(flag)


def test_v41_is_served_without_the_flag_that_other_twins_need_for_images(set_up):
    flag = "enable-multimodal"
    vision = {"vision_config": {"patch_size": 14}}
    assert settings_of(set_up(model_type="gemma3", **vision)).on(flag)
    assert not settings_of(set_up(model_type="deepseek_v41", **vision)).on(flag)


@pytest.mark.parametrize(
    "line", ["--cuda-graph-backend-decode full", "--speculative-algorithm DSPARK"]
)
def test_a_model_with_an_attention_backend_of_its_own_keeps_it(set_up, line):
    assert settings_of(set_up(line, model_type="deepseek_v41")).text("attention-backend") == "dsv4"


def test_a_dense_model_does_not_depend_on_the_moes_patches(set_up):
    graph = "--cuda-graph-backend-prefill breakable"
    of_moes = {"moe", "static_moe"}
    assert of_moes.isdisjoint(feature.name for feature in set_up(graph).features)
    assert of_moes <= {feature.name for feature in set_up(graph, num_local_experts=4).features}


def test_a_model_that_is_made_of_others_has_none_left_out(set_up):
    assert "SGLANG_DISABLED_MODEL_ARCHS" in set_up(model_type="llama").env
    assert "SGLANG_DISABLED_MODEL_ARCHS" not in set_up(model_type="llava").env


def test_the_launcher_sets_its_variables_before_anything_that_reads_them_is_imported(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    code = (
        "import sys; from graphgate_cpu import launch;"
        "launch.set_up(['--model-path', sys.argv[1], '--dist-init-addr', 'host:1'], {});"
        "print(*sys.modules)"
    )
    imported = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert "graphgate_cpu.features.deepseek_v41" in imported
    assert {"torch", "triton", "transformers", "sglang", "prometheus_client"}.isdisjoint(imported)
