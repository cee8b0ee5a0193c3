"""Real SGLang on the CPU. A launch takes half a minute, so most of these share one server."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
import yaml

import graphgate
import sglang_versions
from support import ROOT, shared

pytestmark = pytest.mark.engine


def suite(project, extends=sglang_versions.TWIN, **keys):
    project.file.write_text(yaml.safe_dump({"extends": extends, **keys}, sort_keys=False))
    return project.file


def answers(project, name):
    lines = (project.out / f"variants/eager/answers-{name}.jsonl").read_text().splitlines()
    return {answer["id"]: answer for answer in map(json.loads, lines)}


def test_the_cpu_server_listens_on_loopback_only(real_server):
    sockets = [
        s for process in real_server.tree.processes() for s in process.net_connections("tcp")
    ]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_real_questions_go_through_without_a_request_error(project, real_server):
    small = {"max_tokens": 8, "threshold": 0}
    evals = {
        "gsm8k": {"data": str(shared("gsm8k/test.jsonl")), "examples": 3, **small},
        "mmmu_pro": {
            "data": str(shared("mmmu-pro/standard-sample.parquet")),
            "examples": 7,
            **small,
        },
    }
    suite(project, probes="none", evals=evals)
    result = project.run(base_url=real_server.url, evals=list(evals)).variants["eager"]
    assert [(e.answered, e.errors, e.retries) for e in result.evals.values()] == [
        (3, 0, 0),
        (7, 0, 0),
    ]
    assert all(
        0 < answer["completion_tokens"] <= 8 for answer in answers(project, "gsm8k").values()
    )
    assert answers(project, "mmmu_pro")["test_Music_251"]["prompt_tokens"] == 422  # all 5 images


def test_the_deadline_aborts_requests_on_the_real_server(project, real_server):
    rows = [{"question": f"Say anything, {number}.", "answer": 1} for number in range(8)]
    data = project.rows("q.jsonl", rows)
    endless = {"data": data, "threshold": 0, "max_tokens": 3900, "concurrency": 1}
    suite(project, probes="none", evals={"gsm8k": endless}, server={"stall_timeout": 5})
    result = project.run(base_url=real_server.url, evals=["gsm8k"], deadline=15, fast=True)
    assert "the deadline passed" in result.reason  # and not a stall: it was generating all along
    flush = ["curl", "-sf", "-X", "POST", f"{real_server.url}/flush_cache?timeout=20"]
    assert subprocess.run(flush, capture_output=True).returncode == 0  # it refuses while busy


def test_healthy_graphs_are_like_a_reference_and_pass_the_memory_checks(project, real_server):
    checks = {"largest_image": {"concurrency": 2}, "long_prompts": {"lengths": [128, 256]}}
    evals = {"drawn": {"examples": 1, "threshold": 0}}
    file = suite(project, probes=["image", "prefix"], evals=evals, **checks)
    reference = project.path / "reference.json"
    recording = ["--repeats", "2", "--to", reference, "--base-url", real_server.url]
    assert project.cli("record", file, *recording).returncode == 0
    variants = project.run(variants=["bcg", "replay-bcg"], reference=reference).variants
    assert variants["replay-bcg"].verdict == "pass", variants["replay-bcg"].reason
    findings = variants["replay-bcg"].probes["prefix"].findings
    assert [one.facts["cached"] for one in findings if one.kind == "cache_hit"] == [256]
    variant = variants["bcg"]
    assert variant.probes["image"].verdict == "pass"
    assert max(variant.probes["image"].drift) < 1e-3
    assert [check.verdict for check in (variant, *variant.checks.values())] == ["pass"] * 3
    assert (variant.headroom.source, variant.memory.ranks[0].token_capacity) == ("RSS", 8192)
    assert variant.headroom.size == (294, 294)


def test_the_twin_fails_on_sglang_0_5_22_on_images_alone(tmp_path):
    """The registered test of the twin is the green half."""
    live = sglang_versions.ON_ONE_RANK
    short = replace(live, words=(*live.words, "--probes", "text,image"))
    assert sglang_versions.live_faults(short, "0.5.22", tmp_path / "run") == []


@pytest.mark.long
def test_a_model_that_reads_fails_on_a_planted_fault_and_on_blank_images(project):
    env = {"PYTHONPATH": str(ROOT / "unit/planted"), "GRAPHGATE_FAULT": "cache-key"}
    variants = {"planted": {"extends": "chunked", "env": env}}
    suite(project, "cpu-demo", variants=variants, evals={"drawn": {"blank_images": True}})
    result = project.run(variants=["planted"])
    probes, drawn = result.variants["planted"].probes, result.variants["planted"].evals["drawn"]
    assert (result.verdict, "same text and another image" in result.reason) == ("fail", True)
    assert (probes["chunk-edge"].verdict, probes["chunk-edge"].read > 0) == ("pass", True)
    assert (drawn.verdict, drawn.answered, drawn.correct <= 1) == ("fail", 12, True)


def test_installing_graphgate_leaves_sglangs_platform_alone():
    code = (
        "import sys; from sglang.srt import platforms, plugins; plugins.load_plugins();"
        "print(type(platforms.current_platform).__module__, 'graphgate_cpu.feature' in sys.modules,"
        " 'graphgate_cpu' in sys.modules)"
    )
    env = {name: value for name, value in os.environ.items() if name != "SGLANG_PLATFORM"}
    module, hooked, found = subprocess.check_output(
        [sys.executable, "-c", code], env=env, text=True
    ).split()[-3:]
    assert module.startswith("sglang.")
    assert hooked == "False"
    assert found == "True"


def test_sglang_0_5_22_is_red_and_its_parser_accepts_the_commands():
    assert (
        sglang_versions.regression_faults("0.5.22") + sglang_versions.parser_faults("0.5.22") == []
    )


def test_the_real_parser_and_a_missing_preset(project):
    variants = {
        "dp4-ep4": {"args": {"cuda-graph-backend-prefill": "brakable", "cuda-graph-max-bs": 8}}
    }
    spec = {
        "extends": "deepseek-v41-flash-gb300",
        "preset": "deepseek-ai/DeepSeek-V4.2",
        "variants": variants,
    }
    project.file.write_text(yaml.safe_dump(spec))
    with pytest.raises(graphgate.InputError) as refused:
        project.run()
    for says in (
        "there is no preset for",
        "`cuda-graph-backend-prefill` is refused",
        "is ambiguous",
    ):
        assert says in str(refused.value)
