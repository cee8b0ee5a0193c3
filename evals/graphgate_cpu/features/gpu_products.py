"""torch's products of 16-bit matrices into float32, which only a GPU has."""

from typing import Any

from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature, always
from graphgate_cpu.features._shared import Function
from graphgate_cpu.patching.patches import Patch, Wrap


def _in_its_result_type(multiply: Function) -> Function:
    def product(left: Any, right: Any, out_dtype: Any = None, **kwargs: Any) -> Any:
        if out_dtype is None:
            return multiply(left, right, **kwargs)
        return multiply(left.to(out_dtype), right.to(out_dtype), **kwargs)

    return product


def _patches() -> list[Patch]:
    return [Wrap("torch:mm", "only a GPU's takes `out_dtype`", _in_its_result_type)]


FEATURE = Feature(__name__, applies=always, devices=(CUDA,), patches=_patches)
