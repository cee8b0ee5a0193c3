"""A shortcut stands for a kernel only while its source is one that it is known to match."""

import importlib.util
import json

import pytest

torch = pytest.importorskip("torch", reason="needs the extra `cpu`")
pytest.importorskip("triton", reason="needs the extra `cpu`")

from graphgate_cpu.interpreter import digests, lines, shortcut_table  # noqa: E402

SOURCE = '''\
import triton
import triton.language as tl

STEP = tl.constexpr(1)
UNUSED = 0

@triton.jit
def stepped(value):
    return value + STEP

@triton.jit
def helper(value):
    return stepped(value)

@triton.jit
def counting_kernel(target):
    """Count a launch."""
    tl.store(target, helper(tl.load(target)))
'''
BY_THE_SHORTCUT = 100


@pytest.fixture
def kernel_of(tmp_path, monkeypatch):
    """Give a function that loads the kernel from a source. SOURCE itself has a shortcut."""

    def load(source):
        file = tmp_path / str(len(list(tmp_path.iterdir()))) / "kernels.py"
        file.parent.mkdir()
        file.write_text(source)
        spec = importlib.util.spec_from_file_location("kernels", file)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.counting_kernel

    def count(launch):
        launch.target.add_(BY_THE_SHORTCUT)
        return True

    known = {digests.of(load(SOURCE).fn): count}
    monkeypatch.setitem(shortcut_table.table(), "counting_kernel", known)
    lines.wanted_marks.cache_clear()
    yield load
    lines.wanted_marks.cache_clear()


def shortcuts_taken(launch, kernel, launches=1):
    target = torch.zeros(1)
    for _ in range(launches):
        launch(kernel, (1,), target)
    return int(target.item()) // BY_THE_SHORTCUT


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Count a launch.", "Count it."),
        ("value + STEP", "(value  # the count\n        + STEP)"),
        ("UNUSED = 0", "UNUSED = 1\n\n"),
    ],
)
def test_an_edit_that_the_kernel_does_not_reach_keeps_its_shortcut(launch, kernel_of, old, new):
    assert shortcuts_taken(launch, kernel_of(SOURCE.replace(old, new))) == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tl.load(target)", "tl.load(target + 0)"),
        ("value + STEP", "STEP + value"),
        ("constexpr(1)", "constexpr(2)"),
        ("jit\ndef counting", "jit(debug=True)\ndef counting"),
    ],
)
def test_an_edited_kernel_runs_for_real(launch, kernel_of, old, new):
    assert shortcuts_taken(launch, kernel_of(SOURCE.replace(old, new))) == 0


@pytest.mark.parametrize(("marks", "taken"), [([5], 20), ([9], 0), ([-15], 0), (None, 11)])
def test_a_kernel_runs_for_real_while_its_lines_are_recorded(
    launch, kernel_of, tmp_path, monkeypatch, marks, taken
):
    orders = tmp_path / "orders.json"
    orders.write_text(json.dumps({"marks": {"kernels.py": marks}}))
    monkeypatch.setenv("GRAPHGATE_WATCH", str(orders))
    assert shortcuts_taken(launch, kernel_of(SOURCE), launches=20) == taken
