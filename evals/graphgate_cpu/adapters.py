"""The patches that wrap a part of SGLang, and don't just replace a kernel. See patches.py."""

import copy
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np
import torch

from graphgate_cpu import ARCHITECTURE, PLATFORM, kernels

Function = Callable[..., Any]


def forking(choose: Function) -> Function:
    """Only the launcher forks. The DP controller starts its ranks from threads, so it spawns."""
    os.register_at_fork(after_in_child=lambda: choose("spawn", force=True))
    return lambda method, force=False: choose("fork", force=True)


def listing_only_ours(pkgutil: Any) -> Any:
    """Of SGLang's processors, those whose file names the architecture that is served, if any do."""
    architecture = os.environ.get(ARCHITECTURE, "")

    def modules(path: list[str], prefix: str) -> list[Any]:
        every, ours = list(pkgutil.iter_modules(path, prefix)), []
        for module in every:
            file = Path(module.module_finder.path, module.name.removeprefix(prefix) + ".py")
            if module.ispkg or architecture in file.read_text():
                ours.append(module)
        return every if all(module.ispkg for module in ours) else ours

    return SimpleNamespace(iter_modules=modules)


def with_remote_experts(native: Function) -> Function:
    """Experts on another rank have id -1. They become expert 0 with weight 0.

    The native MoE cannot take one id twice in a row, so each top-k slot gets a pass of its own.
    """

    def forward(layer: Any, hidden: Any, routing: Any, *args: Any, **kwargs: Any) -> Any:
        weights = routing.topk_weights.masked_fill(routing.topk_ids < 0, 0).split(1, dim=1)
        experts = routing.topk_ids.clamp_min(0).split(1, dim=1)
        return sum(
            native(layer, hidden, routing._replace(topk_weights=w, topk_ids=e), *args, **kwargs)
            for w, e in zip(weights, experts, strict=True)
        )

    return forward


def with_graph_pool(cpu: Any) -> Any:
    cpu.graph_pool_handle = lambda: (0, 0)
    return cpu


def cpu_by_default(module_of: Function) -> Function:
    return lambda device=None: module_of(device or "cpu")


def blind_to_the_cpu(capture: Any) -> Any:
    """Its test for a CPU is the only place where it asks for the device with `getattr`."""

    def attribute(holder: Any, name: str, *default: Any) -> Any:
        return None if name == "device" else getattr(holder, name, *default)

    capture.__globals__["getattr"] = attribute
    return capture


def as_if_shipped(platform: Any) -> Any:
    shipped = copy.copy(platform)
    shipped.is_out_of_tree = lambda: False
    return shipped


def never_pinned(make: Function) -> Function:
    return lambda *args, pin_memory=False, **kwargs: make(*args, **kwargs)


def after_waiting(receive: Function) -> Function:
    def wait_and_receive(socket: Any, flags: int = 0) -> Any:
        socket.poll(timeout=100)
        return receive(socket, flags=flags)

    return wait_and_receive


def with_our_name(backends: dict[str, Any]) -> dict[str, Any]:
    from sglang.srt.server_args import add_attention_backend_choices

    add_attention_backend_choices([PLATFORM])
    backends[PLATFORM] = backends["torch_native"]
    return backends


def callable_on_cpu(*operators: str) -> Function:
    """Registers SGLang's Python operators, those that this release has, for the CPU too."""

    def register(unchanged: Any) -> Any:
        for operator in operators:
            if hasattr(torch.ops.sglang, operator):
                _register_for_cpu(f"sglang::{operator}")
        return unchanged

    return register


def _register_for_cpu(name: str) -> None:
    for_cuda = torch._C._dispatch_has_kernel_for_dispatch_key(name, "CUDA")  # up to 0.5.22
    kernel = torch.library.get_kernel(name, "CUDA" if for_cuda else "PrivateUse1")
    keys = torch.DispatchKeySet(torch.DispatchKey.CPU)
    torch.library.impl(name, "cpu", lambda *args, **kw: kernel.call_boxed(keys, *args, **kw))


def with_attention_kernel(backend: Any) -> Any:
    """0.5.22 imports the kernel where it calls it. Later releases bind it, but only on CUDA."""
    module: Any = SimpleNamespace(flash_mla_with_kvcache=kernels.attend, __spec__=None)
    sys.modules["sgl_kernel.flash_mla"] = module
    backend._flash_mla_with_kvcache = staticmethod(kernels.attend)
    backend._swa_interleaved = False
    return backend


def float_buffer(pool: Any, *, num_pages: int) -> torch.Tensor:
    pool.dtype = pool.store_dtype = torch.float32
    pool.kv_cache_total_dim = pool.get_bytes_per_token()
    pool.bytes_per_page_padded = pool.page_size * pool.kv_cache_total_dim
    return _float_pages(num_pages, pool.bytes_per_page_padded)


def _float_pages(count: int, cells: int) -> torch.Tensor:
    # NumPy's zeros take no memory until they are written, and most of these never are.
    return torch.from_numpy(np.zeros((count, cells), np.float32))


def with_float_window(construct: Function) -> Function:
    """Gives a request window float32 pages, as `float_buffer` does a pool."""

    def widened(view: Any) -> Any:
        if view is None or view.dtype == torch.float32:  # up to 0.5.23 it is such a pool
            return view
        cells = view.page_size * view.kv_cache_total_dim
        buffers = tuple(_float_pages(len(pages), cells) for pages in view.kv_buffer)
        return msgspec.structs.replace(view, dtype=torch.float32, kv_buffer=buffers)

    def construct_and_widen(window: Any, *args: Any, **kwargs: Any) -> None:
        construct(window, *args, **kwargs)
        window.state = widened(window.state)
        window.workspace = widened(window.workspace)

    return construct_and_widen


def widening(load: Function) -> Function:
    from sglang.srt.layers.engram import EngramEmbedding
    from sglang.srt.models.deepseek_v4 import MQALayer

    def load_and_widen(model: Any, weights: Any) -> None:
        load(model, weights)
        dtype = model.lm_head.weight.dtype
        for module in model.modules():
            if isinstance(module, MQALayer):
                module.wo_a.to(dtype)
            elif isinstance(module, EngramEmbedding):
                module.register_forward_hook(lambda _module, _inputs, rows: rows.to(dtype))

    return load_and_widen


def as_on_cuda(validate: Function) -> Function:
    from sglang.srt.runtime_context import override_platform

    def validate_as_on_cuda(*args: Any, **kwargs: Any) -> Any:
        with override_platform(is_cuda=True):
            return validate(*args, **kwargs)

    return validate_as_on_cuda
