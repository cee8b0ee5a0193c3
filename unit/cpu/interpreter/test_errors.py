"""A broken kernel is a crash of SGLang's. One that only a GPU can run gives no verdict."""

import pytest

from graphgate.engine import logs
from graphgate_cpu import NO_VERDICT

torch = pytest.importorskip("torch", reason="needs the extra `cpu`")
triton = pytest.importorskip("triton", reason="needs the extra `cpu`")
tl = pytest.importorskip("triton.language")
programs = pytest.importorskip("graphgate_cpu.interpreter.programs")


@triton.jit
def undefined_name(target):
    if tl.program_id(0) > 100:
        tl.store(target, nowhere)  # noqa: F821


@triton.jit
def shapes_differ(target):
    tl.store(target + tl.arange(0, 4), tl.arange(0, 8))


@triton.jit
def type_changes_in_a_loop(target):
    total = 0
    for _ in range(4):
        total += tl.load(target)
    tl.store(target, total)


@triton.jit
def shifted_copy(source, target, read_at, write_at):
    lanes = tl.arange(0, 4)
    tl.store(target + write_at + lanes, tl.load(source + read_at + lanes))


@triton.jit
def reads_the_clock(target, is_wanted):
    if is_wanted > 0:
        clock = tl.inline_asm_elementwise("mov.u32 $0, %clock;", "=r", [], tl.int32, False, 1)
        tl.store(target, clock)
    else:
        tl.store(target, 7)


@triton.jit
def never_ends(target):
    while tl.load(target) >= 0:
        tl.store(target, 1)


@triton.jit
def needs_sixteen_bits(target):
    tl.store(target, tl.load(target).to(tl.int16, bitcast=True))


def log_of_its_end(capsys, launch, *arguments):
    """Return the exit code with which a launch ends the server, and the lines that it logs."""
    with pytest.raises(SystemExit) as ending:
        launch(*arguments)
    return ending.value.code, capsys.readouterr().err.splitlines()


@pytest.mark.parametrize("kernel", [undefined_name, shapes_differ, type_changes_in_a_loop])
def test_what_triton_cannot_compile_is_a_crash(launch, kernel):
    with pytest.raises(RuntimeError, match=f"can't compile {kernel.__name__}") as raised:
        launch(kernel, (1,), torch.zeros(8))
    assert logs.is_crash(f"RuntimeError: {raised.value}")


@pytest.mark.parametrize(
    ("read_at", "write_at"), [(0, 1), (0, -1), (10**6, 0), (-(10**6), 0), (2**50, 0)]
)
def test_an_access_outside_an_argument_is_a_crash(capsys, launch, read_at, write_at):
    arguments = (shifted_copy, (1,), torch.ones(4), torch.ones(4), read_at, write_at)
    _, log = log_of_its_end(capsys, launch, *arguments)
    cause = logs.first_cause(log)
    assert "shifted_copy made an illegal memory access" in cause
    assert logs.is_crash(cause)


def test_a_read_just_past_an_argument_gives_junk(launch):
    target = torch.zeros(4)
    launch(shifted_copy, (1,), torch.full((4,), 5.0), target, 2, 0)
    assert target.tolist() == pytest.approx([5, 5, 0.747, 0.747], abs=1e-3)


@pytest.mark.parametrize(
    ("kernel", "arguments", "reason"),
    [
        (reads_the_clock, [2], "inline PTX, `mov.u32 $0, %clock;`"),
        (never_ends, [], "may never end"),
        (needs_sixteen_bits, [], "needs bfloat16"),
    ],
)
def test_what_cannot_be_run_is_named(capsys, launch, monkeypatch, kernel, arguments, reason):
    if kernel is never_ends:
        monkeypatch.setattr(programs, "SECONDS", 0.02)
    code, log = log_of_its_end(capsys, launch, kernel, (1,), torch.zeros(1), *arguments)
    assert code == NO_VERDICT
    assert kernel.__name__ in log[-1]
    assert reason in log[-1]
    assert not logs.is_crash(logs.first_cause(log))


def test_ptx_that_no_program_reaches_does_no_harm(launch):
    target = torch.zeros(1)
    launch(reads_the_clock, (1,), target, 0)
    assert target.item() == 7
