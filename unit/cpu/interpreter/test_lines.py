"""The lines of a kernel are recorded as those of any function, by a server's recorder."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import graphgate
from graphgate.change.source import WAS_FALSE

pytest.importorskip("triton", reason="needs the extra `cpu`")

KERNELS = """\
import triton
import triton.language as tl

@triton.jit
def doubled(value):
    return 2 * value

@triton.autotune([triton.Config({"IS_PLAIN": False}), triton.Config({"IS_PLAIN": True})], [])
@triton.jit
def kernel(target, IS_PLAIN: tl.constexpr):
    value = tl.load(
        target
    )
    if IS_PLAIN:
        value = value + 1
    if value > 5:
        value = doubled(value)
    elif value < 0:
        value = -value
    tl.store(target, value)
"""
SERVER = """
import os, pathlib, torch
from graphgate_cpu import interpreter
from graphgate_cpu.kernels import recorder
import graphgate_lines

interpreter.install()
import kernels

graphgate_lines.start(pathlib.Path("orders.json"), os.getcwd())
target = torch.zeros(1)
graph = recorder.RecordedGraph()
with recorder.capture(graph):
    kernels.kernel[(1,)](target)
with open("marks", "a") as log:
    print("replay", file=log)
target.fill_(6)
graph.replay()
print(target.item(), flush=True)
os._exit(0)
"""


def test_a_replay_marks_the_calls_and_lines_that_it_runs(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    orders = {"log": str(tmp_path / "marks"), "marks": {"kernels.py": None}}
    (tmp_path / "orders.json").write_text(json.dumps(orders))
    hook = Path(graphgate.__file__).parent / "engine/import_hook"
    paths = os.pathsep.join(map(str, [tmp_path, Path(graphgate.__file__).parents[1]]))
    env = os.environ | {"TRITON_INTERPRET": "1", "PYTHONPATH": paths}
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(hook)!r})\n{SERVER}"]

    printed = subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    at_the_capture, at_the_replay = (tmp_path / "marks").read_text().split("replay\n")
    marks = {int(line.split()[0]) for line in at_the_replay.splitlines()}
    assert printed == "12.0\n"
    assert at_the_capture == ""
    assert marks == {0, -4, 6, -8, 11, 12, 14, WAS_FALSE + 14, 16, 17, 20}
