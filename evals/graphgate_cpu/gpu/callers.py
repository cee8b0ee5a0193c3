"""Gives SGLang another answer than the rest of the process gets.

torch and transformers must go on finding no GPU, or they would call its driver.
"""

import sys
from collections.abc import Callable
from typing import Any


def is_asked_by_sglang() -> bool:
    """Say whether the function that calls this was itself called by SGLang."""
    return bool(sys._getframe(2).f_globals.get("__name__", "").startswith("sglang."))


def for_sglang(answer: Any, truth: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that gives SGLang this answer, and all others the true one."""

    def ask(*args: Any) -> Any:
        if is_asked_by_sglang():
            return answer
        return truth(*args)

    return ask


def widen_bfloat16(module: Any) -> None:
    """Make a module's `bfloat16` mean float32 to SGLang.

    Its many tests for 16 bits then pass, and nothing is rounded.
    """
    narrow = module.bfloat16

    def bfloat16(_module: Any) -> Any:
        if is_asked_by_sglang():
            return module.float32
        return narrow

    module.__class__ = type("module", (type(module),), {"bfloat16": property(bfloat16)})
