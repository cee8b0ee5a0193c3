"""A stand-in for `torch.cuda.CUDAGraph` that runs on a CPU. It knows nothing of SGLang.

A CUDA graph is a list of kernels, each with the addresses and scalars that it had at capture. This
is the same list, of PyTorch operators. No Python of the model runs on replay.
"""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten


class CaptureError(RuntimeError):
    """The captured code did something that a CUDA graph cannot hold."""


class _Memory:
    """One allocation. What the graph made itself is scratch, unless someone else keeps it."""

    def __init__(self, storage: torch.UntypedStorage, *, made_here: bool) -> None:
        self.size = storage.nbytes()
        self.storage: Callable[[], Any] = weakref.ref(storage) if made_here else lambda: storage


_Scratch = dict[_Memory, torch.UntypedStorage]


@dataclass(frozen=True)
class _Address:
    """Where a tensor lay at the capture."""

    memory: _Memory
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    stride: tuple[int, ...]

    def tensor(self, scratch: _Scratch) -> torch.Tensor:
        """Return the tensor that lies there in this replay."""
        storage = self.memory.storage()
        if storage is None:
            if self.memory not in scratch:
                scratch[self.memory] = torch.UntypedStorage(self.memory.size)
            storage = scratch[self.memory]
        return torch.empty(0, dtype=self.dtype).set_(storage, self.offset, self.shape, self.stride)

    def fill(self, scratch: _Scratch, value: torch.Tensor) -> None:
        """Write a value there. Scratch that nobody has written yet becomes the value's memory."""
        storage = value.untyped_storage()
        is_free = self.memory.storage() is None
        layout = storage.nbytes(), value.storage_offset(), value.stride()
        if is_free and layout == (self.memory.size, self.offset, self.stride):
            storage = scratch.setdefault(self.memory, storage)
            if storage is value.untyped_storage():
                return
        self.tensor(scratch).copy_(value)


@dataclass(frozen=True)
class _Kernel:
    """One call that the capture saw."""

    operator: Any
    inputs: list[Any]  # its arguments, flattened: addresses, and scalars as they were
    structure: Any  # how to put those together again
    outputs: dict[int, _Address]  # by place in the result; only those in new memory

    def launch(self, scratch: _Scratch) -> None:
        """Call it again, on what lies at its addresses now."""
        leaves = [x.tensor(scratch) if isinstance(x, _Address) else x for x in self.inputs]
        args, kwargs = tree_unflatten(leaves, self.structure)
        for place, value in enumerate(tree_leaves(self.operator(*args, **kwargs))):
            if place in self.outputs:
                self.outputs[place].fill(scratch, value)
            elif isinstance(value, torch.ScriptObject):  # a collective, still under way
                torch.distributed.Work.unbox(value).wait()


class _Recording(TorchDispatchMode):
    """Runs each operator during a capture, and notes those that a graph would hold."""

    def __init__(self, kernels: list[_Kernel]) -> None:
        super().__init__()
        self._kernels = kernels
        self._known: dict[int, _Memory] = {}

    def _memory(self, tensor: torch.Tensor) -> _Memory | None:
        """Return a tensor's allocation, if the capture has met it before."""
        storage = tensor.untyped_storage()
        memory = self._known.get(id(storage))
        return memory if memory and memory.storage() is storage else None

    def _address(self, tensor: torch.Tensor, *, made_here: bool = False) -> _Address:
        memory = self._memory(tensor)
        if memory is None:
            storage = tensor.untyped_storage()
            memory = _Memory(storage, made_here=made_here)
            self._known[id(storage)] = memory
        shape = tuple(tensor.shape)
        return _Address(memory, tensor.dtype, tensor.storage_offset(), shape, tensor.stride())

    def _flattened(self, args: Any, kwargs: Any) -> tuple[list[Any], Any]:
        """Return a call's arguments with addresses for tensors, and how to nest them again."""
        leaves, structure = tree_flatten((args, kwargs))
        inputs = [self._address(leaf) if torch.is_tensor(leaf) else leaf for leaf in leaves]
        return inputs, structure

    def keep(self, kernel: Callable[..., None], args: Any, kwargs: Any) -> None:
        """Note a call for the replays, and do not run it now."""
        inputs, structure = self._flattened(args, kwargs)
        self._kernels.append(_Kernel(kernel, inputs, structure, {}))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _needs_values(func, args, kwargs or {}):
            raise CaptureError(f"{func} reads a tensor's values, which a capture does not have")
        inputs, structure = self._flattened(args, kwargs or {})
        result = func(*args, **(kwargs or {}))
        outputs = {}
        for place, value in enumerate(tree_leaves(result)):
            if torch.is_tensor(value) and self._memory(value) is None:
                outputs[place] = self._address(value, made_here=True)
        if _launches_a_kernel(func, makes_memory=bool(outputs)):
            self._kernels.append(_Kernel(func, inputs, structure, outputs))
        return result


def _launches_a_kernel(operator: Any, *, makes_memory: bool) -> bool:
    """Say whether a GPU would launch a kernel for this. Views and bare allocations launch none."""
    if operator.namespace not in ("aten", "prim"):
        return bool(operator.namespace != "profiler")  # `record_function` runs on the host
    writes = operator._schema.is_mutable and torch.Tag.inplace_view not in operator.tags
    return (makes_memory or writes) and "empty" not in operator.__name__


def _needs_values(operator: Any, args: Any, kwargs: Any) -> bool:
    """Say whether an operator's result, or its shape, needs a tensor's values on the host."""
    if operator is torch.ops.aten.index.Tensor:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    if operator is torch.ops.aten.repeat_interleave.Tensor:
        return kwargs.get("output_size") is None
    reading = (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)
    return any(tag in operator.tags for tag in reading)


class _NoReadBack(TorchFunctionMode):
    """Refuses the functions that reach a tensor's values without passing the dispatcher."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("tolist", "numpy", "__array__", "__bool__"):
            raise CaptureError(f"{func.__name__} reads values, which a capture does not have")
        return func(*args, **(kwargs or {}))


class RecordedGraph:
    """Takes the place of `CUDAGraph`. The arguments are that class's, and mean nothing here."""

    def __init__(self, keep_graph: bool = False) -> None:
        self._kernels: list[_Kernel] = []
        self._capture = contextlib.ExitStack()

    def capture_begin(self, pool: Any = None, capture_error_mode: str = "global") -> None:
        self._capture.enter_context(_NoReadBack())
        self._capture.enter_context(_Recording(self._kernels))

    def capture_end(self) -> None:
        self._capture.close()

    def replay(self) -> None:
        scratch: _Scratch = {}
        with torch.no_grad():
            for kernel in self._kernels:
                kernel.launch(scratch)


@contextlib.contextmanager
def capture(cuda_graph: RecordedGraph, **_where: Any) -> Iterator[None]:
    """Capture what runs inside, as `torch.cuda.graph` does."""
    cuda_graph.capture_begin()
    try:
        yield
    finally:
        cuda_graph.capture_end()


def is_capturing() -> bool:
    return isinstance(_get_current_dispatch_mode(), _Recording)


def kept_whole(kernel: Callable[..., None]) -> Callable[..., None]:
    """Make a graph hold a kernel that is no PyTorch operator, and writes into its arguments.

    A capture notes the call and does not run it. So, as on a GPU, it may read tensors' values.
    """

    @functools.wraps(kernel)
    def launch(*args: Any, **kwargs: Any) -> None:
        recording = _get_current_dispatch_mode()
        if isinstance(recording, _Recording):
            recording.keep(kernel, args, kwargs)
        else:
            kernel(*args, **kwargs)

    return launch
