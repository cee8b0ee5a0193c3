"""Gives Triton back its block pointers, which went in 3.9.

A block pointer becomes a tensor of pointers, which knows for each axis where it is inside.
"""

from typing import Any

import triton.language as tl
from triton.language.core import _unwrap_if_constexpr, builtin

_LOAD = tl.load
_STORE = tl.store
_PADDING = {"": 0, "zero": 0, "nan": float("nan")}


def _make(
    base: Any,
    shape: Any,
    strides: Any,
    offsets: Any,
    block_shape: Any,
    order: Any,  # it only helps a GPU to lay the block out
    _semantic: Any = None,
) -> Any:
    """Return the pointers of one block of a strided array."""
    sides = _per_axis(block_shape)
    axes = zip(_per_axis(shape), _per_axis(strides), _per_axis(offsets), sides, strict=True)
    pointers = base
    inside = []
    for axis, (length, stride, offset, side) in enumerate(axes):
        places = _semantic.add(_semantic.cast(_semantic.arange(0, side), tl.int64), offset, False)
        for other in range(len(sides)):
            if other != axis:
                places = _semantic.expand_dims(places, other)
        pointers = _semantic.add(pointers, _semantic.mul(places, stride, False), False)
        is_from_start = _semantic.greater_equal(places, 0)
        inside.append(_semantic.and_(is_from_start, _semantic.less_than(places, length)))
    pointers.inside = inside
    return pointers


def _per_axis(values: Any) -> list[Any]:
    """List a value for each axis. A block with one axis may be given bare values."""
    values = _unwrap_if_constexpr(values)
    if isinstance(values, tl.tuple | tuple | list):
        return [_unwrap_if_constexpr(value) for value in values]
    return [values]


def _mask(pointers: Any, axes: Any, semantic: Any) -> Any:
    mask = semantic.to_tensor(True)
    for axis in _per_axis(axes):
        mask = semantic.and_(mask, pointers.inside[axis])
    return mask


def _load(
    pointer: Any,
    *args: Any,
    boundary_check: Any = None,
    padding_option: Any = "",
    _semantic: Any = None,
    **kwargs: Any,
) -> Any:
    if boundary_check is not None:
        kwargs["mask"] = _mask(pointer, boundary_check, _semantic)
        kwargs["other"] = _PADDING[_unwrap_if_constexpr(padding_option)]
    return _LOAD(pointer, *args, _semantic=_semantic, **kwargs)


def _store(
    pointer: Any, *args: Any, boundary_check: Any = None, _semantic: Any = None, **kwargs: Any
) -> Any:
    if boundary_check is not None:
        kwargs["mask"] = _mask(pointer, boundary_check, _semantic)
    return _STORE(pointer, *args, _semantic=_semantic, **kwargs)


def install() -> None:
    """Let every kernel that is compiled from now on use them."""
    tl.make_block_ptr = builtin(_make)
    tl.load = builtin(_load)
    tl.store = builtin(_store)
