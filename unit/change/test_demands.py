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
from graphgate.change import compare
from graphgate.change.difference import Difference
from graphgate.change.evidence import demanding
from graphgate.change.evidence.demands import leading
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


def measured(tmp_path, *edits, module=MODULE, files=None, script=SCRIPT):
    """Return what is left of an edit once both sides have run."""
    text = module
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    before = {"sglang/__init__.py": "", "sglang/m.py": module, "sglang/other.py": OTHER}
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
        [("    if batch.size > 1 and batch.mask is None:\n        total += batch.width\n", "")],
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


def of_a_function(tmp_path, body, old, new, call, top=""):
    """Return the gaps of one edit to a function `f(a, b)` of its own, after one call."""
    assert old in top + body
    lines = textwrap.indent(body, "    ")
    text = f"{top}\n\ndef f(a, b):\n    r = 0\n{lines}\n    return r\n"
    edited = f"{top.replace(old, new)}\n\ndef f(a, b):\n    r = 0\n"
    edited += f"{textwrap.indent(body.replace(old, new), '    ')}\n    return r\n"
    script = f"from sglang.m import *; {call}"
    return gaps(tmp_path, (text, edited), module=text, script=script)


TWO_IFS = "if a:\n    r += 1\nif b:\n    r += 2"


@pytest.mark.parametrize(
    ("body", "old", "new", "call", "expected"),
    [
        (TWO_IFS, "if b", "elif b", "f(0, 0)", "true a"),
        (TWO_IFS, TWO_IFS, "if b:\n    r += 1\nif a:\n    r += 2", "f(0, 0)", "true b"),
        ("if a > r:\n    r += 3", "if", "while", "f(0, 0)", "true a > r"),
        ("if a:\n    r += 1\nr += 2", "\nr += 2", "\n    r += 2", "f(1, 0)", "false a"),
        ("if a:\n    r += 1\n    r += 2", "    r += 2", "r += 2", "f(1, 0)", "old false a"),
        (
            "b.sort()\nif a:\n    return b",
            "b.sort()\nif a:\n    return b",
            "if a:\n    return b\nb.sort()",
            "f(0, [])",
            "true a",
        ),
        ("if a: return 1", "1", "2", "f(0, 0)", "true a"),
        ("r = a in ('x', 'y')", "'x', 'y'", "'x',", "f('x', 0); f('z', 0)", "old matched a == 'y'"),
        ("r = a.get('k', 1)", "1", "2", "f({'k': 0}, 0)", "matched a.get('k', 2) == 2"),
        ("r = getattr(a, 'k', 1 if b else 2)", "2", "3", "f(0, 1)", "evaluated 3"),
        ("match a:\n    case 1 if b:\n        r = 1", " if b", "", "f(1, 1)", "old false b"),
    ],
)
def test_an_edit_to_the_way_to_a_line_needs_its_other_case(
    tmp_path, body, old, new, call, expected
):
    assert expected in of_a_function(tmp_path, body, old, new, call)


SCALED = """
class A:
    def __init__(self):
        self.scale = 1
    def use(self):
        return self.scale
class B:
    def __init__(self):
        self.scale = 5
    def use(self):
        return self.scale
"""


@pytest.mark.parametrize(
    ("top", "body", "old", "new", "expected"),
    [
        ("T = {'x': 1, 'y': 2}", "r = T['x']", "2", "3", "read T['y']"),
        ("T = ['x', 'y']", "r = 'x' in T", ", 'y'", "", "old read T['y']"),
        (
            "import logging\nlogger = logging\nK = 1",
            "logger.debug(K)\nif a:\n    r = K",
            "K = 1",
            "K = 2",
            "read K",
        ),
        ("from math import sin as g", "if a:\n    r = g(1)", "sin", "cos", "read g"),
        (SCALED, "A()\nr = B().use()", "scale = 1", "scale = 2", "read scale"),
        (SCALED, "r = B().use()", "class A:", "class A(dict):", "used A"),
        (
            "def g(a, mode=0):\n    return a and mode",
            "r = g(a, mode=1)",
            ", mode=1",
            "",
            "old read mode",
        ),
        (
            "def big(x):\n    return x > 5",
            "if a > 5:\n    r = 1",
            "if a > 5",
            "if big(b)",
            "true big(b)",
        ),
    ],
)
def test_a_name_must_be_put_to_the_use_that_changed(tmp_path, top, body, old, new, expected):
    assert expected in of_a_function(tmp_path, body, old, new, "f(0, 0)", top)


@pytest.mark.parametrize(
    ("body", "old", "new"),
    [
        ("w = b * 2\na.w = w", "b * 2", "2 * b"),
        (
            "s = [n for n in a.x if n > 0]\nfor n in s:\n    r = n",
            "s = [n for n in a.x if n > 0]",
            "s = []\nfor size in a.x:\n    if size > 0:\n        s.append(size)",
        ),
        ("if len(a.x) > 0:\n    r = 1", "len(a.x) > 0", "a.x"),
        ("if b == 1 or b == 2:\n    r = 1", "b == 1 or b == 2", "b in (1, 2)"),
        (
            "r = a.d['k'] if 'k' in a.d else None",
            "a.d['k'] if 'k' in a.d else None",
            "a.d.get('k')",
        ),
        (
            "if b:\n    r = 1\n    a.w = r\nreturn r",
            "if b:\n    r = 1\n    a.w = r",
            "if b:\n    a.w = 1\n    r = 1",
        ),
        (
            "for i in range(len(a.x)):\n    if a.x[i]:\n        r = 1",
            "i in range(len(a.x)):\n    if a.x[i]",
            "x in a.x:\n    if x",
        ),
    ],
)
def test_a_refactor_of_lines_that_run_has_no_gap_though_a_test_goes_one_way(
    tmp_path, body, old, new
):
    call = "import types; f(types.SimpleNamespace(x=[1], d={}), 1)"
    assert of_a_function(tmp_path, body, old, new, call) == []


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
