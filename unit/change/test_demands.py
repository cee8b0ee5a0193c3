"""What a run with no suite demands of an edit, and whether the real hooks see it.

Each case runs both sides of a small package in a process of its own, as two servers would.
"""

import json
import os
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from change.made_changes import difference_of
from graphgate.change import compare, demanding
from graphgate.change.demands import leading
from graphgate.change.difference import Difference
from graphgate.engine import builds
from graphgate.runner import watching
from graphgate.verdict.changed_lines import LinesRun

HOOK = Path(builds.__file__).with_name("import_hook")
MODULE = '''\
"""A module."""
from sglang import other

LIMIT = 8
SPARE = 3


class Batch:
    width = 4
    depth = 2

    def __init__(self, size, mask=None):
        self.size = size
        self.mask = mask
        self.rare = 0


def step(batch, scale=2, bias=0):
    """Step."""
    total = batch.size * scale
    if batch.size > 1 and batch.mask is None:
        total += batch.width
    if batch.size > LIMIT:
        total -= batch.rare + SPARE + batch.depth
    sign = 1 if total else -1
    for item in batch.mask or ():
        total += item
    shown = other.Shown(total=total, mask=batch.mask)
    return finish(shown.total * sign + bias)


def finish(value):
    result = value + 1
    if value < 0:
        result = -result
    if value is None:
        raise ValueError("none")
    return result


def _spare():
    return 1
'''
OTHER = """\
class Shown:
    def __init__(self, total, mask=None):
        self.total = total
"""
SCRIPT = """
    from sglang import m
    print([m.step(m.Batch(size), bias=1) for size in (1, 2, 3)])
"""


def run(package, orders, script):
    """Return the marks that a script leaves, and what it prints."""
    log = package.parent / "lines.log"
    file = package.parent / "orders.json"
    file.write_text(json.dumps(orders | {"log": str(log)}))
    env = os.environ | {"PYTHONPATH": f"{HOOK}:{package.parent}", "GRAPHGATE_WATCH": str(file)}
    command = [sys.executable, "-S", "-c", f"import sitecustomize\n{textwrap.dedent(script)}"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    marks = defaultdict(set)
    for line in log.read_text().splitlines():
        mark, name = line.split()
        marks[name].add(int(mark))
    return marks, done.stdout


def orders_of(package, change, **manifest):
    plan = SimpleNamespace(
        build_of=lambda _: SimpleNamespace(package=package),
        builds=SimpleNamespace(change=change),
        uses_gpus=False,
    )
    return watching.orders_for(plan, None, SimpleNamespace(**manifest))


def measured(tmp_path, *edits, files=None, script=SCRIPT):
    """Return what is left of an edit once both sides have run."""
    text = MODULE
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    before = {"sglang/__init__.py": "", "sglang/m.py": MODULE, "sglang/other.py": OTHER}
    difference_of(tmp_path, before, before | {"sglang/m.py": text} | (files or {}))
    difference = Difference.between(tmp_path / "old/sglang", tmp_path / "new/sglang")
    change = compare.changed_lines(difference)
    demands = demanding.of_change(change, difference)
    orders = orders_of(difference.new_package, change, hooked_files=[], demands=demands)
    ours, _ = run(difference.new_package, orders, script)
    theirs = {}
    if any(demand.is_on_other_build for demand in demands):
        orders = orders_of(difference.old_package, None, hooked_files=["m.py", "other.py"])
        theirs, _ = run(difference.old_package, orders, script)
    return LinesRun(change, ours, [], True, False, demands, theirs)


def gaps(tmp_path, *edits, **options):
    told = []
    for gap in leading(measured(tmp_path, *edits, **options).gaps()):
        told.append(f"{'old ' * gap.is_removed}{gap.way} {gap.code or gap.line}")
    return told


PREDICATE = "def _is_negative(value):\n    return value < 0\n\n\n"
NEW_GUARD = "    if value > 0:\n        result += 0\n    else:\n        raise KeyError\n"
RARE = "    if batch.size > LIMIT:\n        total -= batch.rare + SPARE + batch.depth\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        # Conditions
        ("if value < 0:", "if value < -bool(value) * 5:", "true value < -bool(value) * 5"),
        ("> 1 and batch.mask is None", "> 1 and not batch.rare", "true batch.rare"),
        ("> 1 and batch.mask is None", "> 1 or batch.mask is None", "false batch.mask is None"),
        ("if batch.size > LIMIT:", "if not batch.size > LIMIT:", "true batch.size > LIMIT"),
        ("1 if total else -1", "1 if batch.size else -1", "false batch.size"),
        ("1 if total else -1", "1 if total else -2", "evaluated -2"),
        ("1 if total else -1", "-1 if total else 1", "evaluated 1"),
        ("result = value + 1", "result = value + (value == 0)", "true value == 0"),
        (
            "return result",
            "while result > 99:\n        break\n    return result",
            "true result > 99",
        ),
        ("in batch.mask or ()", "in range(batch.rare)", "entered range(batch.rare)"),
        ("value + 1", "value + sum(x for x in () if x)", "true x"),
        ("batch.size > 1 and", "batch.size > 1.5 and", "equal batch.size > 1.5"),
        # What was taken out
        (RARE, "", "old ran 24"),
        (" and batch.mask is None", "", "old false batch.mask is None"),
        ("1 if total else -1", "1", "old false total"),
        ('    if value is None:\n        raise ValueError("none")\n', "", "old ran 37"),
        # What is never read, or never holds anything
        ("SPARE = 3", "SPARE = 4", "read SPARE"),
        ("depth = 2", "depth = 3", "read depth"),
        ("self.rare = 0", "self.rare = 1", "read rare"),
        ("        self.rare = 0\n", "", "old read rare"),
        ("bias=0", "bias=1", "default bias"),
        (RARE, f"    step = 2\n{RARE.replace('SPARE', 'step')}", "read step"),
        (", mask=batch.mask", "", "old set batch.mask"),
    ],
)
def test_a_line_that_ran_is_not_yet_tested(tmp_path, old, new, expected):
    assert expected in gaps(tmp_path, (old, new))


@pytest.mark.parametrize(
    "edits",
    [
        # Real changes that the requests do put to the test
        [("batch.size > 1 and", "batch.size >= 2 and")],
        [("LIMIT = 8", "LIMIT = 9")],
        [("width = 4", "width = 5")],
        [("scale=2", "scale=3")],
        [("self.size = size", "self.size = size + 0")],
        [("        total += batch.width\n", "        total += batch.width\n        total += 1\n")],
        [("    total = batch.size * scale\n", "    total = scale\n    total *= batch.size\n")],
        [('"""A module."""', '"""A module."""\nfrom __future__ import annotations')],
        # Refactors, though their conditions go only one way
        [("batch.mask is None:", "not batch.mask is not None:")],
        [("batch.size > LIMIT", "LIMIT < batch.size")],
        [("batch.size > LIMIT", "not batch.size <= LIMIT")],
        [("1 if total else -1", "-1 if not total else 1")],
        [("    if batch.size > LIMIT:", "    is_big = batch.size > LIMIT\n    if is_big:")],
        [("value < 0", "value < ZERO"), ("SPARE = 3", "SPARE = 3\nZERO = 0")],
        [(" and batch.mask is None:\n", ":\n        if batch.mask is None:\n    ")],
        [(".mask", "._mask")],
        [("value < 0", "_is_negative(value)"), ("def _spare", f"{PREDICATE}def _spare")],
        [("other.Shown(total=total, mask=batch.mask)", "other.Shown(total, batch.mask)")],
        [("\n\ndef _spare():\n    return 1\n", "")],
        [("finish(", "_finish(")],
        # A new guard whose one way is an error
        [("    if value is None:", f"{NEW_GUARD}    if value is None:")],
    ],
)
def test_what_was_put_to_the_test_or_only_reworded_has_no_gap(tmp_path, edits):
    assert gaps(tmp_path, *edits) == []


FINISH = MODULE[MODULE.index("def finish") : MODULE.index("def _spare")]


@pytest.mark.parametrize(
    "edits",
    [
        [("result", "outcome")],
        [("total", "amount"), ("amount=", "total="), ("shown.amount", "shown.total")],
        [(FINISH, ""), ("class Batch:", f"{FINISH}class Batch:")],
    ],
)
def test_the_same_compiled_code_needs_no_evidence(tmp_path, edits):
    assert measured(tmp_path, *edits, script="import sglang").change.files == {}


def test_a_renamed_parameter_is_a_change_as_callers_may_name_it(tmp_path):
    assert measured(tmp_path, ("value", "number")).change.files


def test_a_function_that_moved_is_counted_once_where_it_now_is(tmp_path):
    edits = (FINISH, ""), ("LIMIT = 8", "from sglang.other import finish\nLIMIT = 8")
    lines = measured(tmp_path, *edits, files={"sglang/other.py": f"{OTHER}\n\n{FINISH}"})
    assert list(lines.change.files["other.py"].lines) == [6]
    assert lines.gaps() == []


def test_a_moved_function_whose_global_is_now_another_must_run_in_full(tmp_path):
    body = "def finish(value):\n    if value < 0:\n        return SPARE\n    return value\n\n\n"
    before = {"a.py": f"SPARE = 1\n{body}", "b.py": "SPARE = 2\n"}
    after = {"a.py": "SPARE = 1\n", "b.py": f"SPARE = 2\n{body}"}
    change = compare.changed_lines(difference_of(tmp_path, before, after))
    assert 4 in change.files["b.py"].lines


def test_a_value_that_does_nothing_is_only_hoped_for(tmp_path):
    lines = measured(tmp_path, ("batch.size * scale", "batch.size * scale + batch.rare"))
    assert lines.gaps() == []
    assert [demand.code for demand in lines.demands_left] == ["batch.rare"]


def test_hooks_throughout_a_file_change_nothing_that_it_does(tmp_path):
    difference_of(
        tmp_path, {"sglang/__init__.py": "", "sglang/m.py": MODULE, "sglang/other.py": OTHER}, {}
    )
    package = tmp_path / "old/sglang"
    script = f"{SCRIPT}    print(m.__doc__, m.step.__doc__, m.step.__code__.co_firstlineno)"
    _, plain = run(package, {"marks": {}}, script)
    marks, hooked = run(package, orders_of(package, None, hooked_files=["m.py"]), script)
    assert hooked == plain
    assert len(marks["m.py"]) > 40


def test_a_hooked_default_keeps_its_value_and_its_signature(tmp_path):
    script = """
        import inspect
        from sglang import m
        assert m.step(m.Batch(1)) in (3, 4)
        assert inspect.signature(m.step).parameters["scale"].default in (2, 3)
    """
    assert gaps(tmp_path, ("scale=2", "scale=3"), script=script) == []
