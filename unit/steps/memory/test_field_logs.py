import json
import subprocess
import sys

import pytest

from graphgate.engine import logs, memory_log
from graphgate.engine.memory_log import GIB
from support import ROOT

LOGS = ROOT / "unit/cases/logs"


def lines(name):
    return (LOGS / f"{name}.log").read_text().splitlines()


def test_a_piecewise_graph_is_a_prefill_graph():
    (rank,) = memory_log.read(lines("piecewise")).ranks
    assert (rank.prefill_graph, rank.decode_graph) == (round(1.75 * GIB), round(0.4 * GIB))


def test_a_pool_that_is_sized_after_capture():
    (rank,) = memory_log.read(lines("pool-after-capture")).ranks
    assert (rank.kv_pool, rank.token_capacity) == (22.5 * GIB, 163_840)


@pytest.mark.parametrize("name", ["killed-then-eof", "eof-then-killed"])
def test_a_kill_outranks_its_echo_and_not_an_earlier_error(name):
    assert "xit code: -9" in logs.first_cause(lines(name))
    assert logs.first_cause(["KeyError: 'w1'", *lines(name)]) == "KeyError: 'w1'"


@pytest.mark.slow
def test_a_runs_reason_names_the_kill(project):
    log = str(LOGS / "killed-then-eof.log")
    project.suite(server={"command": ["sh", "-c", 'cat "$0"; exit 1', log]})
    assert "Exit code: -9" in project.run().reason


def test_a_long_log_through_a_pipe():
    text = "\n".join(lines("piecewise") + ["noise"] * 30_000)
    command = [sys.executable, "-m", "graphgate", "memory", "/dev/stdin", "--json"]
    said = subprocess.run(command, input=text, capture_output=True, text=True).stdout
    assert json.loads(said) == memory_log.read(lines("piecewise")).model_dump()


def test_the_rank_that_raised_is_the_cause_though_another_reports_its_loss_later():
    hit = (
        "[2027-01-01 10:59:47 TP{}] Scheduler hit an exception: Traceback (most recent call last):"
    )
    cause = "AttributeError: no such attribute"
    lines = [hit.format(1), cause, hit.format(0), "RuntimeError: Connection closed by peer"]
    assert logs.first_cause(lines) == cause
