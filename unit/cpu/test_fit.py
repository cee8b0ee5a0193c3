"""Every patch, flag and variable of every feature fits each supported release, with no server."""

import itertools
import subprocess
import sys

import pytest

import sglang_versions
from cpu import fit
from graphgate.engine import releases
from graphgate.twins import devices
from graphgate_cpu.patching.patches import Add, Uses, Wrap
from graphgate_cpu.patching.sites import MisfitError

# 0.5.22 is only where the image bug shows. The first three refuse it, and it has no tail graphs.
LEFT_OUT = {"0.5.22": ["draft_runners", "draft_trees", "encoder_replay", "replay_tail_graph"]}


@pytest.mark.engine
@pytest.mark.parametrize(
    ("device", "release"),
    [*itertools.product(devices.BOTH, [releases.LEAD, "0.5.23"]), (devices.CPU, "0.5.22")],
)
def test_every_feature_fits(device, release):
    env = None if release == releases.LEAD else sglang_versions.overlay(release)
    command = [sys.executable, fit.__file__, device, *LEFT_OUT.get(release, [])]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert [line for line in lines if line.startswith(fit.PROBLEM)] == []
    assert lines[-1].endswith(f" on {release}")


@pytest.fixture
def source(write_sglang, tmp_path):
    write_sglang("ops", "def used(): pass\ndef unused(): pass\nclass Layer: pass")
    write_sglang("model", "if True:\n    from sglang.ops import Layer, used\nused()")
    return fit.Source(tmp_path)


def test_a_name_that_is_defined_and_used_may_be_patched(source):
    assert fit.problem_of(Wrap("sglang.ops:used", "why", abs), source) is None


@pytest.mark.parametrize("target", ["sglang.model:used", "sglang.model:Layer.__init__"])
def test_an_importer_is_refused_as_a_target(source, target):
    assert "only imports that name" in fit.problem_of(Uses(target, "why"), source)


def test_a_supplied_name_that_sglang_never_reads_is_refused(source):
    with pytest.raises(MisfitError, match=r"no longer has `Layer\.unread`"):
        fit.problem_of(Add("sglang.ops:Layer.unread", "why", 1), source)


def test_a_patch_of_a_name_that_sglang_never_uses_is_refused(source):
    patch = Wrap("sglang.ops:unused", "why", abs)
    assert "has no effect" in fit.problem_of(patch, source)
