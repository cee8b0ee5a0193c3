"""A pytest plugin that divides our tests into parts, each of which one CI job runs.

`part_of` puts every test in exactly one part, and `pytest -p parts --part NAME` runs that part.
The Makefile has a target for each.
"""

from enum import StrEnum
from fnmatch import fnmatch

import pytest

_LAUNCHING_SGLANG = ("unit/test_real_*.py", "registered/*")
# These are shipped, so they have no pytest marks.
_LONG = (
    "registered/e2e/cpu/test_smolvlm_parallel.py",
    "registered/e2e/cpu/test_deepseek_v41_twin.py",
)


class Part(StrEnum):
    """The name of a part, and of its target in the Makefile."""

    UNIT = "unit"  # launches no real SGLang
    REAL = "real"  # real SGLang, on twins
    SLURM = "slurm"  # a real Slurm, with the scripted server
    LONG = "long"  # the files in _LONG, and what is marked `long`
    CLUSTER = "cluster"  # real SGLang in split servers, with LoRA and on Slurm; long tests on Slurm


def part_of(file, marks):
    """Return the part of a test, from its file's path in the repository and its marks' names."""
    if file.startswith("unit/cluster/"):
        if "engine" in marks or "long" in marks:
            return Part.CLUSTER
        return Part.SLURM
    if "long" in marks or file in _LONG:
        return Part.LONG
    if any(fnmatch(file, pattern) for pattern in _LAUNCHING_SGLANG):
        return Part.REAL
    return Part.UNIT


def pytest_addoption(parser):
    parser.addoption("--part", action="append", type=Part, help="run this part; repeatable")


def _file_of(test):
    return test.nodeid.partition("::")[0]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Keep the chosen parts' tests, with the slow files first, so that no core idles at the end."""
    chosen = []
    others = []
    real_files = set()
    slow_files = set()
    for test in items:
        marks = {mark.name for mark in test.iter_markers()}
        part = part_of(_file_of(test), marks)
        if part not in (config.getoption("part") or list(Part)):
            others.append(test)
            continue
        chosen.append(test)
        if part is Part.REAL:
            real_files.add(_file_of(test))
        if "slow" in marks:
            slow_files.add(_file_of(test))

    def turn(test):
        return _file_of(test) not in real_files, _file_of(test) not in slow_files

    config.hook.pytest_deselected(items=others)
    items[:] = sorted(chosen, key=turn)
