import csv
import json

import pytest

from graphgate.engine import logs, memory_log
from graphgate.engine.memory_log import GIB
from support import shared


def path(number):
    return next(shared("sglang-logs").glob(f"{number}-*"))


def read(number, change=lambda line: line, **options):
    return memory_log.read(map(change, path(number).read_text().split("\n")), **options)


def gib(rank, *parts):
    return [
        None if (size := getattr(rank, part)) is None else round(size / GIB, 2) for part in parts
    ]


def test_a_healthy_start():
    report = read("01", device_bytes=[20 * GIB])
    (rank,) = report.ranks
    assert gib(rank, *memory_log.PARTS) == [15.28, None, 3.16, None, 0.83, 0.14, None]
    assert gib(rank, "free_before_load", "free", "remainder") == [21.69, 1.31, 0.59]
    assert (rank.token_capacity, len(rank.prefill_shapes), report.failure) == (22939, 50, None)


@pytest.mark.parametrize(
    "change",
    [
        lambda line: line.replace("] ", " PID4242] ", 1) if line.startswith("[") else line,
        lambda line: f"\x1b[1;32m{line}\x1b[0m\r",
        lambda line: f"2026-10-17T14:42:39.1234567Z {line}",
        lambda line: f"job\tstep\t2026-10-17T14:42:39.1234567Z {line}",
        lambda line: (
            f"Capturing:  2%| | 1/50 [00:02<02:13]{line}" if line.startswith("[") else line
        ),
    ],
)
@pytest.mark.parametrize("number", ["01", "02", "03", "04"])
def test_prefixes_colours_timestamps_and_progress_bars(number, change):
    assert read(number, change) == read(number)


def test_the_first_cause_of_a_failed_start():
    report = read("02")
    assert report.failure == "torch.AcceleratorError: CUDA error: out of memory"
    assert "while capturing the prefill graph" in report.advice
    assert "KV pool is exhausted" in read("06").advice


def test_uneven_ranks():
    report = read("03")
    assert [rank.token_capacity for rank in report.ranks] == [24094, 2925]
    assert "DP1 has 2,925 tokens, 12% of what DP0 has" in report.warnings[0]


def test_deepseek_with_a_draft_model_and_no_kv_line():
    first, other = read("04").ranks
    assert gib(first, *memory_log.PARTS) == [94.0, 2.8, None, None, None, 0.58, -0.01]
    assert (first.rank, first.token_capacity) == ("TP0 EP0", 2999808)
    assert (other.rank, other.weights, other.token_capacity) == ("TP2 EP2", None, None)


def test_recurrent_state_and_a_second_launch_in_one_log():
    mamba = "Mamba Cache is allocated. max_mamba_cache_size: 9, conv_state size: 0.50GB, "
    mamba += "ssm_state size: 2.00GB"
    lines = [*path("01").read_text().split("\n") * 2, f"[2026-10-17 14:42:45] {mamba}"]
    assert gib(memory_log.read(lines).ranks[0], "weights", "draft_weights", "recurrent_state") == [
        15.28,
        None,
        2.5,
    ]


def test_an_error_that_the_server_outlived_is_not_the_cause():
    lines = [
        "ImportError: optional",
        "Decode batch, #running-req: 1",
        "ValueError: real",
        "KeyError: echo",
    ]
    assert logs.first_cause(lines) == "ValueError: real"


@pytest.mark.slow
def test_the_command(project):
    rank = json.loads(project.cli("memory", path("04"), "--json").stdout)["ranks"][0]
    assert (rank["weights"], rank["kv_pool"]) == (94 * GIB, None)
    rows = list(csv.DictReader(project.cli("memory", path("04"), "--csv").stdout.splitlines()))
    assert (rows[0]["weights"], rows[0]["kv_pool"]) == (str(94 * GIB), "")
    assert "uneven ranks" in project.cli("memory", path("03")).stdout
    assert project.cli("memory", project.write("x.log", "hello")).returncode == 2
