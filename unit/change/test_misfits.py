"""The calls and attributes that a change leaves certain to raise."""

import pytest

from graphgate.change import leftovers
from graphgate.change.difference import Difference
from graphgate.reports import phrases
from graphgate.store.result import finding

LIBRARY = """
import dataclasses, enum, triton
from torch import nn
def scale(x, by=1): ...
@dataclasses.dataclass
class Batch:
    size: int
    mode: int = 0
class Mode(enum.Enum):
    DECODE = 1
class Envs:
    FAST = 1
envs = Envs()
class Base(nn.Module):
    def __init__(self, width):
        self.width = width
    def step(self, x): ...
@triton.heuristics({"EVEN": bool})
@triton.jit
def kernel(x, stride, EVEN): ...
"""
USER = """import sglang.srt.library as library
from sglang.srt import Base, Batch, Mode, envs, kernel, scale as scaled
class Layer(Base):
    def __init__(self):
        super().__init__(width=1)
    def run(self):
        scaled(1, by=2)
        self.step(self.width)
        kernel[1](1, stride=2, num_warps=4)
        Batch(1, mode=Mode.DECODE)
        return envs.FAST
"""
PACKAGE = {"__init__.py": "from .library import *\n", "library.py": LIBRARY, "user.py": USER}


def broken(tmp_path, edits, start=None):
    before = PACKAGE | (start or {})
    for side, files in (("old", before), ("new", before | edits)):
        (tmp_path / side / "srt").mkdir(parents=True)
        for name, text in files.items():
            (tmp_path / side / "srt" / name).write_text(text)
    difference = Difference.between(tmp_path / "old", tmp_path / "new")
    breakages = leftovers.left_by(difference).broken
    return [(breakage.line, breakage.call or breakage.attribute) for breakage in breakages]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("x, by=1", "x", (7, "scaled")),
        ("x, by=1", "x, y, by=1", (7, "scaled")),
        ("(self, width)", "(self, width, depth)", (5, "super().__init__")),
        ("step(self, x)", "step(self)", (8, "self.step")),
        ("x, stride, EVEN", "x, EVEN", (9, "kernel")),
        ("x, stride, EVEN", "x, y, stride, EVEN", (9, "kernel")),
        ("    mode: int = 0\n", "", (10, "Batch")),
        ("    mode: int = 0\n", "    rank: int\n    mode: int = 0\n", (10, "Batch")),
        ("self.width = width", "self.breadth = width", (8, "self.width")),
        ("def step", "def advance", (8, "self.step")),
        ("DECODE", "IDLE", (10, "Mode.DECODE")),
        ("FAST", "SLOW", (11, "envs.FAST")),
    ],
)
def test_a_user_that_the_change_left_behind_is_named(tmp_path, old, new, expected):
    assert broken(tmp_path, {"library.py": LIBRARY.replace(old, new)}) == [expected]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("library.scale()", "library.scale"),
        ("Layer(1)", "Layer"),
        ("self.step(1, 2)", "self.step"),
        ("kernel[1](1, 2, ODD=1)", "kernel"),
        ("self.widht", "self.widht"),
        ("library.absent", "library.absent"),
    ],
)
def test_a_line_that_the_change_wrote_is_named(tmp_path, line, code):
    assert broken(tmp_path, {"user.py": f"{USER}    def more(self): {line}\n"}) == [(12, code)]


@pytest.mark.parametrize(
    "code",
    [
        "def f(a): scaled(*a, by=1)",
        "def f(scaled): scaled()",
        "def f():\n global scaled\n scaled = int\n scaled()",
        "def f():\n try: scaled()\n except TypeError: pass",
        "library.scale = int\ndef f(): library.scale()",
        "@scaled\ndef g(x): ...\ndef f(): g()",
        "def f(): kernel[1](1, 2, waves_per_eu=2)",
        "class A(Base):\n def f(self): self.step()\nclass B(A):\n def step(self): ...",
        "class A(Base):\n def f(self):\n  self.step = int\n  self.step()",
        "class A(Base):\n def f(self): return self.training",
        "class A(dict):\n def f(self): return self.items",
        "class A:\n def f(self): return self.items\nclass B(A, dict): ...",
        "class A:\n def f(self): return self.a\n def __getattr__(self, name): ...",
        "class A:\n def f(self): return hasattr(self, 'a') and self.a",
        "class A:\n def f(self): return self.a\ndef g(x): x.b, x.a = 1, 2",
        'class A:\n def f(self): return self.k_scale\ndef g(x): setattr(x, f"{x}_scale", 1)',
        "def f(): return Mode.DECODE.value",
    ],
)
def test_what_is_not_certain_to_raise_is_no_finding(tmp_path, code):
    assert broken(tmp_path, {"user.py": f"{USER}{code}\n"}) == []


def test_what_raised_before_the_change_too_is_left_out(tmp_path):
    start = {"user.py": f"{USER}    def old(self): scaled(self.absent, 2, 3)\n"}
    assert broken(tmp_path, {"user.py": start["user.py"].replace("old", "new")}, start) == []


def test_a_call_of_a_name_that_now_comes_from_elsewhere_is_named(tmp_path):
    user = USER.replace(", scale as scaled", "; from .other import scaled")
    edits = {"user.py": user, "other.py": "def scaled(x): ...\n"}
    assert broken(tmp_path, edits) == [(7, "scaled")]


@pytest.mark.parametrize(
    ("facts", "why"),
    [
        ({"call": "scale", "error": "too many"}, "its call does not fit `scale`: too many"),
        ({"attribute": "self.width"}, "it reads `self.width`, which nothing in SGLang defines"),
    ],
)
def test_the_sentence_gives_the_line_and_why_it_raises(facts, why):
    breakage = leftovers.Breakage(file="srt/user.py", line=7, **facts)
    told = phrases.part(finding("fail", "change_breaks", **breakage.model_dump()), "what")
    assert told == f"srt/user.py:7 will raise when it runs, as {why}"
