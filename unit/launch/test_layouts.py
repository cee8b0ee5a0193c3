"""A server of several processes: its commands, what is refused, and who is blamed."""

import json
import os
import re
import signal

import pytest
import yaml

import graphgate
from graphgate.engine.server_info import ServerInfo
from graphgate.errors import InputError
from graphgate.plan import commands, jobs
from graphgate.suite import layout
from support import alive, scripted, wait_for

SPLIT = {"prefill": {"args": {"tp-size": 4}}, "decode": {"args": {"tp_size": 2}, "env": {"A": 1}}}
ASK_FOR_THE_RANK = "SGLANG_DISAGGREGATION_FORCE_QUERY_PREFILL_DP_RANK"
ENCODER = {"encoder": None, "language": None}


def planned(project, variant, command=None, **keys):
    given = project.installed(gpus=8, config={"model_type": "x", "vision_config": {"depth": 1}})
    given["server"]["command"] = command
    project.suite({"v": variant}, probes=["text"], **given, **keys)
    plan = project.check()
    return plan, plan.variants["v"]


def lines(plan, variant):
    listed = commands.of(plan, variant, ["a", "b", "c"], iter(range(100, 900, 100)).__next__)
    return {one.name: " ".join(one.words) for one in listed}


def test_roles_on_one_machine_get_their_own_gpus_and_find_each_other(project):
    plan, variant = planned(project, {"roles": SPLIT | {"encoder": {}}})
    prefill, decode, encoder, router = lines(plan, variant).values()
    assert plan.gpus(variant) == 7
    assert "--tp-size 4" in prefill and "--base-gpu-id" not in prefill
    assert "--language-only --encoder-urls http://127.0.0.1:300" in prefill
    assert decode.endswith("--disaggregation-bootstrap-port 102 --base-gpu-id 4")
    assert encoder.endswith("--encoder-only --base-gpu-id 6")
    assert "--prefill http://127.0.0.1:100 102 --decode http://127.0.0.1:200" in router
    assert router.endswith("--host 127.0.0.1 --port 400")


def test_a_role_that_names_its_own_gpus_starts_at_the_first_of_them(project):
    roles = {"prefill": {}, "decode": {"env": {"CUDA_VISIBLE_DEVICES": "7"}}}
    assert "--base-gpu-id" not in lines(*planned(project, {"roles": roles}))["decode"]


def test_sglang_serve_in_a_container_has_its_router_there_too(project):
    plan, variant = planned(project, {"roles": SPLIT}, "apptainer exec a.sif sglang serve")
    assert lines(plan, variant)["router"].startswith("apptainer exec a.sif python3 -m")


def test_nodes_meet_at_the_first_and_serve_only_on_loopback(project):
    plan, variant = planned(
        project, {"nodes": 2, "args": {"tp-size": 16}}, slurm={"time": "1:30:00"}
    )
    for rank, line in enumerate(lines(plan, variant).values()):
        assert "--host 127.0.0.1" in line
        assert line.endswith(f"--nnodes 2 --node-rank {rank} --dist-init-addr a:103")
    script = jobs.script(plan, variant, project.out).splitlines()
    assert {"#SBATCH --nodes=2", "#SBATCH --gpus-per-node=8", "#SBATCH --time=1:30:00"} < {*script}


@pytest.mark.parametrize(
    ("slurm", "nodes", "host"),
    [({"gpus_per_node": "h100:8"}, 1, "127.0.0.1"), ({"gres": "gpu:4"}, 2, "b"), ({}, 2, "b")],
)
def test_roles_share_a_node_that_has_room(project, slurm, nodes, host):
    plan, variant = planned(project, {"roles": SPLIT}, slurm=slurm)
    assert f"#SBATCH --nodes={nodes}\n" in jobs.script(plan, variant, project.out)
    assert f"--host {host} " in lines(plan, variant)["decode"]


def test_a_job_that_needs_no_gpu_asks_for_none(project):
    slurm = {"gpus_per_node": 8, "cpus_per_gpu": 4, "account": "a b"}
    plan, variant = planned(project, {"args": {"device": "cpu"}}, slurm=slurm)
    script = jobs.script(plan, variant, project.out)
    assert "--gpus" not in script and "per-gpu" not in script
    assert "#SBATCH --account='a b'" in script
    assert "#SBATCH --account='a b'" in project.cli("plan", project.file).stdout


def test_the_router_runs_in_the_servers_container(project):
    command = "apptainer exec sglang.sif python3 -m sglang.launch_server"
    router = lines(*planned(project, {"roles": SPLIT}, command))["router"]
    assert router.startswith("apptainer exec sglang.sif python3 -m sglang_router.launch_router")


@pytest.mark.parametrize(
    ("variant", "keys", "says"),
    [
        ({"roles": {"prefill": {}}}, {}, "a server of prefill alone can't answer"),
        ({"roles": {"encodr": {}}}, {}, "encoder"),
        ({"args": {"disaggregation-mode": "decode"}}, {}, "can't answer alone"),
        ({"args": {"encoder-only": True}}, {}, "can't answer alone"),
        ({"args": {"nnodes": 2, "tp-size": 2}}, {}, "it would wait for ever"),
        ({"nodes": 2, "args": {"tp-size": 3}}, {}, "2 nodes can't share"),
        ({"nodes": 2, "args": {"tp-size": 2, "node-rank": 1}}, {}, "`node-rank` is set by"),
        ({"roles": SPLIT | {"decode": {"args": {"page-size": 8}}}}, {}, "the same `page-size`"),
        ({"roles": SPLIT | {"decode": {"args": {"tp-sise": 2}}}}, {}, "`tp-sise` is not a flag"),
        ({"expect": {"encoder": True}}, {}, "has no encoder role"),
        ({"nodes": 2, "args": {"tp-size": 16}}, {"slurm": {"gpus": 8}}, "it needs 16 GPUs"),
        (
            {
                "adapter": "a",
                "roles": {"prefill": {"args": {"lora-paths": ["a=o/a"]}}, "decode": {}},
            },
            {},
            "`lora-paths` has no adapter `a`",
        ),
        ({"adapter": "a"}, {}, "`lora-paths` has no adapter `a`"),
        ({"adapter": "a", "args": {"lora-paths": ["a=./gone"]}}, {}, "no adapter in ./gone"),
        ({"args": {"tp-size": 16}}, {"slurm": {"gpus_per_node": 8}}, "16 GPUs on one node"),
        ({}, {"slurm": {"nodes": 2}}, "give the variant `nodes`"),
        ({}, {"slurm": {"comment": "a\nrm x"}}, "not one option on one line"),
        (
            {"args": {"tp-sise": 2}},
            {"command": "srun -n1 python -m sglang.launch_server"},
            "tp-sise",
        ),
    ],
)
def test_check_refuses_what_could_never_answer(project, variant, keys, says):
    with pytest.raises(InputError) as raised:
        planned(project, variant, **keys)
    assert says in str(raised.value)


def test_a_container_may_have_another_sglang_so_its_flags_only_get_a_note(project):
    command = "docker run image python -m sglang.launch_server"
    plan, _ = planned(project, {"args": {"tp-sise": 2}}, command)
    assert any("`tp-sise` is not a flag, unless" in note for note in plan.notes)


def test_a_layout_is_inherited_and_can_be_written_again(project):
    written = {
        "nodes": 2,
        "roles": {"language": {"args": {"page-size": 8}}, "encoder": {"nodes": 2}},
    }
    project.suite({"a": written, "b": {"extends": "a"}, "c": {"extends": "a", "roles": None}})
    a, b, c = graphgate.load_suite(project.file).variants.values()
    assert (b.args, c.args) == (a.args, {"layout.nodes": "2"})
    project.suite({"a": layout.as_written(a.args, {})})
    assert graphgate.load_suite(project.file).variants["a"].args == a.args


@pytest.mark.slow
def test_the_process_that_dies_is_named_though_the_others_answer_on(project):
    project.suite({"base": scripted(hang_from=3) | {"roles": ENCODER}})
    running = project.start("run", project.file, "--out", project.out)
    wait_for(lambda: len(project.questions_asked()) > 3)
    launches = project.events("launch")
    (encoder,) = (launch for launch in launches if "--encoder-only" in launch["argv"])
    os.kill(encoder["pids"][0], signal.SIGKILL)
    assert "the server's encoder exited with code -9" in running.communicate()[0]
    assert running.returncode == 3
    assert alive(launch["pids"][0] for launch in launches) == []
    assert (project.out / "variants/base/encoder.log").exists()


@pytest.mark.slow
def test_a_crash_that_follows_from_a_kill_is_not_blamed(project):
    project.suite({"base": scripted(crash_at=0, linger=60) | {"roles": ENCODER}})
    running = project.start("run", project.file, "--out", project.out)
    wait_for(project.questions_asked)
    for launch in project.events("launch"):
        if "--encoder-only" in launch["argv"]:
            os.kill(launch["pids"][0], signal.SIGKILL)
    assert "the server's encoder exited with code -9" in running.communicate()[0]


@pytest.mark.slow
def test_an_encoder_that_is_never_used_leaves_no_verdict(project):
    project.suite({"base": scripted() | {"roles": ENCODER, "expect": {"encoder": True}}})
    assert "was not seen to send an image to its encoder" in project.run().reason


@pytest.mark.slow
def test_isolate_names_the_flag_of_a_role(project):
    roles = {"encoder": {}, "language": {"args": {"page-size": 4, "random-seed": 1}}}
    faulty = scripted(fault="blind", fault_needs=["page-size"])
    project.suite({"base": faulty, "v": faulty | {"roles": roles}}, probes=["image"])
    found = json.loads(project.cli("isolate", project.file, "--variant", "v", "--json").stdout)
    assert sorted(found["flags"]) == ["language.page-size", "layout.roles"]
    assert found["variant"]["roles"] == yaml.safe_load(
        "{encoder: {}, language: {args: {page-size: '4'}}}"
    )


@pytest.mark.parametrize("flag", ["dp-size", "attn-dp-size"])
def test_with_dp_in_prefill_both_sides_accept_a_rank_that_the_room_does_not_imply(project, flag):
    roles = {"prefill": {"args": {flag: 2, "tp-size": 2}}, "decode": {}}
    plan, variant = planned(project, {"roles": roles})
    values = [one.variant.env.get(ASK_FOR_THE_RANK) for one in plan.processes(variant)]
    assert values == ["1", "1"]


def test_with_one_prefill_rank_the_split_server_keeps_its_usual_routing(project):
    plan, variant = planned(project, {"roles": {"prefill": {}, "decode": {"args": {"dp-size": 2}}}})
    assert not any(ASK_FOR_THE_RANK in one.variant.env for one in plan.processes(variant))


@pytest.mark.parametrize(
    ("prefill", "decode", "pinned"),
    [(4, 2, [0, 1]), (2, 4, [0, 1]), (2, 1, [0]), (1, 2, [None]), (1, 1, [None])],
)
def test_requests_are_pinned_only_to_ranks_that_both_sides_have(prefill, decode, pinned):
    others = {"decode": ServerInfo(dp_size=decode), "encoder": ServerInfo()}
    assert ServerInfo(dp_size=prefill, others=others).pinned_ranks == pinned


@pytest.mark.parametrize(
    ("slurm", "asked"),
    [
        ({}, {"cpus-per-task=16", "mem=128G"}),
        ({"gres": "gpu:8"}, {"cpus-per-task=32", "mem=256G"}),
        ({"cpus_per_gpu": 2}, {"cpus-per-gpu=2", "mem=128G"}),
        ({"mincpus": 6, "mem_per_cpu": "8G"}, {"mincpus=6", "mem-per-cpu=8G"}),
        ({"mem": 0}, {"cpus-per-task=16", "mem=0"}),
        ({"mem": False, "cpus_per_task": False}, set()),
        ({"exclusive": True}, {"mem=0"}),
        ({"exclusive": True, "mem_per_gpu": "9G"}, {"mem-per-gpu=9G"}),
        ({"exclusive": "user"}, {"cpus-per-task=16", "mem=128G"}),
    ],
)
def test_a_job_asks_for_the_cpus_and_memory_that_its_gpus_need(project, slurm, asked):
    plan, variant = planned(project, {"args": {"tp-size": 4}}, slurm=slurm)
    script = jobs.script(plan, variant, project.out)
    assert set(re.findall(r"^#SBATCH --(\w*(?:cpus|mem)\S*)", script, re.MULTILINE)) == asked
