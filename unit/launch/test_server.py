"""Dead, stuck and foreign servers, and what is left behind."""

import asyncio
import threading

import psutil
import pytest

from graphgate.launch import gpus, ports
from support import alive, scripted, wait_for

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ({"crash_with": []}, "ValueError: the real cause"),
        ({"crash_with": [], "linger": 600}, "ValueError: the real cause"),
        ({"crash_at": 5}, "CUDA out of memory"),
    ],
)
def test_a_crash_is_an_error_that_quotes_the_first_cause(project, script, cause):
    project.suite({"base": scripted(**script)})
    result = project.run()
    assert (result.verdict, cause in result.reason, "echo" in result.reason) == (
        "error",
        True,
        False,
    )
    assert result.variants["base"].evals["gsm8k"].errors == 0
    assert (project.out / "summary.md").read_text().count(cause) == 2  # the headline, and one line


def test_someone_elses_server_that_dies_is_noticed(project):
    project.suite()
    with project.serving(hang_from=2) as (url, server):
        kill = threading.Thread(target=lambda: wait_for(project.questions_asked) and server.kill())
        kill.start()
        assert (
            project.run(base_url=url).reason
            == "base has no verdict: the server stopped accepting connections."
        )
        kill.join()
    assert "nothing answers" in project.run(base_url=url, out="again").reason


def test_a_stuck_server_is_noticed_and_a_long_answer_is_not_cut_off(project):
    variants = {"stuck": scripted(hang=[0], stuck=True), "slow": scripted(delay=3)}
    variants["gateway"] = scripted(delay=3, gateway=True)
    project.suite(variants, server={"stall_timeout": "1s"})
    stuck, slow, behind_a_gateway = project.run().variants.values()
    assert (stuck.verdict, stuck.reason) == (
        "error",
        "stuck has no verdict: the server made no progress for 1 s.",
    )
    assert slow.verdict == behind_a_gateway.verdict == "pass"


def test_the_start_up_timeout(project):
    project.suite({"base": scripted(warm_up=600)}, server={"startup_timeout": 1})
    assert "not ready after 1 s" in project.run().reason


def test_stubborn_and_orphaned_workers_are_stopped_and_a_stranger_is_not(project):
    project.suite({"base": scripted(stubborn=True)})
    with project.serving() as (_, stranger):
        project.run()
        assert stranger.poll() is None
    pids = project.events("launch")[1]["pids"]
    assert (len(pids), alive(pids)) == (3, [])


def test_a_stale_server_on_our_port_is_never_tested(project, monkeypatch):
    project.suite(server={"command": ["python", "-c", "import time; time.sleep(60)"]})
    with project.serving() as (url, stale):
        monkeypatch.setattr(ports, "free_port", lambda: int(url.rpartition(":")[2]))
        assert "a process that we did not start" in project.run().reason
        assert stale.poll() is None
    assert not project.events("chat")


def test_proxy_variables_are_ignored_for_our_own_server(project, monkeypatch):
    project.suite()
    with project.serving() as (proxy, _):
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy)
        assert project.run().verdict == "pass"
    _, ours = project.events("launch")
    assert {event["port"] for event in project.events("chat")} == {ours["port"]}


def test_the_next_launch_waits_for_gpu_memory(monkeypatch):
    free = iter([1, 1, 2**34])
    monkeypatch.setattr(gpus, "visible", lambda _: [gpus.Gpu(0, 2**35, next(free, 1))])
    before = [gpus.Gpu(0, 2**35, 2**34)]
    assert asyncio.run(gpus.memory_returned(before, {}))
    assert next(free, None) is None
    assert not asyncio.run(gpus.memory_returned(before, {}, timeout=0.3))


def test_a_stall_is_noticed_on_a_server_with_no_counters(project):
    stuck = scripted(hang=[0], odd_pages={"/v1/loads": None})
    project.suite({"base": stuck}, server={"stall_timeout": "0.5s"})
    assert "finished no answer for 3 s" in project.run(deadline="20s").reason


def test_no_worker_is_left_if_the_supervisor_is_killed(project):
    project.suite({"base": scripted(stubborn=True, hang=[0])})
    run = project.start("run", project.file)
    wait_for(project.questions_asked)
    pids = project.events("launch")[0]["pids"]
    psutil.Process(pids[0]).parent().kill()
    run.communicate()
    left = alive(pids)
    for pid in left:
        psutil.Process(pid).kill()
    assert (run.returncode, left) == (3, [])
