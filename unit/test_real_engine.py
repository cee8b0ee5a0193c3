"""Real SGLang on the CPU. Each launch takes a minute, so most of these share one server."""

import json
import os
import subprocess
import sys

import psutil
import pytest
import yaml

import graphgate
import sglang_versions
from support import ROOT, shared

pytestmark = pytest.mark.engine


def suite(project, **keys):
    project.file.write_text(yaml.safe_dump({"extends": "cpu-demo", **keys}, sort_keys=False))
    return project.file


def answers(project, name):
    lines = (project.out / f"variants/baseline/answers-{name}.jsonl").read_text().splitlines()
    return {answer["id"]: answer for answer in map(json.loads, lines)}


def test_the_cpu_server_listens_on_loopback_only(real_server):
    sockets = [
        s for process in real_server.tree.processes() for s in process.net_connections("tcp")
    ]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_the_demos_threshold_fails_a_blind_model(project, real_server):
    file = suite(project, probes="none", evals={"drawn": {"blank_images": True}})
    done = project.cli("run", file, "--base-url", real_server.url, "--out", project.out)
    drawn = project.result()["variants"]["baseline"]["evals"]["drawn"]
    assert (done.returncode, drawn["answered"], drawn["correct"] <= 1) == (1, 12, True)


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
    result = project.run(base_url=real_server.url, evals=list(evals)).variants["baseline"]
    assert [(e.answered, e.errors, e.retries) for e in result.evals.values()] == [
        (3, 0, 0),
        (7, 0, 0),
    ]
    assert all(
        0 < answer["completion_tokens"] <= 8 for answer in answers(project, "gsm8k").values()
    )
    assert 5 * 64 < answers(project, "mmmu_pro")["test_Music_251"]["prompt_tokens"] < 7 * 64


def test_the_deadline_aborts_requests_on_the_real_server(project, real_server):
    rows = [{"question": "Say anything.", "answer": 1}]
    endless = {
        "data": project.rows("q.jsonl", rows),
        "threshold": 1,
        "max_tokens": 4000,
        "temperature": 50,  # any token is as likely as the one that ends the answer
        "top_p": 1,
    }
    suite(project, probes="none", evals={"gsm8k": endless}, server={"stall_timeout": 10})
    result = project.run(base_url=real_server.url, evals=["gsm8k"], deadline=25, fast=True)
    assert "the deadline passed" in result.reason  # and not a stall: it was generating all along
    flush = ["curl", "-sf", "-X", "POST", f"{real_server.url}/flush_cache?timeout=20"]
    assert subprocess.run(flush, capture_output=True).returncode == 0  # it refuses while busy


@pytest.fixture(scope="module")
def recorded(real_server, tmp_path_factory):
    """The keys of a suite whose baseline, the shared server, is already on record."""
    folder, keys = tmp_path_factory.mktemp("recorded"), {"evals": {"drawn": {"examples": 1}}}
    (folder / "suite.yaml").write_text(yaml.safe_dump({"extends": "cpu-demo", **keys}))
    record = [sys.executable, "-m", "graphgate", "record", "suite.yaml", "--repeats", "2"]
    subprocess.run([*record, "--to", "ref", "--base-url", real_server.url], cwd=folder, check=True)
    return keys | {"reference": str(folder / "ref")}


def test_a_healthy_variant_passes_the_probes_and_the_memory_checks(project, recorded):
    sweep = {"lengths": [128, 256], "repeats": 2}
    suite(project, largest_image={"concurrency": 2}, long_prompts=sweep, **recorded)
    variant = project.run(variants=["chunked"]).variants["chunked"]
    assert [(p.verdict, bool(p.drift)) for p in variant.probes.values()] == [("pass", True)] * 2
    assert [check.verdict for check in (variant, *variant.checks.values())] == ["pass"] * 3
    assert (variant.headroom.source, variant.headroom.size) == ("RSS", (2048, 2048))
    assert variant.memory.ranks[0].token_capacity == 8192


def test_a_fault_planted_in_the_engine_is_caught(project, recorded):
    env = {"PYTHONPATH": str(ROOT / "unit/planted"), "PLANTED_FAULT": "cache-key"}
    suite(project, variants={"planted": {"extends": "chunked", "env": env}}, **recorded)
    result = project.run(variants=["planted"])
    assert (result.verdict, "same text and another image" in result.reason) == ("fail", True)
    assert result.variants["planted"].probes["chunk-edge"].verdict == "pass"


def test_installing_graphgate_leaves_sglangs_platform_alone():
    code = (
        "import sys; from sglang.srt import platforms, plugins; plugins.load_plugins();"
        "print(type(platforms.current_platform).__module__, 'graphgate_cpu.experts' in sys.modules,"
        " 'graphgate_cpu' in sys.modules)"
    )
    env = {name: value for name, value in os.environ.items() if name != "SGLANG_PLATFORM"}
    module, hooked, found = subprocess.check_output(
        [sys.executable, "-c", code], env=env, text=True
    ).split()[-3:]
    assert (module.startswith("sglang."), hooked, found) == (True, "False", "True")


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
