"""Keeps track of which tensors are "on the GPU". All of them are really the CPU's.

A tensor is there if its storage is marked. The mark comes from `device="cuda"`, and passes from
inputs to results. So `is_cuda` and `device` answer as they would, and a move between the two sides
copies, which SGLang's scheduler counts on.
"""

import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils import _device

from graphgate_cpu.gpu import unrounded_copies

_HOST = torch.device("cpu")
_MARK = "on_gpu"
_FACTORIES = _device._device_constructors()
_MAY_SHARE_MEMORY = (torch.as_tensor, torch.asarray)


class Selected:
    """The GPU that this process has selected."""

    gpu = torch.device("cuda", 0)


def is_on_gpu(tensor: Tensor) -> bool:
    with torch._C.DisableTorchFunction():
        return _MARK in vars(tensor.untyped_storage())


def mark(result: Any) -> Any:
    """Put a tensor, or each tensor of a tuple or a list, on the GPU. Return the same object."""
    if isinstance(result, Tensor):
        with torch._C.DisableTorchFunction():
            setattr(result.untyped_storage(), _MARK, True)
    elif isinstance(result, tuple | list) and result and isinstance(result[0], Tensor):
        for part in result:
            mark(part)
    return result


def _names_a_gpu(device: Any) -> bool:
    return isinstance(device, int) or str(device).startswith("cuda")


def _gives_a_result_on_gpu(arguments: Iterable[Any]) -> bool:
    """Say where a result lies: with the first tensor that is more than a number on the host."""
    for argument in arguments:
        first = argument
        if type(argument) in (list, tuple) and argument:
            first = argument[0]
        if isinstance(first, Tensor):
            if is_on_gpu(first):
                return True
            if first.ndim:
                return False
    return False


def _device_of(tensor: Tensor) -> torch.device:
    if is_on_gpu(tensor):
        return Selected.gpu
    return tensor.device


def _number_of(tensor: Tensor) -> int:
    if is_on_gpu(tensor):
        return int(Selected.gpu.index)
    return -1


def _to(tensor: Tensor, *args: Any, device: Any = None, copy: bool = False, **kwargs: Any) -> Any:
    """Do what `Tensor.to` does, in each of its spellings."""
    for argument in args:
        if isinstance(argument, Tensor):
            device = _device_of(argument)
            kwargs["dtype"] = argument.dtype
        elif isinstance(argument, torch.dtype):
            kwargs["dtype"] = argument
        elif argument is not None and not isinstance(argument, bool):
            device = argument
    was_on_gpu = is_on_gpu(tensor)
    goes_to_gpu = was_on_gpu
    if device is not None:
        goes_to_gpu = _names_a_gpu(device)
    if goes_to_gpu:
        device = _HOST
    result = tensor.to(device=device, copy=copy or was_on_gpu != goes_to_gpu, **kwargs)
    if result.dtype != tensor.dtype:
        unrounded_copies.follow_cast(tensor, result)
    if goes_to_gpu:
        mark(result)
    return result


_ABOUT_PLACES: dict[Any, Callable[..., Any]] = {
    Tensor.device.__get__: _device_of,
    Tensor.is_cuda.__get__: is_on_gpu,
    Tensor.is_cpu.__get__: lambda tensor: tensor.is_cpu and not is_on_gpu(tensor),
    Tensor.get_device: _number_of,
    Tensor.to: _to,
    Tensor.cuda: lambda tensor, *_, **__: _to(tensor, Selected.gpu),
    Tensor.cpu: lambda tensor, **_: _to(tensor, _HOST),
    Tensor.bfloat16: lambda tensor: _to(tensor, torch.float32),
    Tensor.pin_memory: lambda tensor, *_: tensor.clone(),
    Tensor.is_pinned: lambda tensor, *_: not is_on_gpu(tensor),
}


class _Placement(TorchFunctionMode):
    """Runs each of torch's functions on the CPU, and marks its result if a GPU would have it."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _ABOUT_PLACES:
            return _ABOUT_PLACES[func](*args, **kwargs)
        kwargs.pop("pin_memory", None)
        device = kwargs.get("device")
        if device is None and func in _FACTORIES:
            device = _device.CURRENT_DEVICE  # of `with torch.device(...)`, whose mode lies below
        if device is None:
            result = func(*args, **kwargs)
            if func in unrounded_copies.COPYING:
                unrounded_copies.follow(func, args, result)
            return _placed_with_inputs(result, args, kwargs)
        if not _names_a_gpu(device):
            return func(*args, **kwargs)
        result = func(*args, **kwargs | {"device": _HOST})
        if func in _MAY_SHARE_MEMORY and not is_on_gpu(result):
            result = result.clone()
        return mark(result)


def _placed_with_inputs(result: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Mark the result of a call that names no device, if its inputs are on the GPU."""
    is_new = isinstance(result, Tensor | tuple | list) and not (args and result is args[0])
    if is_new and _gives_a_result_on_gpu(args or kwargs.values()):
        mark(result)
    return result


def placing(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function keep track of places. A new thread does not, nor does an operator's body."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if any(isinstance(mode, _Placement) for mode in _get_current_function_mode_stack()):
            return function(*args, **kwargs)
        with _Placement():
            return function(*args, **kwargs)

    return call


def as_on_the_host(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Make a function compute as it does for the CPU, and leave its result where its input is."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            return _placed_with_inputs(function(*args, **kwargs), args, kwargs)

    return call


def install() -> None:
    """Keep track of places from now on, in every thread and in SGLang's own operators."""
    register = torch.library.Library.impl

    def impl(library: Any, name: Any, kernel: Any, dispatch_key: str = "", **kwargs: Any) -> None:
        if dispatch_key == "CUDA" and library.ns == "sglang":
            kernel = placing(kernel)
            dispatch_key = "CPU"
        register(library, name, kernel, dispatch_key, **kwargs)

    torch.library.Library.impl = impl
    thread: Any = threading.Thread
    thread._bootstrap_inner = placing(thread._bootstrap_inner)
    _Placement().__enter__()
