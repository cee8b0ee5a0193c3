"""What a recorded graph holds, and how that is run again.

As on a GPU, each call is bound to its memory once, and all graphs share one pool of scratch.
"""

import functools
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_unflatten

# By size. Graphs never run at once, and no scratch outlives a replay.
_POOL: dict[int, list[torch.UntypedStorage]] = defaultdict(list)


class Memory:
    """One allocation. What the graph made itself is scratch, unless someone else keeps it."""

    def __init__(self, storage: torch.UntypedStorage, *, made_here: bool) -> None:
        self.size_in_pool = 1 << max(0, storage.nbytes() - 1).bit_length()
        self.storage: Callable[[], Any] = weakref.ref(storage) if made_here else lambda: storage


@dataclass(frozen=True)
class Address:
    """Where a tensor lay at the capture."""

    memory: Memory
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    stride: tuple[int, ...]

    def within(self, storages: dict[Memory, torch.UntypedStorage]) -> torch.Tensor:
        """Return the tensor that lies there in every replay."""
        tensor = torch.empty(0, dtype=self.dtype)
        return tensor.set_(storages[self.memory], self.offset, self.shape, self.stride)


@dataclass(frozen=True)
class Kernel:
    """One call that the capture saw."""

    operator: Any
    inputs: list[Any]  # its arguments, flattened: addresses, and scalars as they were
    structure: Any  # how to put those together again
    outputs: dict[int, Address]  # by place in the result; only those in new memory

    def memories(self) -> Iterator[Memory]:
        for leaf in (*self.inputs, *self.outputs.values()):
            if isinstance(leaf, Address):
                yield leaf.memory

    def bound(self, storages: dict[Memory, torch.UntypedStorage]) -> Callable[[], None]:
        """Return a function that calls it again, on what lies at its addresses by then."""
        leaves = []
        for leaf in self.inputs:
            leaves.append(leaf.within(storages) if isinstance(leaf, Address) else leaf)
        args, kwargs = tree_unflatten(leaves, self.structure)
        call = functools.partial(self.operator, *args, **kwargs)
        outputs = {place: address.within(storages) for place, address in self.outputs.items()}
        return functools.partial(_launch, call, outputs)


def _launch(call: Callable[[], Any], outputs: dict[int, torch.Tensor]) -> None:
    result = call()
    results = (result,) if isinstance(result, torch.Tensor) else tree_leaves(result)
    for place, value in enumerate(results):
        if place in outputs:
            outputs[place].copy_(value)
        elif isinstance(value, torch.ScriptObject):  # a collective, still under way
            torch.distributed.Work.unbox(value).wait()


def bind(kernels: list[Kernel]) -> list[Callable[[], None]]:
    """Return a graph's launches. Scratch is taken from the pool only while a kernel needs it."""
    last_user = {}
    for kernel in kernels:
        for memory in kernel.memories():
            last_user[memory] = kernel

    storages = {}
    scratch = set()
    launches = []
    for kernel in kernels:
        for memory in kernel.memories():
            if memory not in storages:
                storages[memory] = memory.storage()
            if storages[memory] is None:
                storages[memory] = _from_the_pool(memory.size_in_pool)
                scratch.add(memory)
        with torch.inference_mode(False):  # or the threads of a collective could not write there
            launches.append(kernel.bound(storages))
        for memory in kernel.memories():
            if memory in scratch and last_user[memory] is kernel:
                scratch.remove(memory)
                _POOL[memory.size_in_pool].append(storages[memory])
    return launches


def _from_the_pool(size: int) -> torch.UntypedStorage:
    if _POOL[size]:
        return _POOL[size].pop()
    return torch.UntypedStorage(size)
