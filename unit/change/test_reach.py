"""The records of what each variant runs: how they are made, kept, and read for other code."""

import runpy
import sys

import pytest

from graphgate.change.reach.folder import ReachFolder
from graphgate.change.reach.forecast import forecasts
from graphgate.change.reach.index import ReachIndex
from graphgate.change.reach.record import Candidate
from graphgate.change.reach.recording import Recorder
from graphgate.change.source import ANY_CALL, Source

FILE = "srt/batch.py"
BATCH = """\
class Batch:
    def step(self, mode):
        size = 1
        if mode == "graph":
            size = self.pad(size)
        elif mode == "never":
            size = 0
        if mode == "quick":
            return size
        return size + 1

    def pad(self, size):
        return size * 2

    def on_an_npu(self):
        return 0
"""
MODES = ("eager", "graph", "quick")
EAGER, GRAPH, QUICK = (Candidate("twin", mode) for mode in MODES)


def marks_of(file, mode):
    """Run the file and one step of a batch, and note the marks as a server's recorder does."""
    marks = set()

    def trace(frame, event, _):
        if frame.f_code.co_filename != str(file):
            return None
        if event == "line":
            marks.add(frame.f_lineno)
        if event == "call" and "." in frame.f_code.co_qualname:
            marks.update([ANY_CALL, -frame.f_code.co_firstlineno])
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        runpy.run_path(str(file))["Batch"]().step(mode)
    finally:
        sys.settrace(earlier)
    return {FILE: marks}


@pytest.fixture
def records(tmp_path):
    """Each mode's record, of a package that also has an unused file and an unused folder."""
    package = tmp_path / "sglang"
    for name in (FILE, "srt/other_batch.py", "diffusion/batch.py"):
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(BATCH)
    recorder = Recorder(package, "1.0.1")
    by_variant = {}
    for mode in MODES:
        by_variant[Candidate("twin", mode)] = recorder.record(marks_of(package / FILE, mode))
    return by_variant


@pytest.fixture
def folder(tmp_path, records):
    folder = ReachFolder(tmp_path / "reach")
    folder.write(EAGER, records[EAGER], like=None)
    folder.write(GRAPH, records[GRAPH], like=EAGER)
    folder.write(QUICK, records[QUICK], like=GRAPH)
    return folder


def forecast_for(folder, words, text=BATCH, file=FILE, new_lines=()):
    """Return the forecast for the first statement that has these words."""
    source = Source(text.encode())
    line = text[: text.index(words)].count("\n") + 1
    return forecasts(ReachIndex(folder.read_all()), file, source, new_lines)[source.by_line[line]]


def test_the_files_give_back_what_was_recorded(folder, records):
    assert folder.read_all() == records


def test_a_file_names_what_ran_and_what_did_not(folder):
    assert folder.file(EAGER).read_text().splitlines()[1:] == [
        "sglang 1.0.1",
        "",
        "diffusion/ unused",
        "srt/batch.py",
        "  <module>",
        "  Batch.step skips 3@e173e 5@0841f 7@88e27",
        "  - 170c6 92853",
        "srt/other_batch.py unused",
    ]


def test_a_file_has_only_what_differs_from_the_one_that_it_is_like(folder):
    assert folder.file(QUICK).read_text().splitlines()[1:] == [
        "sglang 1.0.1",
        "like twin/graph",
        "",
        "srt/batch.py",
        "  Batch.pad not called",
        "  Batch.step skips 3@e173e 5@0841f 8@d81f6",
    ]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("class Batch", {EAGER, GRAPH, QUICK}),
        ("size = 1", {EAGER, GRAPH, QUICK}),
        ("self.pad(size)", {GRAPH}),
        ('mode == "never"', {EAGER, QUICK}),
        ("size = 0", set()),
        ('mode == "quick"', {EAGER, GRAPH, QUICK}),
        ("return size\n", {QUICK}),
        ("return size + 1", {EAGER, GRAPH}),
        ("def pad", {GRAPH}),
        ("return 0", set()),
    ],
)
def test_each_statement_has_the_variants_that_ran_it(folder, words, expected):
    assert forecast_for(folder, words).likely == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("size = self.pad(size)", "size = EDITED"),
        ("size = self.pad(size)", "size = self.pad(size)\n            size += EDITED"),
        ("size = self.pad(size)", "size += EDITED\n            size = self.pad(size)"),
        ("pad(self, size):\n", "pad(self, size, more=0):\n        size += EDITED\n"),
    ],
    ids=["edited", "added after", "added before", "under another signature"],
)
def test_new_code_has_the_variants_of_its_place(folder, old, new):
    text = "import math\n\n\n" + BATCH.replace(old, new)
    assert forecast_for(folder, "EDITED", text).likely == {GRAPH}


def test_a_condition_has_the_variants_of_each_way_that_it_goes(folder):
    assert forecast_for(folder, 'mode == "quick"').branches == {
        frozenset([QUICK]),
        frozenset([EAGER, GRAPH]),
    }


def test_a_block_under_another_condition_is_looked_for_in_each_part_of_its_function(folder):
    text = BATCH.replace('mode == "graph"', "mode.has_graph")
    assert frozenset([GRAPH]) in forecast_for(folder, "self.pad(size)", text).nearby


@pytest.mark.parametrize(
    ("file", "text"),
    [("srt/moved.py", BATCH), (FILE, BATCH.replace("class Batch", "class BatchMixin"))],
    ids=["to another file", "to another class"],
)
def test_a_function_that_has_moved_keeps_its_variants(folder, file, text):
    assert forecast_for(folder, "self.pad(size)", text, file).likely == {GRAPH}


@pytest.mark.parametrize("file", ["srt/other_batch.py", "diffusion/batch.py"])
def test_a_namesake_in_an_unused_file_has_not_moved_there(folder, file):
    assert forecast_for(folder, "self.pad(size)", file=file).likely == set()


def test_a_function_that_is_never_called_is_not_looked_for(folder):
    assert forecast_for(folder, "return 0").nearby == set()


def test_a_function_that_the_recorded_release_lacks_is_looked_for_in_its_file(folder):
    text = BATCH.replace("on_an_npu", "of_another_release")
    assert frozenset([GRAPH]) in forecast_for(folder, "return 0", text).nearby


def test_a_function_that_the_change_wrote_is_left_to_its_callers(folder):
    text = BATCH.replace("on_an_npu", "brand_new")
    assert forecast_for(folder, "return 0", text, new_lines={15, 16}).nearby == set()
