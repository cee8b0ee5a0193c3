"""The table of shortcuts: PyTorch forms of slow kernels, which only save time.

A shortcut is listed under the digests of the sources that it is known to match. So an edited
kernel has none, and runs for real.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from types import FunctionType, SimpleNamespace

from torch import Tensor

from graphgate_cpu.interpreter import digests, lines


class Launch(SimpleNamespace):
    """The arguments of one launch, by the kernel's names for them, and its `grid` of three."""


# It returns whether it has done the work. If not, it has written nothing, and the kernel runs.
Shortcut = Callable[[Launch], bool]
_TABLE: dict[str, dict[str, Shortcut]] = {}  # by the kernel's name, and then by digest
# While every line is recorded, these launches run for real. A prime, so that all layers get a turn.
_FIRST_SAMPLES = 8
_SAMPLE_EVERY = 7


def shortcut(kernel: str, *known_digests: str) -> Callable[[Shortcut], Shortcut]:
    """List a function as the shortcut for the kernel of this name, while it has such a digest."""

    def add(function: Shortcut) -> Shortcut:
        by_digest = _TABLE.setdefault(kernel, {})
        for digest in known_digests:
            if digest in by_digest:
                raise ValueError(f"{kernel} has two shortcuts for the digest {digest}.")
            by_digest[digest] = function
        return function

    return add


@functools.cache
def table() -> dict[str, dict[str, Shortcut]]:
    """Return every shortcut, by its kernel's name and digest."""
    shortcuts = importlib.import_module(f"{__package__}.shortcuts")
    for module in pkgutil.iter_modules(shortcuts.__path__):
        importlib.import_module(f"{shortcuts.__name__}.{module.name}")
    return _TABLE


@functools.cache
def find(kernel: FunctionType) -> Shortcut | None:
    """Return the shortcut that is known to match a kernel's Python function, if there is one."""
    by_digest = table().get(kernel.__name__)
    if by_digest is None:
        return None
    return by_digest.get(digests.of(kernel))


class Choice:
    """Chooses between a kernel and its shortcut, for the launches with one set of constexprs."""

    def __init__(self, kernel: FunctionType) -> None:
        self.shortcut = find(kernel)
        self._launches = 0
        self._is_sampled = False
        if self.shortcut is not None:
            wanted = lines.wanted_of(kernel)
            self._is_sampled = None in wanted
            if any(wanted):  # a change can also put back a source that the shortcut knows
                self.shortcut = None

    def run(self, launch: Launch, run_kernel: Callable[[], None]) -> None:
        self._launches += 1
        is_a_sample = self._launches <= _FIRST_SAMPLES or self._launches % _SAMPLE_EVERY == 0
        shortcut = None if self._is_sampled and is_a_sample else self.shortcut
        if shortcut is None or not shortcut(launch):
            run_kernel()


def strided(
    tensor: Tensor, shape: tuple[int, ...], strides: tuple[int, ...], at: int = 0
) -> Tensor:
    """Return what a kernel reaches from a pointer with these strides, `at` elements further on."""
    return tensor.as_strided(shape, strides, tensor.storage_offset() + at)
