"""A stand-in for `torch.cuda.CUDAGraph` that runs on a CPU. It knows nothing of SGLang.

A CUDA graph is a list of kernels, each with the addresses and scalars that it had at capture. This
is the same list, of PyTorch operators. No Python of the model runs on replay.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    _disable_current_modes,
    _get_current_dispatch_mode,
)
from torch.utils._pytree import tree_flatten, tree_leaves

from graphgate_cpu.kernels.replay import Address, Kernel, Memory, bind


class CaptureError(RuntimeError):
    """The captured code did something that a CUDA graph cannot hold."""


class Recording(TorchDispatchMode):
    """Runs each operator during a capture, and notes those that a graph would hold."""

    def __init__(self, kernels: list[Kernel]) -> None:
        super().__init__()
        self._kernels = kernels
        self._known: dict[int, Memory] = {}
        self.addressed: list[torch.Tensor] = []  # whose `data_ptr` the captured code has taken

    def is_on_host(self, tensor: torch.Tensor) -> bool:
        """Say whether a tensor's values may be read. Where the CPU is the device, none may."""
        return False

    def is_scratch(self, tensor: torch.Tensor) -> bool:
        """Say whether a new tensor's memory may be the pool's, if nobody keeps the tensor."""
        return True

    def add(self, kernel: Kernel) -> None:
        self._kernels.append(kernel)

    def _memory(self, tensor: torch.Tensor) -> Memory | None:
        """Return a tensor's allocation, if the capture has met it before."""
        storage = tensor.untyped_storage()
        memory = self._known.get(id(storage))
        return memory if memory and memory.storage() is storage else None

    def _address(self, tensor: torch.Tensor, *, made_here: bool = False) -> Address:
        memory = self._memory(tensor)
        if memory is None:
            storage = tensor.untyped_storage()
            memory = Memory(storage, made_here=made_here)
            self._known[id(storage)] = memory
        shape = tuple(tensor.shape)
        return Address(memory, tensor.dtype, tensor.storage_offset(), shape, tensor.stride())

    def _flattened(self, args: Any, kwargs: Any) -> tuple[list[Any], Any]:
        """Return a call's arguments with addresses for tensors, and how to nest them again."""
        leaves, structure = tree_flatten((args, kwargs))
        inputs = [self._address(leaf) if torch.is_tensor(leaf) else leaf for leaf in leaves]
        return inputs, structure

    def keep(self, kernel: Callable[..., None], args: Any, kwargs: Any) -> None:
        """Note a call for the replays, and do not run it now."""
        inputs, structure = self._flattened(args, kwargs)
        self.add(Kernel(kernel, inputs, structure, {}))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _needs_values(func, args, kwargs or {}):
            if all(map(self.is_on_host, tensors_in((args, kwargs)))):
                return func(*args, **(kwargs or {}))
            raise CaptureError(f"{func} reads a tensor's values, which a capture does not have")
        inputs, structure = self._flattened(args, kwargs or {})
        result = func(*args, **(kwargs or {}))
        outputs = {}
        for place, value in enumerate(tree_leaves(result)):
            if torch.is_tensor(value) and self._memory(value) is None:
                outputs[place] = self._address(value, made_here=self.is_scratch(value))
        if _launches_a_kernel(func, makes_memory=bool(outputs)):
            self.add(Kernel(func, inputs, structure, outputs))
        return result


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if torch.is_tensor(leaf)]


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


class NoReadBack(TorchFunctionMode):
    """Refuses the functions that reach a tensor's values without passing the dispatcher."""

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self._recording = recording

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.data_ptr:
            self._recording.addressed.append(args[0])
        is_reading = getattr(func, "__name__", "") in ("tolist", "numpy", "__array__", "__bool__")
        if is_reading and not self._recording.is_on_host(args[0]):
            raise CaptureError(f"{func.__name__} reads values, which a capture does not have")
        return func(*args, **(kwargs or {}))


class RecordedGraph:
    """Takes the place of `CUDAGraph`. The arguments are that class's, and mean nothing here."""

    def __init__(self, keep_graph: bool = False) -> None:
        self._kernels: list[Kernel] = []
        self._capture = contextlib.ExitStack()

    def capture_begin(self, pool: Any = None, capture_error_mode: str = "global") -> None:
        recording = self._new_recording()
        self._capture.enter_context(NoReadBack(recording))
        self._capture.enter_context(recording)

    def _new_recording(self) -> Recording:
        return Recording(self._kernels)

    def capture_end(self) -> None:
        self._capture.close()

    @functools.cached_property
    def _launches(self) -> list[Callable[[], None]]:
        """Bind the kernels at the first replay, when it is clear which tensors are scratch."""
        return bind(self._kernels)

    def replay(self) -> None:
        with torch.no_grad():
            for launch in self._launches:
                launch()


@contextlib.contextmanager
def capture(cuda_graph: RecordedGraph, **_where: Any) -> Iterator[None]:
    """Capture what runs inside, as `torch.cuda.graph` does."""
    cuda_graph.capture_begin()
    try:
        yield
    finally:
        cuda_graph.capture_end()


def is_capturing() -> bool:
    return isinstance(_get_current_dispatch_mode(), Recording)


def bytes_from(address: int) -> torch.Tensor | None:
    """Return the memory from an address on, if the capture that is under way has taken it.

    A replay may have that memory elsewhere, so a kernel is kept with this in the address's place.
    """
    recording: Any = _get_current_dispatch_mode()
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        for tensor in reversed(recording.addressed):
            storage = tensor.untyped_storage()
            offset = address - storage.data_ptr()
            if 0 <= offset < storage.nbytes():
                return torch.empty(0, dtype=torch.uint8).set_(storage)[offset:]
    return None


def kept_whole(kernel: Callable[..., None]) -> Callable[..., None]:
    """Make a graph hold a kernel that is no PyTorch operator, and writes into its arguments.

    A capture notes the call and does not run it. So, as on a GPU, it may read tensors' values.
    """

    @functools.wraps(kernel)
    def launch(*args: Any, **kwargs: Any) -> None:
        recording = _get_current_dispatch_mode()
        if isinstance(recording, Recording):
            recording.keep(kernel, args, kwargs)
        else:
            kernel(*args, **kwargs)

    return launch
