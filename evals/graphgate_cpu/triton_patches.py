"""The patches for what SGLang runs only with Triton: decode graphs, drafts and linear attention.

The rule in patches.py holds here too. A Triton kernel with no stand-in runs in the interpreter.
"""

import contextlib
import functools
import importlib
from types import SimpleNamespace
from typing import Any

from graphgate_cpu import (
    DECODE_GRAPH,
    LINEAR_ATTENTION,
    SINKS,
    SPECULATION,
    TRITON,
    adapters,
    attention_kernels,
    linear_kernels,
    recorder,
)
from graphgate_cpu.adapters import Function
from graphgate_cpu.patching import Patch, by

_KERNELS = "sglang.kernels.ops"
_FLA = f"{_KERNELS}.attention.fla"
_DELTA_BACKEND = "sglang.srt.layers.attention.linear.gdn_backend"
_DELTA_KERNELS = "sglang.srt.layers.attention.linear.kernels.gdn_triton"
_SLOW = "it is a GPU kernel, and takes seconds a request in Triton's interpreter"


def _recorded(run: Function) -> Function:
    def launch(kernel: Any, *args: Any, **kwargs: Any) -> None:
        recorder.kept_whole(functools.partial(run, kernel))(*args, **kwargs)

    return launch


def _with_capture(cpu: Any) -> Any:
    cpu.graph, cpu.is_current_stream_capturing = recorder.capture, recorder.is_capturing
    return cpu


def _as_if_compiling() -> SimpleNamespace:
    return SimpleNamespace(capture=SimpleNamespace(enable_torch_compile=True))


def _without_compiled_trees(modules: dict[str, Any]) -> dict[str, Any]:
    stub = SimpleNamespace(reconstruct_indices_from_tree_mask=None, __spec__=None)
    modules["sgl_kernel.speculative"] = stub
    return modules


def _looked_up_late(builtin: Function) -> Function:
    language = importlib.import_module("triton.language")
    return lambda *args: getattr(language, builtin.__name__)(*args)


def _untuned(tuner: Any, *args: Any, **kwargs: Any) -> Any:
    return tuner.fn.run(*args, **kwargs, **tuner.configs[0].all_kwargs())


def _with_device_context(cpu: Any) -> Any:
    cpu.device = contextlib.nullcontext
    return cpu


_QUICK_ATTENTION = [
    Patch(
        f"{_KERNELS}.attention.extend_attention:extend_attention_fwd",
        _SLOW,
        by(attention_kernels.extend),
    ),
    Patch(
        f"{_KERNELS}.attention.decode_attention:decode_attention_fwd",
        _SLOW,
        by(attention_kernels.decode),
    ),
]

PATCHES = {
    TRITON: [
        Patch(
            "triton.runtime.interpreter:InterpretedFunction.run",
            "an interpreted kernel writes through pointers, which the recorder would not see",
            _recorded,
        ),
    ],
    LINEAR_ATTENTION: [
        *(  # first, as the kernels' modules import these by name
            Patch(f"{_FLA}.op:{name}", "the interpreter misses an alias", _looked_up_late)
            for name in ("exp", "exp2", "log", "log2")
        ),
        Patch("triton.runtime.autotuner:Autotuner.run", "tuning times a GPU", by(_untuned)),
        Patch("torch:tensor", "pinning memory needs a GPU's driver", adapters.never_pinned),
        Patch("torch:cpu", "the CPU has no context that selects it", _with_device_context),
        Patch(
            f"{_KERNELS}.attention.triton_gdn_fused_proj:fused_qkvzba_split_reshape_cat_contiguous",
            _SLOW,
            by(linear_kernels.split_projections),
        ),
        Patch(
            f"{_KERNELS}.elementwise.elementwise:fused_sigmoid_mul",
            _SLOW,
            by(linear_kernels.gate_attention),
        ),
        Patch(
            f"{_DELTA_KERNELS}:chunk_gated_delta_rule",
            f"{_SLOW}. It also refuses float32",
            by(linear_kernels.prefill),
        ),
        Patch(
            f"{_DELTA_KERNELS}:fused_recurrent_gated_delta_rule_packed_decode",
            _SLOW,
            by(linear_kernels.decode),
        ),
        Patch(f"{_DELTA_BACKEND}:fused_gdn_gating", _SLOW, by(linear_kernels.gates)),
        Patch(f"{_DELTA_BACKEND}:causal_conv1d_fn", _SLOW, by(linear_kernels.convolve_prefill)),
        Patch(f"{_DELTA_BACKEND}:causal_conv1d_update", _SLOW, linear_kernels.convolving_one_token),
        Patch(f"{_FLA}.layernorm_gated:RMSNorm.forward", _SLOW, by(linear_kernels.gated_norm)),
    ],
    SINKS: _QUICK_ATTENTION,
    DECODE_GRAPH: [
        *_QUICK_ATTENTION,
        Patch("torch:cpu", "the CPU has no context for a capture", _with_capture),
        Patch(
            "sglang.srt.model_executor.model_runner_components.cuda_graph_setup:get_flags",
            "a CPU gets a decode graph only with torch.compile",
            by(_as_if_compiling),
        ),
        Patch(
            "sglang.srt.model_executor.forward_batch_info:ForwardMode.is_cpu_graph",
            "a CPU captures the graph that verifies drafts, and then never replays it",
            by(lambda mode: mode.is_cuda_graph()),
        ),
    ],
    SPECULATION: [
        *_QUICK_ATTENTION,
        Patch("sys:modules", "a CUDA library is imported, and not used", _without_compiled_trees),
        *(
            Patch(
                f"{_KERNELS}.speculative.{module}:_is_xpu",
                "its kernels are CUDA's, and Intel's GPUs get the same in Triton",
                by(True),
            )
            for module in ("reconstruct_tree", "cache_locs", "spec_tree")
        ),
    ],
}
