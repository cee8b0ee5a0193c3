"""Which lines count as changed, and whether the real recorder sees them run."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from graphgate.change import compare, lines
from graphgate.change.difference import Difference
from graphgate.change.source import Source
from graphgate.engine import builds
from graphgate.verdict.changed_lines import LinesRun

HOOK = Path(builds.__file__).with_name("import_hook")
OLD = '''\
"""A module."""
import math

SCALE = 2


def used(x, bias=0):
    """Used."""
    y = x * SCALE
    if x > 100:
        y += 1
        y += 2
    else:
        y -= 1
    z = math.hypot(
        y,
        0 if x else math.pi,
    )
    return z + bias


def unused(x, bias=0):
    y = x + 1
    return y


@triton.jit
def kernel(x):
    return x + 1
'''.replace("import math\n", "import math; triton = type('', (), {'jit': lambda f: f})\n")
OF_TILELANG = OLD.replace("@triton.jit", "@tilelang.jit")


def not_run_of(change, marks):
    return LinesRun(change, marks, [], is_recorded=True, on_gpus=False).not_run()


def pythons():
    """The recorder has one way for Python 3.11, and another for later ones."""
    found = {sys.version_info[:2] >= (3, 12): sys.executable}
    for path in filter(None, map(shutil.which, ["python3.12", "python3.13", "python3.14"])):
        if not subprocess.run([path, "-V"], capture_output=True).returncode:
            found.setdefault(True, path)
    lacking = pytest.mark.skip(reason="there is no such Python on the path")
    names = {False: "settrace", True: "monitoring"}
    return [
        pytest.param(found.get(k), id=names[k], marks=[] if k in found else lacking) for k in names
    ]


def packages(tmp_path, old, new, name="m.py"):
    for side, content in (("old", old), ("new", new)):
        package = tmp_path / side / "sglang"
        package.mkdir(parents=True)
        (package / "__init__.py").touch()
        if content is not None:
            (package / name).parent.mkdir(exist_ok=True)
            (package / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / "old/sglang", tmp_path / "new/sglang"


def change_of(tmp_path, old, new, name="m.py"):
    return compare.changed_lines(Difference.between(*packages(tmp_path, old, new, name)))


def record(tmp_path, change, python=sys.executable, script="from sglang import m; m.used(1)"):
    orders, log = tmp_path / "orders.json", tmp_path / "lines.log"
    orders.write_text(json.dumps({"log": str(log), "marks": change.watched()}))
    env = os.environ | {"PYTHONPATH": f"{HOOK}:{tmp_path / 'new'}", "GRAPHGATE_WATCH": str(orders)}
    done = subprocess.run([python, "-c", textwrap.dedent(script)], env=env, capture_output=True)
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    return {"m.py": {int(line.split()[0]) for line in log.read_text().splitlines()}}


@pytest.mark.parametrize("python", pythons())
@pytest.mark.parametrize(
    ("before", "after", "changed", "not_run"),
    [
        ("x * SCALE", "x * SCALE * 1", [9], []),
        ("y = x + 1", "y = x + 2", [23], [23]),
        ("y += 2", "y += 3", [12], [12]),
        ("def unused(x, bias=0)", "def unused(x, bias=1)", [22], [22]),
        ("def used(x, bias=0)", "def used(x, bias=1)", [7], []),
        ("def unused", "@staticmethod\ndef unused", [22], [22]),
        ("SCALE = 2", "SCALE = 3", [4], []),
        ("0 if x else math.pi,", "0 if x else\n        math.e,", [17, 18], [18]),
        ("        y,\n", "        y, 1,\n", [16], []),
        ("    return y\n", "    return y\n\n\ndef new(x): return x\n", [27], [27]),
        # Deletions
        ("        y += 2\n", "", [11], [11]),
        ("        y += 1\n", "", [11], [11]),
        ("    y = x + 1\n", "", [23], [23]),
        ("    else:\n        y -= 1\n", "", [13], []),
        ("        y,\n", "", [15], []),
        (
            "    return y\n\n\n@triton.jit\ndef kernel(x):",
            "\n\ndef other(x=1):",
            [23, 26],
            [23, 26],
        ),
    ],
)
def test_only_lines_that_execute_count(tmp_path, python, before, after, changed, not_run):
    change = change_of(tmp_path, OLD, OLD.replace(before, after, 1))
    assert sorted(change.files["m.py"].lines) == changed
    assert not_run_of(change, record(tmp_path, change, python)).get("m.py", []) == not_run


@pytest.mark.parametrize(
    "new",
    [
        OLD.replace("y = x + 1", "y = x + 1  # one more"),
        OLD.replace("    return y", "    # Done.\n\n    return y"),
        OLD.replace('"""Used."""', '"""Used,\n    a lot."""'),
        OLD.replace("x * SCALE", "x  *  \\\n  SCALE"),
        OLD.replace("\n", "\r\n"),
        b"\xef\xbb\xbf" + OLD.encode(),
        OLD.rstrip(),
        OLD + "if TYPE_CHECKING:\n    import torch\n",
    ],
)
def test_comments_and_layout_are_no_change(tmp_path, new):
    assert change_of(tmp_path, OLD, new) == lines.Change()


def test_an_import_alone_is_no_use_of_a_file_that_has_functions(tmp_path):
    change = change_of(tmp_path, OLD, OLD.replace("SCALE = 2", "SCALE = 3"))
    assert not_run_of(change, record(tmp_path, change, script="import sglang.m")) == {"m.py": [4]}


@pytest.mark.parametrize("gone", ["@staticmethod\n", "def before():\n    pass\n"])
def test_a_deleted_decorator_or_function_needs_a_call_beside_it(tmp_path, gone):
    change = change_of(tmp_path, OLD.replace("def unused", f"{gone}def unused"), OLD)
    assert not_run_of(change, record(tmp_path, change)) == {"m.py": [22]}


def test_a_file_of_constants_runs_on_import(tmp_path):
    change = change_of(tmp_path, None, "A = [x for x in (1, 2)]\n")
    assert not_run_of(change, record(tmp_path, change, script="import sglang.m")) == {}


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("m.py", OF_TILELANG, OF_TILELANG.replace("return x + 1", "return x"), "the kernel kernel"),
        ("jit/add.cuh", "a", "b", "not Python"),
        ("m.py", OLD, None, "deleted"),
        ("README.md", "a", "b", None),
        ("test/test_m.py", "a = 1", "a = 2", None),
    ],
)
def test_what_cannot_be_recorded_is_named(tmp_path, name, old, new, expected):
    change = change_of(tmp_path, old, new, name)
    assert change.files == {}
    assert change.unchecked.get(name) == expected


@pytest.mark.parametrize("python", pythons())
@pytest.mark.parametrize(
    "script",
    [
        "import threading; t = threading.Thread(target=m.used, args=[1]); t.start(); t.join()",
        "os.wait() if os.fork() else (m.used(1), os.kill(os.getpid(), 9))",
        "subprocess.run([sys.executable, '-c', 'import sglang.m; sglang.m.used(1)'])",
    ],
)
def test_threads_and_workers_are_recorded_even_if_killed(tmp_path, python, script):
    change = change_of(tmp_path, OLD, OLD.replace("x * SCALE", "x"))
    script = f"import os, subprocess, sys; from sglang import m; {script}"
    assert not_run_of(change, record(tmp_path, change, python, script)) == {}


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="there, recording costs nothing")
@pytest.mark.parametrize("ending", ["m.unused(1)", "os.remove(os.environ['GRAPHGATE_WATCH'])"])
def test_tracing_ends_once_all_is_seen_or_it_is_called_off(tmp_path, ending):
    change = change_of(tmp_path, OLD, OLD.replace("y = x + 1", "y = x"))
    script = f"""
        import os, sys
        from sglang import m
        for _ in range(50_000): m.used(1)
        assert sys.gettrace()
        {ending}
        for _ in range(50_000): m.used(1)
        assert not sys.gettrace()
    """
    record(tmp_path, change, script=script)


def test_code_that_can_never_run_has_the_marks_of_what_holds_it():
    source = Source(
        b"def f(x):\n    return x\n    if x:\n        x = 1\n    else:\n        x = 2\n"
    )
    assert [source.marks(statement) for statement in source.statements[2:]] == [[-1]] * 4


def test_the_line_that_names_the_build_is_one_write_so_that_ranks_cannot_mix_it(tmp_path):
    packages(tmp_path, None, None)
    script = """
        import sys, types
        writes = []
        sys.stderr = types.SimpleNamespace(write=writes.append, flush=lambda: None)
        import sglang
        print(writes)
    """
    env = os.environ | {"PYTHONPATH": f"{HOOK}:{tmp_path / 'new'}"}
    said = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], env=env)
    line = f"graphgate: SGLang is {tmp_path}/new/sglang/__init__.py\n"
    assert said.decode().strip() == repr([line])
