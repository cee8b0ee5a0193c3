"""What is said of a change to a Triton kernel, and of one that only a GPU can test."""

import pytest

from change.made_changes import FILE, difference_of, run_of
from graphgate import verdict
from graphgate.change import compare
from graphgate.reports import sentences
from graphgate.store.records import Scope
from graphgate.store.variant_folder import VariantFolder

OLD = """\
@triton.autotune(configs=[triton.Config({"BLOCK": 64})], key=[])
@triton.jit
def scale(pointer, BLOCK: tl.constexpr):
    x = tl.load(pointer).to(tl.float32)
    tl.debug_barrier()
    if BLOCK > 64:
        x += 1
    tl.store(pointer, x * 2)


def launch(x, stream):
    torch.cuda.current_stream().wait_stream(stream)
    scale[(1,)](x)
    return x
"""
ALL_BUT_THE_BRANCH = {0, -1, -11, *range(1, 15)} - {7}


def change_of(tmp_path, before, after):
    assert before in OLD
    difference = difference_of(tmp_path, {FILE: OLD}, {FILE: OLD.replace(before, after)})
    return compare.changed_lines(difference)


def with_no_suite(tmp_path, before, after):
    """Return the result of an edit on a twin that runs all but one branch, and its words."""
    change = change_of(tmp_path, before, after)
    marks = {"base": ALL_BUT_THE_BRANCH}
    folder = run_of(tmp_path / "run", change, marks, only_the_change=True, scope=Scope())
    result = sentences.describe(verdict.judge(folder))
    return result, " ".join(sentences.about_the_change(result))


def test_a_kernels_line_that_ran_passes_and_says_what_was_not_checked(tmp_path):
    result, said = with_no_suite(tmp_path, "x * 2", "2 * x")
    assert result.verdict == "pass"
    assert "the kernel ran on a CPU, which shows no race or rounding" in result.reason
    assert "scale ran on a CPU, in float32. Races, rounding" in said


def test_a_kernels_line_that_did_not_run_has_no_verdict(tmp_path):
    result, said = with_no_suite(tmp_path, "x += 1", "x += 2")
    assert result.verdict == "error"
    assert f"{FILE}:7" in said


@pytest.mark.parametrize(
    ("before", "after", "unchecked"),
    [
        ("    tl.debug_barrier()\n", "", "races in scale"),
        ("    torch.cuda.current_stream().wait_stream(stream)\n", "", "races in launch"),
        (
            "    scale[(1,)](x)",
            "    with torch.cuda.stream(stream): scale[(1,)](x)",
            "races in launch",
        ),
        (".to(tl.float32)", "", "rounding in scale"),
        ("x * 2", "x.to(tl.bfloat16) * 2", "rounding in scale"),
        ("return x", "return x.bfloat16()", "rounding in launch"),
        ("x * 2", "x.to(tl.int32) * 2", "overflow in scale"),
        ('"BLOCK": 64', '"BLOCK": 32', "the configurations in scale"),
        (
            "current_stream().wait_stream(stream)",
            "current_stream().wait_stream(x)",
            "races in launch",
        ),
        (".to(tl.float32)", ".to(pointer.dtype.element_ty)", "rounding in scale"),
        ("x * 2", "tl.cast(x, tl.bfloat16) * 2", "rounding in scale"),
        ("x * 2", "tl.multiple_of(x, 8) * 2", "the compiler's hints in scale"),
        ("return x", "return load_jit('x', cuda_files=['y'])", "what load_jit compiles in launch"),
        ("return x", "from flashinfer.nrom import rmsnorm", "its use of flashinfer"),
    ],
)
def test_what_only_a_gpu_shows_is_not_checked_though_its_line_ran(
    tmp_path, before, after, unchecked
):
    result, said = with_no_suite(tmp_path, before, after)
    assert result.verdict == "error"
    assert f"Not checked: {FILE} ({unchecked})" in said


def test_a_wait_that_has_moved_is_not_checked(tmp_path):
    wait = "    torch.cuda.current_stream().wait_stream(stream)\n"
    work = "    scale[(1,)](x)\n"
    change = change_of(tmp_path, wait + work, work + wait)
    assert change.files[FILE].needs_a_gpu == ["races in launch"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "x = tl.load(pointer).to(tl.float32)",
            "raw = tl.load(pointer)\n    x = raw.to(tl.float32)",
        ),
        ("return x", "from sglang.srt.layers import deep_gemm"),
        ("    return x\n", "    stream.synchronize()\n    return x.float()\n"),
        (OLD[OLD.index("def launch") :], ""),
    ],
)
def test_an_edit_that_keeps_its_waits_and_casts_needs_no_gpu(tmp_path, before, after):
    assert change_of(tmp_path, before, after).files[FILE].needs_a_gpu == []


def test_a_gpu_is_trusted_with_a_kernel_whose_lines_it_cannot_record(tmp_path):
    change = change_of(tmp_path, "    tl.debug_barrier()\n", "")
    folder = run_of(tmp_path / "run", change, {"base": set()})
    variant = VariantFolder.all_in(folder)["base"]
    variant.state.device_bytes = [2**30]
    variant.save()
    result = sentences.describe(verdict.judge(folder))
    assert result.verdict == "pass"
    assert f"{FILE} (the kernel scale) could not be checked" in result.reason


def test_a_gpu_is_not_slowed_by_watching_a_kernel(tmp_path):
    change = change_of(tmp_path, "x * 2", "2 * x")
    assert change.as_tested(on_gpus=True).watched() == {}
    assert change.as_tested(on_gpus=False).watched() == {FILE: [8]}
