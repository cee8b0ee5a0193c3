"""The launcher reads a command line as the rest of graphgate reads a variant's args."""

import pytest

from graphgate.engine import flags
from graphgate.engine.settings import Settings

CONFIG = '--cuda-graph-config {"decode":{"backend":"%s"}}'


def read(line):
    return Settings.of_command(line.split())


@pytest.mark.parametrize(
    ("line", "in_all", "per_node", "attention_dp"),
    [
        ("", 1, 1, 1),
        ("--tp 2 --pp-size 2 --dp=2", 8, 8, 1),
        ("--tensor-parallel-size 4 --ep-size 4", 4, 4, 1),
        ("--tp-size 4 --attn-dp-size 2", 4, 4, 2),
        ("--tp-size 4 --attention-data-parallel-size 4", 4, 4, 4),
        ("--tp-size 4 --dp-size 4 --enable-dp-attention", 4, 4, 4),
        ("--tp-size 4 --attn-dp-size 2 --enable-dp-attention", 4, 4, 2),
        ("--tp-size 4 --dwdp-size 4", 4, 4, 4),
        ("--tp-size 4 --nnodes 2 --node-rank 1", 4, 2, 1),
        ("--tp-size 2 --pp-size 2 --nnodes 2", 4, 2, 1),
    ],
)
def test_ranks_are_counted_as_sglang_starts_them(line, in_all, per_node, attention_dp):
    settings = read(line)
    assert settings.ranks == in_all
    assert settings.ranks_per_node == per_node
    assert settings.attention_dp == attention_dp


def test_a_command_reads_back_as_the_args_that_made_it():
    args = {
        "chunked-prefill-size": "-1",
        "cuda-graph-bs-prefill": ["32", "64"],
        "enable-metrics": True,
        "enable-decoder-swa-bounded-replay": False,
        "lora-paths": "name=/a/folder",
    }
    line = flags.command(flags.CPU_LAUNCHER, "a-model", args, flags.negatable(None))
    assert flags.args_in(line) == {"model-path": "a-model", "host": flags.HOST, **args}


def test_the_last_spelling_of_a_flag_counts():
    assert read("--tp 2 --tp-size 4 --tp 8").ranks == 8


@pytest.mark.parametrize(
    ("line", "has_graph"),
    [
        ("", False),
        ("--cuda-graph-backend-decode full --disable-decode-cuda-graph", True),
        ("--cuda-graph-backend-prefill breakable", False),
        (CONFIG % "full", True),
        (CONFIG % "disabled" + " --cuda-graph-backend-decode full", False),
    ],
)
def test_a_decode_graph_is_asked_for_by_the_flag_that_wins(line, has_graph):
    assert read(line).decode_graph == has_graph
