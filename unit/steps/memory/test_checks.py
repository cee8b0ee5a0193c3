"""The memory checks, on a simulated L4 and simulated 12 GB cards with the published figures."""

import json
import sys
from types import SimpleNamespace

import pytest
import yaml

from graphgate.launch import gpus
from graphgate.model.image_limit import largest_image
from graphgate.plan.outline import Outline
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.reports import write_reports
from graphgate.steps.memory.judge import Speeds, long_prompts
from graphgate.steps.memory.loads import MemoryState, Sweep
from graphgate.store.folder import RunFolder
from graphgate.store.result import Headroom, ImageLoad
from graphgate.store.variant_folder import VariantFolder
from graphgate.tools.calibrate import Reading, next_fraction
from support import scripted

QWEN = {"patch_size": 16, "merge_size": 2, "size": {"longest_edge": 16_777_216}}
GLM = {"image_processor_type": "Glm46VImageProcessor", "temporal_patch_size": 2}
GLM |= {"patch_size": 14, "merge_size": 2, "size": {"longest_edge": 9_633_792}}
LENGTHS = [10_000, 32_000, 64_000, 96_000]
GRAPH_ON, GRAPH_OFF = [907, 955, 918, 202], [968, 994, 985, 893]
MIB = 2**20


@pytest.mark.parametrize(
    ("config", "processor", "room", "pixels", "tokens"),
    [
        ({}, QWEN, None, 16_777_216, 16_384),
        ({}, {"image_processor": QWEN}, 4096, 4_194_304, 4096),
        ({}, QWEN | {"max_pixels": 1_048_576}, None, 1_048_576, 1024),
        ({}, GLM, None, 4_816_896, 6144),
        ({"model_type": "deepseek_v41"}, {}, None, 1302**2, 994),
        (
            {"model_type": "deepseek_v41", "vision_config": {"max_image_tokens": 112}},
            {},
            None,
            420**2,
            112,
        ),
        ({}, {"size": {"longest_edge": 2048}}, None, 2048**2, None),
    ],
)
def test_the_largest_image(config, processor, room, pixels, tokens):
    limit = largest_image(config, processor, room)
    assert (limit.size[0] * limit.size[1], limit.tokens) == (pixels, tokens)


def on_an_l4(project, variants, **check):
    keys = project.installed()
    project.write("model/preprocessor_config.json", json.dumps(QWEN))
    return project.suite(variants, largest_image={"concurrency": 2, **check}, **keys)


@pytest.mark.slow
def test_dying_or_a_thin_margin_fails_after_the_evals(project):
    variants = {
        str(f): scripted({"mem-fraction-static": f}, page="encode") for f in (0.7, 0.72, 0.75)
    }
    assert project.cli("run", on_an_l4(project, variants), "--out", project.out).returncode == 1
    found = project.result()["variants"]
    checks = [variant["checks"]["largest_image"] for variant in found.values()]
    assert [check["verdict"] for check in checks] == ["pass", "fail", "fail"]
    assert (
        "4096 x 4096, 16,384 tokens; peak 21,859 MiB by NVML, 733 MiB free" in checks[0]["reason"]
    )
    assert "the margin is 512 MiB" in checks[1]["reason"]
    assert "out of memory on one image" in checks[2]["reason"]
    assert found["0.75"]["evals"]["gsm8k"]["verdict"] == "pass"
    assert [load["phase"] for load in found["0.7"]["headroom"]["loads"]] == [
        "one image",
        "2 at once",
        "mixed sizes",
    ]
    assert found["0.7"]["memory"]["ranks"][0]["remainder"] == (16_946 - 9 * 1024) * MIB


@pytest.mark.slow
def test_a_refusal_and_a_timeout_are_not_out_of_memory(project):
    file = on_an_l4(project, {kind: scripted(page=kind) for kind in ("refuse", "hang")}, timeout=5)
    assert project.cli("run", file, "--out", project.out).returncode == 3
    outcomes = [v["headroom"]["loads"][0]["outcome"] for v in project.result()["variants"].values()]
    assert outcomes == ["refused", "timeout"]


@pytest.mark.slow
def test_calibrate_lands_between_070_and_073_in_at_most_four_launches(project):
    done = project.cli(
        "calibrate",
        on_an_l4(project, {"v": scripted({"mem-fraction-static": 0.85}, page="encode")}),
    )
    fraction = yaml.safe_load(done.stdout.partition("variants:")[2])["v"]["args"][
        "mem-fraction-static"
    ]
    assert done.returncode == 0
    assert 0.70 <= fraction <= 0.73
    assert len(project.events("launch")) <= 4
    assert "KV tokens: 114,716, -32% against 169,018 at 0.85" in done.stdout
    assert "Throughput on ordinary requests" in done.stdout


@pytest.mark.parametrize("start", [0.5, 0.7, 0.72, 0.75, 0.85, 0.95])
def test_the_search_from_any_start(start):
    trials, fraction = [], start
    while fraction:
        used = round(16_946 + (fraction - 0.7) * (20_602 - 16_946) / 0.15)
        free = 733 - (used - 16_946)
        load = ImageLoad(phase="", outcome="ok" if free >= 0 else "out of memory")
        figures = {
            "total_bytes": 22_592 * MIB,
            "start_bytes": used * MIB,
            "least_free_bytes": free * MIB,
        }
        trials.append(
            Reading(
                fraction,
                free >= 512,
                False,
                "",
                headroom=Headroom(size=(1, 1), tokens=1, loads=[load], **figures),
            )
        )
        fraction = next_fraction(trials, 512 * MIB)
    assert max(trial.fraction for trial in trials if trial.passed) == 0.705
    assert len(trials) <= 4


def sweep(speeds):
    return Sweep(
        speeds={
            n: [speed, speed * 1.02, speed / 9] for n, speed in zip(LENGTHS, speeds, strict=True)
        }
    )


@pytest.mark.parametrize(
    ("speeds", "baseline", "verdict"),
    [
        (GRAPH_ON, GRAPH_OFF, "fail"),
        ([*GRAPH_ON[:3], 835], GRAPH_OFF, "pass"),
        ([2000, 1000, 980, 890], GRAPH_OFF, "pass"),  # the graph only helps short prompts
        ([400, 400, 400, 360], GRAPH_OFF, "pass"),  # slow all along is no cliff
        (GRAPH_ON, None, "warn"),
        (GRAPH_OFF, None, "pass"),
    ],
)
def test_a_cliff_and_not_the_few_percent_elsewhere(speeds, baseline, verdict):
    assert (
        long_prompts(Speeds(sweep(speeds)), baseline and Speeds(sweep(baseline))).verdict == verdict
    )


@pytest.mark.slow
def test_the_sweep_reports_the_graphs_memory_its_shapes_and_the_flag(project):
    graph = {"cuda-graph-backend-prefill": "breakable", "cuda-graph-bs-prefill": [4, 512, 4096]}
    variants = {"off": scripted(), "on": scripted(graph)}
    project.suite(variants, probes="none", long_prompts={"lengths": LENGTHS, "repeats": 1})
    project.run()
    folders = VariantFolder.all_in(RunFolder(project.out))
    for name, speeds in (("off", GRAPH_OFF), ("on", GRAPH_ON)):  # in place of this machine's
        state = folders[name].read(MemoryState)
        assert list(state.sweep.speeds) == LENGTHS
        state.sweep.speeds = sweep(speeds).speeds
        folders[name].write(state)
    result = write_reports(RunFolder(project.out))
    assert result.reason.startswith("on has a cliff at 96,000 tokens")
    assert "holds 1.81 GiB in 3 shapes, of which these prompts used 1" in result.reason
    summary = (project.out / "summary.md").read_text()
    assert "Next: try \\`cuda-graph-backend-prefill: disabled" in summary
    salts = [e["body"]["cache_salt"] for e in project.events("chat") if "cache_salt" in e["body"]]
    assert len(set(salts)) == len(salts)


@pytest.mark.slow
def test_a_stall_fails_at_its_length_and_a_length_past_the_pool_is_left_out(project):
    variants = {
        "base": scripted(),
        "stalls": scripted(speeds={64_000: 1}, speed_up=1, stuck=True),
        "small": scripted(resolves={"max_req_input_len": 60_000}),
    }
    check = {"lengths": [32_000, 64_000], "repeats": 1}
    project.suite(variants, probes="none", long_prompts=check, server={"stall_timeout": 2})
    _, stalls, small = (v.checks["long_prompts"] for v in project.run().variants.values())
    assert stalls.verdict == "fail"
    assert "stalled or died at 64,000" in stalls.reason
    assert small.verdict != "error"
    assert " at 16,384" in small.reason
    assert "at 64,000" not in small.reason


def test_gpu_memory_that_cannot_be_read_is_not_taken_from_the_hosts(project):
    project.suite(probes="none", largest_image={"max_pixels": 10_000, "concurrency": 1})
    variant = project.run().variants["base"]
    assert (variant.checks["largest_image"].verdict, variant.headroom.source) == ("warn", None)


def test_hf_mem_warns_when_the_weights_cannot_fit(project, monkeypatch):
    async def arun(model_id):
        return SimpleNamespace(memory=50 * 2**30)

    project.suite({"one": scripted(), "two": scripted({"tp-size": 2})}, server={"command": None})
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.path))
    monkeypatch.setitem(sys.modules, "hf_mem", SimpleNamespace(arun=arun, __spec__=True))
    monkeypatch.setattr(Outline, "model_config", {"model_type": "llama"})
    monkeypatch.setattr(gpus, "visible", lambda *_: [gpus.Gpu(n, 40 * 2**30, 0) for n in (0, 1)])
    checked = preflight(Request(project.file), to_run=False)
    assert [note.partition(":")[0] for note in checked.notes if "can't fit" in note] == ["one"]
    assert checked.weights_estimate == 50 * 2**30
