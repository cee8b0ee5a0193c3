"""Runs the cases of the compiled operators: on their stand-ins, or on a real GPU.

    python unit/cpu/gpu/harness.py [--real] [WORD...]

A case is a function in cases/ whose name starts with `case_`. It calls an operator as SGLang does,
and compares the result with an independent reference. With words, only the cases whose names have
one of them run. This changes torch for good, so it needs a process of its own.
"""

import importlib
import json
import os
import sys
import traceback
from pathlib import Path

ROOT = Path(__file__).parents[3]
CASES = Path(__file__).with_name("cases")
REPORT = "report: "


def show_a_gpu():
    """Set this process up as a CPU server that is shown a GPU."""
    from graphgate.twins.devices import CUDA
    from graphgate_cpu import combining, features, install_hooks
    from graphgate_cpu.features import gpu

    chosen = combining.with_required([gpu.FEATURE], CUDA)
    for name, value in combining.declared_env(chosen).items():
        if isinstance(value, str):
            os.environ[name] = value
    os.environ.update(features.as_variable(chosen))
    gpu.FEATURE.prepare()
    install_hooks()
    importlib.import_module("graphgate_cpu.gpu.table").give_up = fail_the_case


def fail_the_case(name, detail):
    """Raise where a server would end, so that the other cases still run."""
    raise NotImplementedError(f"{name}: {detail}")


def run_cases(words):
    """Return each case's traceback, or None if it held. One for another release is left out."""
    import pytest
    import sglang
    import torch

    outcomes = {}
    for file in sorted(CASES.glob("*.py")):
        module = importlib.import_module(f"cpu.gpu.cases.{file.stem}")
        for function_name, case in vars(module).items():
            name = f"{file.stem}.{function_name}"
            is_chosen = not words or any(word in name for word in words)
            if not (function_name.startswith("case_") and is_chosen):
                continue
            if getattr(case, "release", sglang.__version__) != sglang.__version__:
                continue
            torch.manual_seed(0)
            try:
                case()
                outcomes[name] = None
            except (Exception, pytest.fail.Exception):  # the second, if nothing was raised
                outcomes[name] = traceback.format_exc()
    return outcomes


def never_called():
    """Return the names of the stand-ins that no case has called."""
    import unused_stand_ins
    from graphgate_cpu.gpu import table

    return unused_stand_ins.unused(table.CALLED)


def main():
    sys.path[:1] = [str(ROOT / "unit"), str(ROOT / "ci")]
    os.environ["OMP_NUM_THREADS"] = "1"  # a pool of threads would hang the ranks that are forked
    words = sys.argv[1:]
    is_real = "--real" in words
    if is_real:
        words.remove("--real")
    else:
        show_a_gpu()
    outcomes = run_cases(words)
    for name, error in outcomes.items():
        print(name, error or "holds")
    uncalled = []
    if not (is_real or words):
        uncalled = never_called()
    print(REPORT + json.dumps({"cases": list(outcomes), "uncalled": uncalled}), flush=True)
    os._exit(any(outcomes.values()))  # Triton prints pages as Python ends


if __name__ == "__main__":
    main()
