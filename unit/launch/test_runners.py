"""What SGLang's own tests do on its runners, and so must we."""

import ast
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from graphgate.launch import gpus, ports
from graphgate.questions import load
from graphgate.runner import launching
from graphgate.suite.schema import EvalSpec
from support import ROOT, SCRIPTED, scripted

GB300 = "10240\t65535\n"


@pytest.fixture
def on_a_gpu(project, monkeypatch):
    """In this very process, so that the waits can be cut short."""
    nvml = type(sys)("pynvml")
    exec((SCRIPTED / "pynvml.py").read_text(), vars(nvml))
    monkeypatch.setattr(gpus, "pynvml", nvml)
    monkeypatch.setattr(launching, "IDLE_SECONDS_IN_CI", 3)
    monkeypatch.setattr(launching, "IDLE_SECONDS", 0.2)
    keys = project.installed()
    keys["server"]["env"] = {"PYTHONPATH": str(SCRIPTED)}
    return keys | {"probes": ["text"]}


@pytest.mark.parametrize(
    ("ephemeral", "low"), [(GB300, 10240), ("32768\t60999\n", 32768), ("5000 65535", 5000)]
)
def test_ports_and_those_derived_from_them_are_free_and_not_ephemeral(
    project, monkeypatch, ephemeral, low
):
    monkeypatch.setattr(ports, "EPHEMERAL", project.write("range", ephemeral))
    monkeypatch.setattr(ports, "_handed_out", set())
    found = [ports.free_port() for _ in range(40)]
    assert (max(found) + 239 < low, len({*found, *(port + 234 for port in found)})) == (True, 80)
    ports._handed_out.clear()
    tries = iter(found)
    monkeypatch.setattr(ports.random.SystemRandom, "choice", lambda *_: next(tries))
    with socket.create_server(("127.0.0.1", found[0] + 236)):
        assert ports.free_port() == found[1]


@pytest.mark.slow
def test_the_port_for_nccl_the_path_and_time_to_end(project, on_a_gpu, monkeypatch):
    monkeypatch.setattr(ports, "EPHEMERAL", project.write("range", GB300))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    project.suite({"base": scripted(ends_in=4)}, **on_a_gpu)
    assert project.run().verdict == "pass"
    (launch,) = project.events("launch")
    assert launch["argv"][-2:] == ["--nccl-port", str(launch["port"] + 1)]
    assert launch["env"]["PATH"] == f"{Path(sys.executable).parent}:/usr/bin:/bin"
    assert project.events("ended")  # it was not killed after 3 s


@pytest.mark.slow
@pytest.mark.parametrize(
    ("in_ci", "leaves", "expected"),
    [("true", False, "error"), ("true", True, "pass"), ("", False, "pass")],
)
def test_a_busy_gpu_is_waited_for_or_its_holder_is_named(
    project, on_a_gpu, monkeypatch, in_ci, leaves, expected
):
    monkeypatch.setenv("SGLANG_IS_IN_CI", in_ci)
    project.suite(**on_a_gpu)
    with subprocess.Popen(["sleep", "60"]) as holder:
        project.write("gpus/gpu-0", f"22592 9000 {holder.pid}")
        if leaves:
            monkeypatch.setattr(launching, "IDLE_SECONDS_IN_CI", 60)
            threading.Timer(4, lambda: (holder.kill(), holder.wait())).start()
        verdict = project.run().verdict
        holder.kill()
    is_named = (
        f"9,000 MiB in use by pid {holder.pid} (sleep)" in (project.out / "summary.md").read_text()
    )
    assert (verdict, is_named, len(project.events("launch"))) == (
        expected,
        not leaves,
        expected == "pass",
    )


def test_memory_that_the_system_keeps_is_not_waited_for(project, on_a_gpu):
    before = gpus.visible()
    project.write("gpus/gpu-0", "22592 1500")
    assert gpus.asyncio.run(gpus.memory_returned(before, {}, timeout=0.2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shards", "script", "offline"),
    [("ab", {}, ["1"]), ("a", {}, [None]), ("ab", {"needs_the_hub": True}, [None])],
)
def test_in_ci_a_server_goes_offline_on_a_complete_cache(
    project, monkeypatch, shards, script, offline
):
    folder = "hub/models--org--model"
    project.write(f"{folder}/refs/main", "c0ffee")
    index = json.dumps({"weight_map": {"x": "a", "y": "b"}})
    for name in ("config.json", "tokenizer_config.json", "model.safetensors.index.json", *shards):
        project.write(f"{folder}/snapshots/c0ffee/{name}", index)
    monkeypatch.setenv("HF_HUB_CACHE", str(project.path / "hub"))
    monkeypatch.setenv("SGLANG_IS_IN_CI", "true")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    assert (
        project.cli("run", project.suite({"base": scripted(**script)}, probes="text")).returncode
        == 0
    )
    assert [event["env"].get("HF_HUB_OFFLINE") for event in project.events("launch")] == offline


def test_gsm8k_comes_from_sgl_evals_warm_cache_with_the_same_hash(project, monkeypatch):
    from sgl_eval.evals import _loader

    cache = project.path / ".cache/sgl_eval"
    project.write("staged", json.dumps({"problem": "One and one?", "expected_answer": 1000}) + "\n")
    (cache / "gsm8k").mkdir(parents=True)
    _loader._commit_with_marker(project.path / "staged", cache / "gsm8k/test.jsonl")
    monkeypatch.setattr(_loader, "_CACHE_ROOT", cache)
    monkeypatch.setenv("HOME", str(project.path))
    data = project.path / project.rows(
        "hub.jsonl", [{"question": "One and one?", "answer": "#### 1,000"}]
    )
    hashes = {load.load("gsm8k", EvalSpec(), source, None).content_hash for source in (None, data)}
    assert len(hashes) == 1


def test_the_registered_files_meet_sglangs_lint_and_only_one_runs_on_every_commit():
    """Its rule: the `__main__` block has the text `unittest.main`."""
    per_commit = []
    for path in ROOT.glob("registered/**/test_*.py"):
        assert "unittest.main" in ast.unparse(ast.parse(path.read_text()).body[-1]), path
        per_commit += [path.name] * ('stage="base-' in path.read_text())
    assert per_commit == ["test_deepseek_v41_flash_gb300.py"]


def test_check_leaves_sglangs_own_tests_alone(project):
    (project.path / "python/sglang").mkdir(parents=True)
    project.write("test/registered/test_theirs.py", "raise SystemExit('it was imported')")
    project.suite()
    os.chdir("test")
    assert project.cli("check", project.file).returncode == 0
