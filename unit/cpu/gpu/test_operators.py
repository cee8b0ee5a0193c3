"""Each stand-in for a compiled operator agrees with a reference, and so does the real operator."""

import json
import subprocess
import sys

import pytest

import sglang_versions
from cpu.gpu import harness
from graphgate.launch import gpus

pytestmark = pytest.mark.engine


def report(*options, env=None):
    """Run every case, and return the report if all of them hold."""
    command = [sys.executable, harness.__file__, *options]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1].removeprefix(harness.REPORT))


def test_every_stand_in_has_a_case_that_holds():
    of_the_lead = report()
    of_the_older = report(env=sglang_versions.overlay("0.5.23"))
    assert set(of_the_lead["uncalled"]) & set(of_the_older["uncalled"]) == set()


@pytest.mark.skipif(not gpus.visible(), reason="it needs a GPU, and SGLang's packages for one")
def test_the_real_operators_hold_the_same_cases():
    assert report("--real")["cases"]
