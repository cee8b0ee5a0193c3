"""Lets unrounded FP8 values follow the copies that SGLang's Python makes of them.

It copies weights that it has quantised anew as it loads them, and keys on their way to a cache.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from graphgate_cpu.kernels import unrounded
from graphgate_cpu.kernels.recorder import kept_whole

COPYING = frozenset((Tensor.copy_, Tensor.__setitem__, Tensor.contiguous, Tensor.clone))


def follow(function: Callable[..., Any], arguments: tuple[Any, ...], result: Any) -> None:
    """Do to the unrounded values what one of the functions in COPYING has done to the bytes."""
    if arguments[0].itemsize != 1:
        return
    if function is Tensor.__setitem__:
        _copy(arguments[2], arguments[0], arguments[1])
    elif function is Tensor.copy_:
        _copy(arguments[1], arguments[0], ...)
    elif result is not arguments[0]:
        _copy(arguments[0], result, ...)


@kept_whole
def _copy(source: Any, target: Tensor, index: Any) -> None:
    if not isinstance(source, Tensor):
        return
    values = unrounded.beside(source)
    if target.dtype == unrounded.FP8 and source.is_floating_point() and source.itemsize > 1:
        values = source.float()
    if values is None:
        return
    place = unrounded.beside(target, make=True)
    if place is not None:
        place[index] = values


def follow_cast(source: Tensor, result: Tensor) -> None:
    """Keep the values of a cast to FP8, or restore those of a cast from it."""
    unrounded.keep(result, source)
    is_widened = source.dtype == unrounded.FP8 and result.itemsize > 1
    if is_widened and result.is_floating_point() and unrounded.beside(source) is not None:
        _restore(source, result)


@kept_whole
def _restore(source: Tensor, result: Tensor) -> None:
    result.copy_(unrounded.read(source))
