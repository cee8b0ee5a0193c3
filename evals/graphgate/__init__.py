"""graphgate: does this SGLang configuration still give the right answers, on images too?"""

import importlib
from typing import TYPE_CHECKING, Any

from graphgate.errors import GraphgateError, InputError

if TYPE_CHECKING:
    from graphgate.mixins import AccuracyMixin, GSM8KMixin, MMMUProMixin, VariantMixin
    from graphgate.store.result import Result
    from graphgate.suite.load import load_suite
    from graphgate.tools.running import run

__all__ = [
    "AccuracyMixin",
    "GSM8KMixin",
    "GraphgateError",
    "InputError",
    "MMMUProMixin",
    "Result",
    "VariantMixin",
    "load_suite",
    "run",
]
# Imported on first use, as graphgate's helper processes import this package and must start fast.
_HOMES = {"run": "tools.running", "Result": "store.result", "load_suite": "suite.load"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'graphgate' has no attribute '{name}'")
    return getattr(importlib.import_module(f"graphgate.{_HOMES.get(name, 'mixins')}"), name)
