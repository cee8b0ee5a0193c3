"""Lets SGLang import a GPU's libraries, which twins do not install, and leads calls to the table.

Any name can be imported from them. One that the table lacks is an error only once it is called.
The real libraries are hidden, so a twin is served alike on every machine.
"""

import functools
import importlib.abc
import importlib.machinery
import importlib.metadata
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch
from packaging.utils import canonicalize_name

from graphgate.change.on_a_gpu import LIBRARIES
from graphgate_cpu.gpu import table

_ASKED_FOR_THEIR_VERSIONS = ("sglang-kernel", "flashinfer-python")
_VERSION = "999"  # new enough for any build
# SGLang carries FlashAttention 4, which is written in a GPU's language. Its entries are `sglang.*`.
_CARRIED = "sglang.kernels.ops.attention.flash_attn.cute"


class _Absent(ModuleType):
    """A module, a class, a function or a constant of a library. Nothing says which."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__path__: list[str] = []
        self.__qualname__ = name

    def __getattr__(self, name: str) -> Any:
        if name == "__version__":
            return _VERSION
        if name.startswith("__"):
            raise AttributeError(name)
        package = self.__name__.partition(".")[0]
        if f"{package}.{name}" in table.entries():
            member = table.operator(f"{package}.{name}")
        else:
            member = _Absent(f"{self.__name__}.{name}")
        setattr(self, name, member)
        return member

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Let a module define its kernels and constants as it loads, and refuse any later call."""
        is_in_a_function = sys._getframe(1).f_code.co_flags & inspect.CO_OPTIMIZED
        if is_in_a_function:
            table.missing(self.__name__)
        if args and inspect.isfunction(args[0]):  # a kernel in that library's language
            return _Absent(f"{args[0].__module__}.{args[0].__qualname__}")
        return self

    def __mro_entries__(self, _bases: Any) -> tuple[type, ...]:
        return ()

    def __instancecheck__(self, _instance: Any) -> bool:
        return False

    def _as_a_type(self, _other: Any) -> "_Absent":
        return self

    __getitem__ = _as_a_type
    __or__ = _as_a_type
    __ror__ = _as_a_type


class _Finder(importlib.abc.Loader, importlib.metadata.DistributionFinder):
    """Finds each of the libraries, and the versions that SGLang checks."""

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> Any:
        if fullname.partition(".")[0] in LIBRARIES or fullname.startswith(_CARRIED):
            return importlib.machinery.ModuleSpec(fullname, self, is_package=True)
        return None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return _Absent(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """Do nothing, as it has no code."""

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        if canonicalize_name(context.name or "") in _ASKED_FOR_THEIR_VERSIONS:
            yield _Distribution()


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        if filename == "METADATA":
            return f"Version: {_VERSION}\n"
        return None

    def locate_file(self, path: Any) -> Any:
        raise FileNotFoundError(path)


class Compiled:
    """What `load_jit` returns, or `torch.ops.sgl_kernel`. Each attribute is an operator."""

    def __init__(self, prefix: str, *first_arguments: Any) -> None:
        self._prefix = prefix
        self._first_arguments = first_arguments

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        operator: Any = functools.partial(_call, f"{self._prefix}.{name}", *self._first_arguments)
        operator.default = operator  # torch's name for an operator's first overload
        setattr(self, name, operator)
        return operator


def _call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    if name not in table.entries():
        table.missing(name)
    return table.operator(name)(*args, **kwargs)


def _unless_absent(register_fake: Any) -> Any:
    """Leave out the shapes that SGLang declares, for torch.compile, of an absent operator."""

    def register(name: Any, *args: Any, **kwargs: Any) -> Any:
        if str(name).startswith("sgl_kernel::"):
            return lambda fake: fake
        return register_fake(name, *args, **kwargs)

    return register


def install() -> None:
    """Take the libraries' place from now on."""
    for name in list(sys.modules):
        if name.partition(".")[0] in LIBRARIES:
            del sys.modules[name]
    sys.meta_path.insert(0, _Finder())
    operators: Any = torch.ops
    operators.sgl_kernel = Compiled("torch.ops.sgl_kernel")
    torch.library.register_fake = _unless_absent(torch.library.register_fake)
