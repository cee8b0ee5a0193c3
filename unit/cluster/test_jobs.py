"""Variants as jobs of a real Slurm, on the scripted server."""

import signal

import pytest

from graphgate.plan import jobs
from support import alive, scripted, wait_for

pytestmark = pytest.mark.slow


def slow_run(project, *options, nodes=1):
    """Gives graphgate's process, once its job has stored an answer and has more to come."""
    variants = {"base": scripted(delay=0.4) | {"nodes": nodes}}
    variants["base"]["args"] = {"tp-size": nodes}
    project.suite(variants, evals={"gsm8k": project.math(20, concurrency=1)}, slurm={})
    running = project.start("run", project.file, "--out", project.out, *options)
    wait_for(lambda: len(project.questions_asked()) > 2)
    return running


def servers(project):
    return alive(pid for launch in project.events("launch") for pid in launch["pids"])


def test_variants_run_side_by_side_and_get_the_verdict_that_they_get_here(project, slurm):
    wide = scripted({"tp-size": 2, "api-key": "sk-not-to-be-stored"}, delay=1) | {"nodes": 2}
    variants = {"base": scripted(delay=1), "blind": scripted(fault="blind"), "wide": wide}
    keys = {"probes": ["text", "image"], "evals": {"gsm8k": project.math(concurrency=2)}}
    project.suite(variants, slurm={"partition": "usual", "time": "0:05:00"}, **keys)
    done = project.cli("run", project.file, "--out", project.out)
    launches, chats = project.events("launch"), project.events("chat")
    assert sorted(launch["env"]["SLURMD_NODENAME"] for launch in launches).count("second") >= 1
    assert len({launch["env"]["SLURM_JOB_ID"] for launch in launches}) == 3
    spans = [[c["time"] for c in chats if c["port"] == port] for port in {c["port"] for c in chats}]
    assert sorted(map(min, spans))[1] < min(map(max, spans))
    assert "wide: Slurm job" in done.stderr
    assert "wide: probe image" in done.stderr
    assert (servers(project), slurm.jobs()) == ([], [])
    stored = b"".join(path.read_bytes() for path in project.out.rglob("*") if path.is_file())
    assert b"sk-not-to-be-stored" not in stored
    here = project.run(out="here", overrides=["slurm=null"])
    assert project.result()["reason"] == here.reason
    assert (done.returncode, here.verdict) == (1, "fail")
    assert (
        "Slurm job" not in project.cli("run", project.file, "--out", project.out, "--resume").stderr
    )


@pytest.mark.parametrize("how", [signal.SIGHUP, signal.SIGKILL])
def test_a_resume_finds_the_job_of_a_lost_login_shell(project, slurm, how):
    running = slow_run(project)
    running.send_signal(how)
    running.communicate()
    assert len(slurm.jobs()) == 1
    assert project.run(resume=True).verdict == "pass"
    assert len(project.events("launch")) == 1
    assert sorted(project.questions_asked()) == list(range(20))


def test_ctrl_c_cancels_the_job(project, slurm):
    running = slow_run(project, nodes=2)
    running.send_signal(signal.SIGINT)
    assert "interrupted by SIGINT" in running.communicate()[0]
    assert (servers(project), slurm.jobs()) == ([], [])


@pytest.mark.long
def test_the_deadline_cancels_a_job_that_is_still_queued(project, slurm):
    project.suite(slurm={"begin": "now+1hour"})
    done = project.cli("run", project.file, "--out", project.out, "--deadline", "6s")
    assert "is queued (BeginTime)" in done.stderr
    assert (done.returncode, slurm.jobs()) == (3, [])


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        ("sbatch -p urgent -N2 --exclusive -o /dev/null --wrap true", "was preempted"),
        ("scontrol update NodeName=second State=DOWN Reason=test", "lost a node"),
    ],
)
@pytest.mark.long
def test_a_job_that_is_taken_away_has_no_verdict_and_keeps_its_answers(
    project, slurm, mishap, cause
):
    running = slow_run(project, nodes=2)
    slurm.run(*mishap.split())
    assert cause in running.communicate()[0]
    assert project.result()["verdict"] == "error"
    slurm.clear()
    wait_for(lambda: not servers(project))
    assert project.run(resume=True).verdict == "pass"
    assert len(project.questions_asked()) <= 21  # one may have been under way


def test_an_option_that_sbatch_refuses_is_given_as_the_cause(project, slurm):
    project.suite(slurm={"partition": "no-such"})
    assert "Invalid partition name" in project.run().reason
    assert list(project.out.rglob("*.plan")) == []


@pytest.mark.parametrize(
    ("options", "granted"),
    [
        ({}, "cpu=16,mem=128G"),
        ({"cpus_per_gpu": 2, "mem_per_gpu": "10G"}, "cpu=8,mem=40G"),
        ({"mem_per_cpu": "1G"}, "cpu=16,mem=16G"),
        ({"exclusive": True}, "cpu=24,mem=200G"),
    ],
)
def test_slurm_grants_a_server_of_four_gpus_enough_to_serve(project, slurm, options, granted):
    project.suite({"v": {"args": {"tp-size": 4}}}, slurm=options, **project.installed(gpus=4))
    plan = project.check()
    *header, _ = jobs.script(plan, plan.variants["v"], project.out).splitlines()
    (project.out / "jobs").mkdir(parents=True)
    script = project.write("job.sh", "\n".join([*header, "sleep 60\n"]))
    number = slurm.run("sbatch", "--parsable", script).strip()
    wait_for(lambda: slurm.jobs() == [[number, "RUNNING"]], seconds=20)
    assert f"TRES={granted}," in slurm.run("scontrol", "show", "job", number)


def test_a_default_that_no_node_can_meet_is_named_with_the_way_to_change_it(project, slurm):
    project.suite(slurm={"gpus_per_node": 8})
    assert "--cpus-per-task=32 --mem=256G" in project.run().reason
