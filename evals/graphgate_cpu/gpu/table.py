"""The one table of stand-ins for compiled operators. Its entries are in operators/.

| SGLang reaches the operator | Its name here |
|---|---|
| In a GPU's library | The package and the last name: `flashinfer.rmsnorm` |
| Through `load_jit` | `jit.MODULE.FUNCTION`. The stand-in gets the template's arguments first |
| As an operator of torch's | `torch.ops.sgl_kernel.NAME` |
"""

import functools
import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import torch

from graphgate_cpu.giving_up import give_up
from graphgate_cpu.gpu import placement
from graphgate_cpu.kernels import NoStandInError, recorder
from graphgate_cpu.patching import signatures

_OPERATORS = "graphgate_cpu.gpu.operators"
FIRST_CALL = "graphgate_cpu: a stand-in runs for "  # in the server's log, once for each name
_StandIn = TypeVar("_StandIn")

_ENTRIES: dict[str, Any] = {}
CALLED: set[str] = set()


def stands_in(*names: str) -> Callable[[_StandIn], _StandIn]:
    """Enter a function, a class or a constant in the table, under each of these names."""

    def enter(stand_in: _StandIn) -> _StandIn:
        for name in names:
            if name in _ENTRIES:
                raise ValueError(f"{name} has two stand-ins")
            _ENTRIES[name] = stand_in
        return stand_in

    return enter


@functools.cache
def entries() -> dict[str, Any]:
    """Return the whole table."""
    for module in pkgutil.iter_modules(importlib.import_module(_OPERATORS).__path__):
        importlib.import_module(f"{_OPERATORS}.{module.name}")
    return _ENTRIES


@functools.cache
def operator(name: str) -> Any:
    """Return an entry as SGLang is to get it."""
    stand_in = entries()[name]
    if inspect.isfunction(stand_in):
        return as_operator(name, stand_in)
    return stand_in


def as_operator(name: str, stand_in: Callable[..., Any]) -> Callable[..., Any]:
    """Make a stand-in note its call, refuse what it does not take, and answer on the GPU."""
    signature = inspect.signature(stand_in)

    @functools.wraps(stand_in)
    def call(*args: Any, **kwargs: Any) -> Any:
        note_call(name)
        try:
            if recorder.is_capturing():
                return placement.mark(stand_in(*args, **kwargs))
            with torch._C.DisableTorchFunction():  # only for speed
                return placement.mark(stand_in(*args, **kwargs))
        except NoStandInError as error:
            give_up(name, str(error))
        except Exception:
            refusal = signatures.refusal(signature, args, kwargs)
            if refusal:
                give_up(name, f"its stand-in takes other arguments: {refusal}")
            raise

    return call


def note_call(name: str) -> None:
    """Note that a stand-in is used. A class calls this itself."""
    if name not in CALLED:
        CALLED.add(name)
        sys.stderr.write(f"{FIRST_CALL}{name}\n")


def missing(name: str) -> NoReturn:
    """End the server, as SGLang has called an operator that the table lacks."""
    give_up(name, "it is compiled, and has no stand-in")
