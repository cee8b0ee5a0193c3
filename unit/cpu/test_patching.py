"""Each kind of patch, on a made-up SGLang, and what happens when that SGLang changes."""

import importlib
import traceback

import pytest

import graphgate_cpu
from graphgate.engine import logs
from graphgate.errors import Misfit
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.patching import applying
from graphgate_cpu.patching.patches import Add, Provide, Replace, Rewrite, Shortcut, Uses, Wrap
from graphgate_cpu.patching.sites import MisfitError

KERNEL = "def scale(x, by, fast=False):\n    return 'on a GPU'\n"
LAYER = "class Layer:\n    def forward(self):\n        return self.size\n"
SCALE = "sglang.ops:scale"
WHY = "it is a GPU kernel"


def scale(x, by):
    return x * by


def module(name):
    return importlib.import_module(f"sglang.{name}")


def apply(*patches, version="1.0.1"):
    applying.apply_or_exit(patches, version)


@pytest.fixture
def log_of_refusal(capsys):
    """Give a function that applies a patch which must stop the server, and returns its log."""

    def refused(patch, version="1.0.1"):
        with pytest.raises(SystemExit) as stopped:
            apply(patch, version=version)
        assert stopped.value.code == 3
        log = capsys.readouterr().err.splitlines()
        assert not logs.is_crash(logs.first_cause(log))
        return log

    return refused


def test_a_stand_in_reaches_modules_that_imported_the_name_before_and_after(write_sglang):
    write_sglang("ops", KERNEL)
    write_sglang("early", "from sglang.ops import scale as multiply")
    write_sglang("late", "from sglang.ops import scale")
    early = module("early")
    apply(Replace(SCALE, WHY, scale))
    assert early.multiply(2, 3) == 6
    assert module("late").scale(2, 3) == 6


def test_a_constant_is_replaced_in_its_own_module_alone(write_sglang):
    write_sglang("ops", "is_xpu = False")
    write_sglang("other", "is_xpu = False")
    other = module("other")
    apply(Replace("sglang.ops:is_xpu", WHY, True))
    assert module("ops").is_xpu
    assert not other.is_xpu


def test_a_target_that_has_moved_still_fits_while_its_old_name_is_an_alias(write_sglang):
    write_sglang("new_ops", KERNEL.replace("scale", "multiply"))
    write_sglang("ops", "from sglang.new_ops import multiply as scale")
    apply(Replace(SCALE, WHY, scale))
    assert module("new_ops").multiply(2, 3) == 6


def test_a_method_that_was_renamed_still_fits_while_its_old_name_is_an_alias(write_sglang):
    write_sglang("ops", "class Layer:\n    def multiply(self, by): pass\n    scale = multiply")
    apply(Replace("sglang.ops:Layer.scale", WHY, lambda layer, by: by))
    assert module("ops").Layer().multiply(3) == 3


def test_an_older_release_is_patched_at_the_former_target(write_sglang):
    write_sglang("old_ops", KERNEL)
    apply(Replace(SCALE, WHY, scale, formerly="sglang.old_ops:scale"))
    assert module("old_ops").scale(2, 3) == 6


@pytest.mark.parametrize(
    ("target", "name", "file"),
    [
        ("sglang.ops:gone", "gone", "ops.py"),
        ("sglang.ops:Layer.gone", "Layer.gone", "ops.py"),
        ("sglang.ops:Gone.forward", "Gone.forward", "ops.py"),
        ("sglang.gone.ops:scale", "scale", "gone/ops.py"),
    ],
)
def test_a_target_that_has_moved_is_named_with_its_file(
    write_sglang, log_of_refusal, target, name, file
):
    write_sglang("ops", "class Layer: pass")
    log = log_of_refusal(Uses(target, WHY, formerly="sglang.older:name"))
    assert logs.first_misfit(log) == Misfit(name, file, "moved")
    assert f"no longer has `{name}`" in logs.first_cause(log)
    assert WHY in logs.first_cause(log)


def test_a_module_that_cannot_be_imported_is_not_said_to_have_moved(write_sglang, log_of_refusal):
    write_sglang("ops", "import a_gpu_library\n" + KERNEL)
    log = log_of_refusal(Replace(SCALE, WHY, scale))
    assert logs.first_misfit(log) is None
    assert "No module named 'a_gpu_library'" in logs.first_cause(log)


@pytest.mark.parametrize(
    ("parameters", "stand_in", "detail"),
    [
        ("by, x", scale, "argument 1 is now `by`, and was `x`"),
        ("x", scale, "it no longer takes `by` as argument 2"),
        ("x, by, bias", scale, "it now requires `bias`"),
        ("x, factor=1", lambda x, *, by: x, "it no longer takes `by`"),
        ("x, factor=1", lambda x, *, by=1, **others: x, "it no longer takes `by`"),
    ],
)
def test_a_target_with_other_parameters_stops_the_server(
    write_sglang, log_of_refusal, parameters, stand_in, detail
):
    write_sglang("ops", f"def scale({parameters}): pass")
    log = log_of_refusal(Replace(SCALE, WHY, stand_in))
    assert logs.first_misfit(log) == Misfit("scale", "ops.py", "changed", detail)


def test_a_wrappers_parameters_are_checked_too(write_sglang, log_of_refusal):
    write_sglang("ops", "def scale(by, x): pass")
    log = log_of_refusal(Wrap(SCALE, WHY, lambda kernel: lambda x, *args: kernel(x, *args)))
    assert logs.first_misfit(log).how == "changed"


def test_a_call_that_only_the_kernel_would_take_is_a_misfit_and_no_crash(write_sglang, capsys):
    write_sglang("ops", KERNEL)
    apply(Replace(SCALE, WHY, scale))
    with pytest.raises(MisfitError) as raised:
        module("ops").scale(2, 3, fast=True)
    assert "'fast'" in logs.first_misfit(capsys.readouterr().err.splitlines()).detail
    assert not logs.is_crash(traceback.format_exception_only(raised.value)[-1])


def test_a_call_that_the_kernel_would_refuse_too_is_still_a_crash(write_sglang):
    write_sglang("ops", KERNEL)
    apply(Replace(SCALE, WHY, scale))
    with pytest.raises(TypeError):
        module("ops").scale(2, 3, misspelt=True)


def scale_whole_numbers(x, by):
    refuse_if(isinstance(x, float), "fractions")
    return x * by


def test_what_a_stand_in_refuses_is_no_crash(write_sglang):
    write_sglang("ops", KERNEL)
    apply(Replace(SCALE, WHY, scale_whole_numbers))
    with pytest.raises(Exception, match="no stand-in for fractions") as raised:
        module("ops").scale(0.5, 3)
    assert not logs.is_crash(traceback.format_exception_only(raised.value)[-1])


def test_a_shortcut_leaves_to_the_kernel_what_it_does_not_do(write_sglang):
    write_sglang("ops", KERNEL)
    apply(Shortcut(SCALE, WHY, scale_whole_numbers))
    assert module("ops").scale(2, 3) == 6
    assert module("ops").scale(0.5, 3) == "on a GPU"
    assert module("ops").scale(2, 3, fast=True) == "on a GPU"


def test_a_wrapping_that_gives_the_target_back_stops_the_server(write_sglang, log_of_refusal):
    write_sglang("ops", KERNEL)
    log = log_of_refusal(Wrap(SCALE, WHY, lambda kernel: kernel))
    assert "gives back what it was given" in logs.first_cause(log)


RUNNER = """
    from __future__ import annotations
    import functools

    def passing_on(function):
        return functools.wraps(function)(lambda *args: function(*args))

    class Base:
        def capture(self):
            return "captured"

    class Runner(Base):
        device = "cpu"
        size = 0

        @passing_on
        def capture(self) -> NotImported:
            def inner(rows: NotImported): ...
            if self.device=='cpu':
                return "eager"
            return super().capture() * self.size

        def is_on_cpu(self):
            return self.device == "cpu"
"""
CAPTURE = "sglang.runner:Runner.capture"
AS_ON_A_GPU = Rewrite(CAPTURE, WHY, 'self.device == "cpu"', False)


def test_rewrites_add_up_and_hold_within_their_function_alone(write_sglang):
    write_sglang("runner", RUNNER)
    apply(AS_ON_A_GPU, Rewrite(CAPTURE, WHY, "self.size", 2))
    runner = module("runner").Runner()
    assert runner.capture() == "capturedcaptured"
    assert runner.is_on_cpu()


def test_a_rewritten_function_keeps_its_file_and_lines(write_sglang):
    write_sglang("runner", RUNNER)
    function = module("runner").Runner.capture.__wrapped__
    before = function.__code__
    apply(AS_ON_A_GPU)
    after = function.__code__
    assert after is not before
    assert after.co_filename == before.co_filename
    assert {line for *_, line in after.co_lines()} == {line for *_, line in before.co_lines()}


def test_a_class_method_is_rewritten(write_sglang):
    write_sglang("tail", "class Tail:\n  @classmethod\n  def create(cls): return ON_CUDA and cls")
    apply(Rewrite("sglang.tail:Tail.create", WHY, "ON_CUDA", True))
    assert module("tail").Tail.create() is module("tail").Tail


def test_a_respelt_expression_stops_the_server(write_sglang, log_of_refusal):
    write_sglang("runner", RUNNER.replace("self.device=='cpu'", "self.is_on_cpu()"))
    misfit = logs.first_misfit(log_of_refusal(AS_ON_A_GPU))
    assert misfit.name == "Runner.capture"
    assert misfit.detail == 'it no longer has `self.device == "cpu"`'


def test_an_older_release_is_rewritten_in_its_own_spelling(write_sglang):
    write_sglang("runner", RUNNER)
    apply(Rewrite(CAPTURE, WHY, "self.on_cpu", False, formerly_spelt='self.device == "cpu"'))
    assert module("runner").Runner().capture() == ""


def test_a_library_is_provided_before_sglang_imports_it(write_sglang):
    write_sglang("ops", "from a_gpu_library.ops import fast\n" + LAYER)
    apply(Add("sglang.ops:Layer.size", WHY, 2), Provide("a_gpu_library.ops:fast", WHY, scale))
    assert module("ops").fast is scale
    assert module("ops").Layer.size == 2


def test_a_name_that_is_supplied_and_no_longer_read_stops_the_server(write_sglang, log_of_refusal):
    write_sglang("ops", LAYER.replace("self.size", "self.width  # once size"))
    log = log_of_refusal(Add("sglang.ops:Layer.size", WHY, 2))
    assert logs.first_misfit(log) == Misfit("Layer.size", "ops.py", "moved", "")


def test_a_patch_that_is_only_for_speed_does_not_stop_the_server(write_sglang, capsys):
    apply(Replace(SCALE, WHY, scale, only_for_speed=True))
    log = capsys.readouterr().err.splitlines()
    assert "costs only time" in log[0]
    assert logs.first_misfit(log) is None


@pytest.mark.parametrize(
    ("version", "since_is_needed", "until_is_needed"),
    [
        ("0.5.22", False, True),
        ("0.5.23", False, True),
        ("0.5.23+checkout", False, False),
        ("0.5.24.dev7+gabcdef", False, False),
        ("1.0.1", True, False),
        ("1.0.1+checkout", True, False),
        ("0.0.0.dev0", True, False),
        ("no version", True, False),
    ],
)
def test_a_patch_must_fit_only_the_releases_that_need_it(
    write_sglang, version, since_is_needed, until_is_needed
):
    since = Uses(SCALE, WHY, since="1.0.1")
    until = Uses(SCALE, WHY, until="0.5.23")
    assert bool(applying.apply([since], version)) == since_is_needed
    assert bool(applying.apply([until], version)) == until_is_needed


def test_a_checkout_that_is_ahead_of_its_release_gets_the_patches_that_fit(write_sglang):
    write_sglang("ops", KERNEL)
    apply(Replace(SCALE, WHY, scale, since="1.0.1"), version="0.5.23+checkout")
    assert module("ops").scale(2, 3) == 6


def test_a_part_of_the_platform_that_has_moved_is_a_misfit(write_sglang, capsys):
    with pytest.raises(SystemExit):
        importlib.import_module("graphgate_cpu.torch_platform")
    misfit = logs.first_misfit(capsys.readouterr().err.splitlines())
    assert misfit == Misfit("CpuDeviceMixin", "srt/platforms/cpu.py", "moved")


def test_features_that_cannot_even_be_imported_stop_the_server(write_sglang, monkeypatch, capsys):
    monkeypatch.setenv("SGLANG_PLATFORM", "graphgate_cpu")
    monkeypatch.setenv("GRAPHGATE_CPU_FEATURES", "no_such_feature")
    with pytest.raises(SystemExit) as stopped:
        graphgate_cpu.install_hooks()
    assert stopped.value.code == 3
    assert "can't be loaded" in logs.first_cause(capsys.readouterr().err.splitlines())
