"""Kernels with block pointers, such as FLA's in SGLang 0.5.23, under a Triton that has none.

A build that asks for the newer Triton does not get them, as its kernel would fail on a GPU too.
"""

import importlib.util
from pathlib import Path
from typing import Any

from graphgate.engine import requirements
from graphgate.twins.devices import CUDA
from graphgate_cpu import interpreter
from graphgate_cpu.feature import Feature, always

_LAST_TORCH_WITH_THEM = "2.14.1"


def _is_for_older_triton() -> bool:
    spec: Any = importlib.util.find_spec("sglang")
    for requirement in requirements.of_package(Path(spec.origin).parent):
        if requirements.name_of(requirement) == "torch":
            return bool(requirement.specifier.contains(_LAST_TORCH_WITH_THEM))
    return False


def _prepare() -> None:
    import triton

    if triton.__version__.startswith(interpreter.TRITON) and _is_for_older_triton():
        from graphgate_cpu.interpreter import block_pointers

        block_pointers.install()


FEATURE = Feature(__name__, applies=always, devices=(CUDA,), prepare=_prepare)
