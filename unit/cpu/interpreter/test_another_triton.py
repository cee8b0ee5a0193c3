"""With a Triton whose IR we don't read, its own interpreter runs what it is right about."""

import os
import subprocess
import sys

import pytest

from graphgate_cpu import NO_VERDICT

pytest.importorskip("triton", reason="needs the extra `cpu`")

SERVER = """
import torch, triton, triton.language as tl
from graphgate_cpu import interpreter

triton.__version__ = "3.4.0"
interpreter.install()

@triton.jit
def doubling(source, target):
    tl.store(target, 2 * tl.load(source))

for dtype in (torch.float32, torch.float8_e4m3fn):
    target = torch.zeros(1, dtype=dtype)
    doubling[(1,)](torch.ones(1), target)
    print(target.item(), flush=True)
"""


def test_float32_runs_and_fp8_gives_no_verdict(tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    env = os.environ | {"TRITON_INTERPRET": "1"}
    done = subprocess.run([sys.executable, tmp_path / "server.py"], env=env, capture_output=True)
    assert done.stdout == b"2.0\n"
    assert done.returncode == NO_VERDICT
    assert b"can't run the Triton kernel doubling" in done.stderr
