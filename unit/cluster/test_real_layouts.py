"""Real SGLang over two nodes and in split servers, on a real Slurm. `make cluster` runs these."""

import contextlib
import json

import psutil
import pytest
import yaml

from builds import Checkout
from graphgate.launch import twins
from graphgate.twins.twin import Twin
from support import alive, wait_for

pytestmark = pytest.mark.engine
LAYOUTS = ["two-nodes", "encoder-apart", "decode-apart"]
GRAPH = {"cuda-graph-backend-prefill": "breakable", "cuda-graph-bs-prefill": [64, 128, 256]}


def suite(project, probes=("text", "image"), **keys):
    project.file.write_text(
        yaml.safe_dump({"extends": "cpu-qwen3-vl", "probes": [*probes], **keys})
    )


def is_in_a_job(process, slurm):
    with contextlib.suppress(psutil.Error):
        env = process.environ()
        return "SLURM_JOB_ID" in env and env.get("SLURM_CONF") == str(slurm.config)


def is_launch_of(process, flag):
    words = process.cmdline()
    return words[1:3] == ["-m", "graphgate_cpu"] and flag in " ".join(words)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_graph_bug_is_found_through_each_layout_and_only_with_the_graph(project, slurm, layout):
    graph = {"extends": layout, "args": GRAPH, "expect": {"prefill_graph": True}}
    suite(project, variants={"graph": graph}, slurm={"exclusive": True})
    variants = project.run(variants=[layout, "graph"], engine="sglang==0.5.23").variants
    assert variants[layout].verdict == "pass"
    assert "answers image prompts unlike transformers. Text is not" in variants["graph"].reason
    assert slurm.jobs() == []


@pytest.mark.parametrize(
    ("layout", "victim", "flag"),
    [("two-nodes", "node-1", "--node-rank 1"), ("encoder-apart", "encoder", "--encoder-only")],
)
def test_a_process_that_is_killed_is_named_and_is_no_fail(project, slurm, layout, victim, flag):
    env = {"NOT_FORKED": 1}  # so that each process shows its own command line
    suite(project, ["text", "traffic"], slurm={}, server={"env": env})
    running = project.start("run", project.file, "--variant", layout, "--out", project.out)
    folder = project.out / "variants" / layout
    wait_for(lambda: running.poll() or len([*folder.glob("requests/traffic-*.json")]) > 10, 300)
    ours = [process for process in psutil.process_iter() if is_in_a_job(process, slurm)]
    (launched, *_) = (process for process in ours if is_launch_of(process, flag))
    for process in [launched, *launched.children(recursive=True)]:
        process.kill()
    said = running.communicate()[0]
    assert (running.returncode, f"the server's {victim} " in said) == (3, True), said
    wait_for(lambda: not alive(process.pid for process in ours))


@pytest.mark.parametrize("decode_ranks", [1, 2])
def test_a_split_server_with_dp_in_prefill_passes(project, decode_ranks):
    roles = {"prefill": {"args": {"dp-size": 2}}, "decode": {"args": {"dp-size": decode_ranks}}}
    suite(project, ["text", "repeat", "dp-ranks"], variants={"decode-apart": {"roles": roles}})
    result = project.run(variants=["decode-apart"])
    assert result.verdict == "pass", result.reason
    was_asked = result.variants["decode-apart"].probes["dp-ranks"].verdict != "skip"
    assert was_asked == (decode_ranks == 2)


def test_an_adapter_is_asked_and_must_make_a_difference(project):
    torch, saving = pytest.importorskip("torch"), pytest.importorskip("safetensors.torch")
    assert twins.make(Twin.named("tiny-random-llama")) is None
    config = json.loads((Twin.named("tiny-random-llama").folder / "config.json").read_text())
    about = {"peft_type": "LORA", "r": 4, "lora_alpha": 4, "target_modules": ["down_proj"]}
    torch.manual_seed(0)
    for name, scale in (("real", 0.3), ("empty", 0)):
        project.write(f"{name}/adapter_config.json", json.dumps(about))
        weights = {}
        for layer in range(config["num_hidden_layers"]):
            key = f"base_model.model.model.layers.{layer}.mlp.down_proj.lora_"
            weights[f"{key}A.weight"] = 0.3 * torch.randn(4, config["intermediate_size"])
            weights[f"{key}B.weight"] = scale * torch.randn(config["hidden_size"], 4)
        saving.save_file(weights, project.path / name / "adapter_model.safetensors")
    server = {"args": {"lora-paths": ["real=real", "empty=empty"]}, "expect": {"adapter": True}}
    variants = {"real": {"adapter": "real"}, "empty": {"adapter": "empty"}}
    variants["again"] = {"extends": "real", "args": {"chunked-prefill-size": 16}}
    spec = {
        "model": "tiny-random-llama",
        "probes": ["text"],
        "server": server,
        "variants": variants,
    }
    project.file.write_text(yaml.safe_dump(spec, sort_keys=False))
    result = project.run()
    assert result.variants["again"].verdict == "pass"
    assert (
        "answers alike with its adapter and without"
        in result.variants["empty"].features["adapter"].reason
    )
    assert result.variants["real"].features["adapter"].verdict == "pass"


def test_changed_lines_are_recorded_in_the_encoders_process_of_a_job(project, slurm):
    checkout = Checkout(project.path / "sglang")
    model = checkout.package / "srt/models/qwen3_vl.py"
    model.write_text(model.read_text().replace("x += pos_embeds", "x -= pos_embeds", 1))
    suite(project, ["colours"], slurm={})
    result = project.run(variants=["encoder-apart"], against="main", repo=checkout.path)
    assert result.variants["encoder-apart"].origin == "brought"
    assert result.change["srt/models/qwen3_vl.py"].ran == 1
