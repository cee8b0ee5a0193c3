"""What a change breaks in code that may never run."""

import pytest

from graphgate.change import leftovers
from graphgate.change.difference import Difference

PACKAGE = {
    "srt/__init__.py": "",
    "srt/helper.py": "import math\n\n\ndef root(x):\n    return math.sqrt(x)\n",
    "srt/user.py": "def rare():\n    from sglang.srt.helper import root\n\n    return root(2)\n",
    "srt/models/found_by_a_search.py": "EntryClass = 1\n",
    "srt/tuning.json": '{"block": 64}',
}
NO_IMPORT = "def root(x):\n    return math.sqrt(x)\n"


def between(tmp_path, edits, start=None):
    before = PACKAGE | (start or {})
    for side, files in (("old", before), ("new", before | edits)):
        for name, text in files.items():
            if text is not None:
                (tmp_path / side / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / side / name).write_text(text)
    return leftovers.left_by(Difference.between(tmp_path / "old", tmp_path / "new"))


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"srt/helper.py": NO_IMPORT}, ("srt/helper.py", 2, "math")),
        (
            {"srt/helper.py": f"TYPE_CHECKING = 0\nif TYPE_CHECKING:\n  import math\n{NO_IMPORT}"},
            ("srt/helper.py", 5, "math"),
        ),
        ({"srt/helper.py": None}, ("srt/user.py", 2, "sglang.srt.helper")),
        ({"srt/helper.py": "def renamed(): ...\n"}, ("srt/user.py", 2, "sglang.srt.helper.root")),
        ({"srt/tuning.json": '{\n"block": 64,}'}, ("srt/tuning.json", 2, None)),
    ],
)
def test_what_is_gone_and_still_used_is_named(tmp_path, edits, expected):
    (broken,) = between(tmp_path, edits).broken
    assert (broken.file, broken.line, broken.name) == expected


@pytest.mark.parametrize("line", ["from . import helper", "from .helper import root"])
def test_a_relative_import_counts(tmp_path, line):
    found = between(tmp_path, {"srt/helper.py": None}, start={"srt/user.py": line})
    assert [one.name for one in found.broken] == ["sglang.srt.helper"]


@pytest.mark.parametrize(
    "edits",
    [
        {"srt/helper.py": "from math import sqrt as root\n"},
        {"srt/helper.py": "from sglang.srt.other import *\n"},
        {"srt/helper.py": "def set_up():\n    global root\n    root = abs\n"},
        {"srt/helper.py": "from __future__ import annotations\ndef root(x: Later): ...\n"},
        {"srt/helper.py": "class root:\n    a = __file__\n    b = a, __module__\n"},
        {"srt/helper.py": None, "srt/helper/__init__.py": PACKAGE["srt/helper.py"]},
        {"srt/tuning.json": '{"block": 32}'},
        {"srt/helper.py": "def root(self):\n    self.stream: ForTypes = None\n    x: Too = 1\n"},
    ],
)
def test_a_sound_change_breaks_nothing(tmp_path, edits):
    assert between(tmp_path, edits).broken == []


def test_what_was_broken_before_is_not_the_change_s(tmp_path):
    start = {"srt/helper.py": NO_IMPORT}
    assert between(tmp_path, {"srt/helper.py": f"{NO_IMPORT}a = 1\n"}, start).broken == []


def test_a_deleted_module_is_unused_only_if_its_importers_have_let_it_go(tmp_path):
    gone = dict.fromkeys(["srt/helper.py", "srt/models/found_by_a_search.py"])
    found = between(tmp_path, gone | {"srt/user.py": "def rare(): ...\n"})
    assert found.broken == []
    assert found.unused == ["srt/helper.py"]


def test_an_import_that_may_fail_breaks_nothing_and_is_not_tested(tmp_path):
    guarded = "try:\n    from sglang.srt.helper import root\nexcept ImportError:\n    root = None\n"
    found = between(tmp_path, {"srt/helper.py": "other = 1\n"}, start={"srt/user.py": guarded})
    assert found.broken == []
    assert found.still_named == {"srt/helper.py": ["root"]}


def test_a_model_is_found_by_a_search_even_if_it_was_imported_too(tmp_path):
    start = {"srt/user.py": "import sglang.srt.models.found_by_a_search\n"}
    edits = {"srt/models/found_by_a_search.py": None, "srt/user.py": ""}
    assert between(tmp_path, edits, start).unused == []


NORM = "class Norm(Op):\n    def forward_native(self): ...\n"
ON_CUDA = "    def forward_cuda(self): ...\n"
BASE = {"srt/op.py": f"class Op:\n{ON_CUDA}", "srt/norm.py": f"Op = object\n{NORM}{ON_CUDA}"}


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"srt/norm.py": f"Op = object\n{NORM}"}, {"srt/norm.py": ["Norm.forward_cuda"]}),
        ({"srt/norm.py": f"Op = object\n{NORM}", "srt/op.py": "class Op: ...\n"}, {}),
        ({"srt/norm.py": "", "srt/moved.py": BASE["srt/norm.py"]}, {}),
    ],
    ids=["an override", "with all that names it", "moved"],
)
def test_a_deleted_function_is_not_tested_while_its_name_is_in_use(tmp_path, edits, expected):
    assert between(tmp_path, edits, BASE).still_named == expected
