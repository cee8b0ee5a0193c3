"""A CUDA graph for a server that is shown a GPU, and so has streams, and a host."""

import bisect
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu import placement, streams
from graphgate_cpu.kernels.recorder import NoReadBack, RecordedGraph, Recording, tensors_in
from graphgate_cpu.kernels.replay import Kernel, Memory

_ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)


class _GpuRecording(Recording):
    """Lets a capture read what is on the host, unless that was made from what is on the GPU."""

    def __init__(self, kernels: list[Kernel], clocks: streams.Clocks) -> None:
        super().__init__(kernels)
        self._made_from_gpu: set[Memory | None] = set()
        self._clocks = clocks
        self._ticks: list[int] = []  # at which each kernel runs

    def add(self, kernel: Kernel) -> None:
        """Put a kernel in its place among those of all streams."""
        tick = self._clocks.tick()
        place = bisect.bisect(self._ticks, tick)
        self._ticks.insert(place, tick)
        self._kernels.insert(place, kernel)

    def is_on_host(self, tensor: Tensor) -> bool:
        return not (placement.is_on_gpu(tensor) or self._memory(tensor) in self._made_from_gpu)

    def is_scratch(self, tensor: Tensor) -> bool:
        """Keep FP8 out of the pool, as its unrounded values lie beside its own storage."""
        return not (tensor.is_floating_point() and tensor.itemsize == 1)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.namespace == "sglang":  # its body is Python, which a graph runs only at the capture
            with self, NoReadBack(self):
                return torch.library.get_kernel(func, "CPU").call_boxed(_ON_CPU, *args, **kwargs)
        result = super().__torch_dispatch__(func, types, args, kwargs)
        if "empty" in func.__name__:  # the kernel that fills it does not run, but its readers do
            result.untyped_storage().fill_(0)
        if not all(map(self.is_on_host, tensors_in((args, kwargs)))):
            self._made_from_gpu.update(map(self._memory, tensors_in(result)))
        return result


class GpuGraph(RecordedGraph):
    """Takes the place of `CUDAGraph`."""

    def _new_recording(self) -> Recording:
        clocks = streams.Clocks()
        self._capture.enter_context(streams.timed_by(clocks))
        return _GpuRecording(self._kernels, clocks)

    def replay(self) -> None:
        with torch._C.DisableTorchFunction():  # no Python sees these tensors, so none has a place
            super().replay()

    def raw_cuda_graph_exec(self) -> int:
        """Return a null handle, so that SGLang has nothing to upload."""
        return 0
