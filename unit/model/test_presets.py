import json

import pytest

from graphgate import InputError
from graphgate.model import presets
from graphgate.plan.request import Request
from graphgate.preflight import preflight

KIMI = "moonshotai/Kimi-K3"


def sampling(project, preset, **overrides):
    project.suite(preset=preset, evals={"gsm8k": project.math(**overrides)})
    return preflight(Request(project.file)).evals["gsm8k"].sampling


def test_the_users_file_wins_over_the_projects_and_sgl_evals(project):
    assert sampling(project, KIMI)["reasoning_effort"] == "max"
    project.write("configs/presets/moonshotai--Kimi-K3.yaml", f"extends: {KIMI}\ntemperature: 0.2")
    assert [sampling(project, KIMI)[key] for key in ("temperature", "max_tokens")] == [0.2, 300000]
    project.write("presets/moonshotai--Kimi-K3.yaml", "temperature: 0.3")
    assert [sampling(project, KIMI)[key] for key in ("temperature", "max_tokens")] == [0.3, 4096]
    project.write("mine.yaml", "temperature: 0.4")
    assert sampling(project, "mine.yaml")["temperature"] == 0.4
    assert sampling(project, {"extends": "mine.yaml", "top_k": 5})["temperature"] == 0.4


def test_an_eval_overrides_or_opts_out(project):
    changed = sampling(project, KIMI, temperature=0.5, thinking=False, max_tokens=9)
    assert (changed["temperature"], changed["max_tokens"]) == (0.5, 9)
    assert (changed["chat_template_kwargs"], "reasoning_effort" in changed) == (
        {"thinking": False, "enable_thinking": False},
        False,
    )
    project.suite(preset=KIMI, evals={"gsm8k": project.math() | {"preset": "none"}})
    plain = {
        "temperature": 0,
        "top_p": 0.95,
        "min_p": 0,
        "repetition_penalty": 1,
        "max_tokens": 4096,
    }
    assert preflight(Request(project.file)).evals["gsm8k"].sampling == plain


def test_bad_presets(project):
    project.write("a.yaml", "extends: b.yaml")
    project.write("b.yaml", "extends: a.yaml")
    project.write("c.yaml", "top_p: 0.9\ntemprature: 1")
    for name, says in [
        ("a.yaml", "cycle"),
        ("c.yaml", "c.yaml:2: unknown key"),
        ("x/y", "preset add x/y"),
    ]:
        with pytest.raises(InputError, match=says):
            sampling(project, name)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"do_sample": True, "temperature": 0.6, "top_k": 0}, {"temperature": 0.6, "top_k": -1}),
        ({"do_sample": False, "temperature": 0.6}, {"temperature": 0}),
        (
            {"do_sample": True, "repetition_penalty": 1e-06},
            {"temperature": 1, "repetition_penalty": 1e-06},
        ),
        (None, {"temperature": 0}),
    ],
)
def test_a_new_preset_starts_from_the_generation_config(project, config, expected):
    path = project.write("p.yaml", presets.starter("m", config))
    assert presets.given(presets.load_preset(str(path)).sampling) == expected


@pytest.mark.slow
def test_add_list_and_show(project):
    project.write("my-model/generation_config.json", json.dumps({"do_sample": True, "top_p": 0.8}))
    assert project.cli("preset", "add", "./my-model").returncode == 0
    assert project.cli("preset", "add", "./my-model").returncode == 2
    listed = project.cli("preset", "list").stdout
    assert "configs/presets/my-model.yaml" in listed
    assert "sgl-eval's built-in list" in listed
    shown = {
        line.split()[0]: line
        for line in project.cli("preset", "show", "my-model").stdout.split("\n")[3:-2]
    }
    assert "my-model.yaml:2" in shown["top_p"]
    assert "sgl-eval's default" in shown["min_p"]
    project.suite(model="./my-model", preset=None)
    assert preflight(Request(project.file)).evals["gsm8k"].sampling["top_p"] == 0.8


@pytest.mark.parametrize(
    ("model", "temperature"),
    [
        ("Qwen/Qwen3-VL-8B-Instruct", 0.7),
        ("someone/Qwen3-VL-30B-A3B-Thinking-FP8", 0.8),
        ("Qwen/Qwen3.5-9B", 1.0),
        ("/models/gemma-3-27b-it-quantized.w4a16", 1.0),
        ("zai-org/GLM-4.6V-Flash", 0.8),
        ("nvidia/Kimi-K2.5-NVFP4", 1.0),
        ("kimi-k2.5-instant", 0.6),
    ],
)
def test_a_family_has_one_preset_for_its_sizes_and_copies(project, model, temperature):
    assert presets.load_preset(model).sampling.temperature == temperature


@pytest.mark.parametrize("model", ["google/gemma-3n-E4B-it", "zai-org/GLM-4.5V", "Qwen/Qwen3-8B"])
def test_a_near_name_is_another_family(project, model):
    assert presets.known_for(model) is None


def test_thinking_off_sets_both_switches_unless_the_protocol_is_sgl_evals(project):
    both = {"thinking": False, "enable_thinking": False}
    assert sampling(project, {"thinking": False})["chat_template_kwargs"] == both
    assert sampling(project, "qwen3.5", thinking=False)["chat_template_kwargs"] == both
    assert all(
        sampling(project, {"thinking": False}, thinking=True)["chat_template_kwargs"].values()
    )
    as_theirs = sampling(project, {"thinking": False}, protocol="sgl-eval")
    assert as_theirs["chat_template_kwargs"] == {"thinking": False}


@pytest.mark.slow
def test_every_key_of_a_preset_reaches_the_server(project):
    plain = {"presence_penalty": 1.5, "frequency_penalty": -0.5, "stop": ["Q:"]}
    project.suite(preset=plain | {"system_prompt": "Be brief.", "extra_body": {"x-Y": 1}})
    assert project.run().verdict == "pass"
    body = next(event["body"] for event in project.events("chat") if event["number"] == 0)
    assert body["messages"][0] == {"role": "system", "content": "Be brief."}
    assert body.items() >= (plain | {"x-Y": 1}).items()
    assert not {"system_prompt", "extra_body"} & body.keys()


def test_extra_body_cannot_replace_the_question(project):
    with pytest.raises(InputError, match="`messages` is set by graphgate"):
        sampling(project, {"extra_body": {"messages": []}})


def test_a_preset_counts_by_its_longest_pattern_that_matches(project):
    project.write("presets/exact.yaml", "matches: [odd-model-7b, 'odd*']")
    project.write("presets/wide.yaml", "matches: ['odd-model*']")
    assert presets.family_of("org/odd-model-7b", project.file) == "exact"
