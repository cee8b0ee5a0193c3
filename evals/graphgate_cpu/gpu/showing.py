"""Puts the parts of the GPU together."""

import re
from collections.abc import Callable
from typing import Any

import torch
import triton.language

from graphgate_cpu import interpreter, preload
from graphgate_cpu.gpu import callers, libraries, placement, runtime


def install() -> None:
    """Show this process a GPU. It must come before SGLang, whose modules look only once."""
    preload.import_all()  # these must find the machine as it is
    interpreter.install()
    libraries.install()
    runtime.install()
    callers.widen_bfloat16(torch)
    callers.widen_bfloat16(triton.language)
    placement.install()


def with_stand_ins(load_jit: Callable[..., Any]) -> Callable[..., Any]:
    """Make SGLang's `load_jit` give stand-ins for CUDA. It still builds C++ for the host."""

    def load(*args: str, **sources: Any) -> Any:
        if not sources.get("cuda_files"):
            return load_jit(*args, **sources)
        module, *template = args
        module = re.sub(r"(_\d+)+$", "", module)  # some have their sizes in their names
        return libraries.Compiled(f"jit.{module}", tuple(template))

    return load
