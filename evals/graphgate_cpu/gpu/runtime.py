"""What `torch.cuda` and Triton's driver say of a GPU that is not there."""

import contextlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import triton

from graphgate_cpu.gpu import cards, streams
from graphgate_cpu.gpu.callers import for_sglang
from graphgate_cpu.gpu.graphs import GpuGraph
from graphgate_cpu.gpu.placement import Selected
from graphgate_cpu.kernels import recorder

_GPUS = 8


class _Idle(contextlib.nullcontext[Any]):
    """A pool of memory, or a context that selects a pool or a GPU."""

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__(self)
        self.id = (0, id(self))


def _always(answer: Any) -> Callable[..., Any]:
    return lambda *_, **__: answer


def _select(device: Any) -> None:
    if not isinstance(device, int):
        device = torch.device(device).index or 0
    Selected.gpu = torch.device("cuda", device)


def _answers(card: cards.Card) -> dict[str, Any]:
    """Return what each of the functions of `torch.cuda` gives, whatever it is asked."""
    return {
        "get_device_properties": card,
        "get_device_capability": (card.major, card.minor),
        "get_device_name": card.name,
        "mem_get_info": (card.total_memory, card.total_memory),
        "memory_allocated": 0,
        "memory_reserved": 0,
        "max_memory_allocated": 0,
        "max_memory_reserved": 0,
        "memory_stats": {"allocated_bytes.all.current": 0, "allocated_bytes.all.peak": 0},
        "reset_peak_memory_stats": None,
        "empty_cache": None,
        "graph_pool_handle": (0, 0),
        "default_stream": streams.DEFAULT,
        "synchronize": None,
        "cudart": SimpleNamespace(cudaHostRegister=_always(0), cudaHostUnregister=_always(0)),
    }


def _triton_driver(card: cards.Card) -> SimpleNamespace:
    target = SimpleNamespace(
        backend="cuda", arch=10 * card.major + card.minor, warp_size=card.warp_size
    )
    limits = {
        "max_shared_mem": card.shared_memory_per_block_optin,
        "multiprocessor_count": card.multi_processor_count,
        "warpSize": card.warp_size,
    }
    return SimpleNamespace(
        get_current_target=_always(target),
        get_current_device=lambda: Selected.gpu.index,
        get_benchmarker=_always(None),
        utils=SimpleNamespace(get_device_properties=_always(limits)),
    )


def _on_gloo(make_group: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        kwargs |= {"backend": "gloo", "pg_options": None, "device_id": None}
        return make_group(*args, **kwargs)

    return call


def install() -> None:
    """Answer for the GPU from now on."""
    card = cards.shown()
    cuda: Any = torch.cuda
    cuda.is_available = for_sglang(True, cuda.is_available)
    cuda.is_initialized = for_sglang(True, cuda.is_initialized)
    cuda.device_count = for_sglang(_GPUS, cuda.device_count)
    cuda.current_device = lambda: Selected.gpu.index
    cuda.set_device = _select
    for name, answer in _answers(card).items():
        setattr(cuda, name, _always(answer))
    for name in ("Stream", "Event", "StreamContext", "current_stream", "set_stream"):
        setattr(cuda, name, getattr(streams, name))
    cuda.stream = streams.StreamContext
    for name in ("device", "MemPool", "use_mem_pool"):
        setattr(cuda, name, _Idle)
    cuda.CUDAGraph = GpuGraph
    cuda.graph = recorder.capture
    cuda.is_current_stream_capturing = recorder.is_capturing
    torch._C._cuda_getCurrentRawStream = _always(cuda.current_stream().cuda_stream)
    torch.get_device_module = _cuda_by_default(torch.get_device_module)
    torch.Tensor.record_stream = _always(None)  # it checks its argument before any mode is asked
    torch.version.cuda = torch.version.cuda or "13.0"  # a build of torch for CPUs has none
    triton.runtime.driver.set_active(_triton_driver(card))
    for name in ("init_process_group", "new_group"):
        setattr(torch.distributed, name, _on_gloo(getattr(torch.distributed, name)))


def _cuda_by_default(module_of: Callable[..., Any]) -> Callable[..., Any]:
    return lambda device=None: module_of(device or "cuda")
