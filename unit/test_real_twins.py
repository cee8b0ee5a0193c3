"""Twins on real SGLang, compared with transformers."""

import json
import re
import shutil

import pytest
import yaml

from graphgate import InputError
from graphgate.launch import twins
from graphgate.twins.twin import Twin
from support import ROOT

pytestmark = pytest.mark.engine


def planted(fault, extends="eager"):
    env = {"PYTHONPATH": str(ROOT / "unit/planted"), "GRAPHGATE_FAULT": fault}
    return {"extends": extends, "env": env}


def suite(project, extends="cpu-qwen3-vl", probes=("text", "image"), **keys):
    spec = {"extends": extends, "probes": [*probes], **keys}
    project.file.write_text(yaml.safe_dump(spec, sort_keys=False))  # the first to fail is traced


def test_the_engines_paths_pass_with_proof_and_their_planted_faults_fail(project):
    faults = {
        "swap-hw": planted("swap-hw"),
        "stale-decode": planted("stale-decode", "decode-graph"),
        "mixed-positions": planted("mixed-positions", "mixed-chunks"),
    }
    healthy = ["decode-graph", "ngram", "retraction", "mixed-chunks"]
    suite(project, variants=faults)
    variants = project.run(variants=[*healthy, *faults]).variants
    assert {name: variants[name].verdict for name in healthy} == dict.fromkeys(healthy, "pass")
    assert "unlike transformers. Text is not affected." in variants["swap-hw"].reason
    assert "transformers is that of layers.0.self_attn, on" in variants["swap-hw"].reason
    assert variants["stale-decode"].probes["text"].verdict == "fail"
    assert variants["mixed-positions"].probes["image"].verdict == "pass"
    assert variants["mixed-positions"].checks["without_logprobs"].verdict == "fail"


def test_qwen3_vls_graph_bug_is_found_unless_it_is_a_known_gap(project):
    suite(project)
    with_the_bug = {"variants": ["bcg"], "engine": "sglang==0.5.23"}
    known = project.run(**with_the_bug).variants["bcg"]
    assert known.verdict == "pass"
    assert [found.kind for found in known.findings if found.verdict == "warn"] == ["known_gap"]
    unknown = project.run(**with_the_bug, resume=True, overrides=["variants.bcg.known_gaps=[]"])
    assert unknown.reason.startswith("bcg answers image prompts unlike transformers. Text is not")
    assert "that of layers.1.input_layernorm, on the image's 64 rows" in unknown.reason


def test_a_model_with_recurrent_state_passes_the_cache_probes(project):
    suite(project, "cpu-qwen3-5", ["prefix"])
    probe = project.run(variants=["eager"]).variants["eager"].probes["prefix"]
    assert probe.verdict == "pass"
    assert "cache_hit" in [found.kind for found in probe.findings]


def test_traffic_lands_on_the_edges_that_it_names(project):
    suite(project, probes=["traffic"], traffic={"requests": 14})
    assert project.run(variants=["eager"]).variants["eager"].probes["traffic"].verdict == "pass"
    landed = {"that ends": set(), "leaves a cached one": set()}
    replies = [json.loads(line) for line in (project.out / "variants/eager/probes.jsonl").open()]
    for reply in replies:
        found = re.search(
            r"(that ends|leaves a cached one) .*?(before|at|after) .* (\d+)", reply["case"]
        )
        if found and "echo" in reply:
            tokens = reply["prompt_tokens" if found[1] == "that ends" else "cached_tokens"]
            landed[found[1]].add((found[2], tokens - int(found[3])))
    assert list(landed.values()) == [{("before", -1), ("at", 0), ("after", 1)}] * 2
    beyond = [r for r in replies if "that goes on for a chunk" in r["case"] and "echo" in r]
    assert all(reply["cached_tokens"] for reply in beyond)
    assert {reply["prompt_tokens"] - reply["cached_tokens"] for reply in beyond} == {512 + 1}


def test_init_shrinks_a_twin_from_a_models_own_files(project):
    assert twins.make(Twin.named("tiny-random-qwen2-5-vl")) is None
    own = Twin.named("tiny-random-qwen2-5-vl").folder
    shutil.copytree(own, project.path / "port", ignore=shutil.ignore_patterns("*.safetensors"))
    assert "graphgate run port --twin\n" in project.cli("init", "./port", "--gpus", "1").stdout
    narrowed = ["--variant", "eager", "--probes", "image", "--eval", "none"]
    done = project.cli("run", "port", "--twin", *narrowed, "--out", "out")
    assert done.returncode == 0, done.stdout + done.stderr
    assert project.result()["variants"]["eager"]["probes_against"] == "transformers"


def test_a_misspelt_type_is_refused_before_any_launch(project):
    suite(project, model="tiny-random-qwen3-lv")
    with pytest.raises(InputError, match=r"no model type qwen3-lv; did you mean .*qwen3-vl"):
        project.run()


def test_experts_with_biases_and_attention_sinks_agree_under_the_graph(project):
    suite(project, "cpu-twin", ["text"], model="tiny-random-gpt-oss")
    assert project.run(variants=["bcg"]).verdict == "pass"


def test_a_twins_name_switches_a_key_of_its_config(project):
    name = "tiny-random-llama-with-mlp-bias-without-use_cache"
    assert twins.make(Twin.named(name)) is None
    config = json.loads((Twin.named(name).folder / "config.json").read_text())
    assert (config["mlp_bias"], config["use_cache"]) == (True, False)
    assert "did you mean mlp_bias" in twins.make(Twin.named("tiny-random-llama-with-mlp-bais"))
