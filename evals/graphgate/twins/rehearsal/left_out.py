"""The flags and variables that mean nothing to a twin on a CPU, each with the reason."""

from fnmatch import fnmatchcase

from graphgate.suite import layout
from graphgate.suite.values import ArgValue

_MEMORY = "A CPU server has no GPU memory to share out"
_KERNELS = "These choose or tune a GPU's kernels, and the twin's server has no stand-ins for them"
_HARDWARE = "There are no GPUs, and no links between them"
_WEIGHTS = "A twin has its own weights, and computes in float32"
_ONE_ADAPTER = "The probes choose among the twin's adapters, so none gets every request"
_MACHINES = "A twin runs on one machine"
_PARALLELISM = "The CPU server has no context parallelism, and no DWDP"
NO_DRAFT = "This twin has no such draft model, or can't verify drafts on a CPU"
NO_ADAPTER = "This twin has no adapter"

# Patterns of flags, and of variables in capitals. The first that fits gives the reason.
_PATTERNS = {
    _ONE_ADAPTER: layout.ADAPTER,
    _MACHINES: f"{layout.NODES} nnodes node-rank dist-init-addr",
    _PARALLELISM: "*-cp *-cp-* cp-* dcp-* *context-parallel* *dwdp*",
    _MEMORY: """mem-fraction-static *offload-gb offload-* enable-memory-saver hicache-size
        max-mamba-cache-size mamba-full-memory-ratio PYTORCH_*ALLOC*""",
    _WEIGHTS: """dtype *-dtype quantization* *-quantization modelopt-* load-format revision
        download-dir model-loader-* weight-loader-* tokenizer-path SGLANG_PP_LAYER_PARTITION""",
    _HARDWARE: """device *gpu-id* numa-node *-ib-device *nccl* *symm-mem* *all-reduce* *allreduce*
        enable-p2p-check enable-mscclpp mm-feature-transport CUDA_* NCCL_* NVSHMEM_* *CUDA_IPC*""",
    _KERNELS: """*-backend *flashinfer* *flashmla* *deepep* *aiter* *megamoe* *fp4* *tf32*
        *megakernel* enable-*-batch-overlap *FLASHINFER* *DEEPGEMM* *DEEP_GEMM* *DEEPEP*""",
}
# These fit a pattern above, and a CPU has them all the same.
_KEPT = """cuda-graph-backend-* grammar-backend tokenizer-backend radix-cache-backend
    image-processor-backend hicache-storage-backend"""
_WITHOUT_A_GPU = ("none", "auto", "pytorch", "torch_native")  # as the value of any backend


def is_of_adapters(setting: str) -> bool:
    """Say whether a flag is one of LoRA's."""
    return _fits(layout.without_role(setting), "*lora-* *-lora *-loras *-loras-*")


def is_of_speculation(setting: str) -> bool:
    return _fits(layout.without_role(setting), "speculative-* enable-multi-layer-eagle")


def why(setting: str, value: ArgValue) -> str | None:
    """Return the reason for which a twin can't have this flag or variable, or None if it can."""
    name = layout.without_role(setting)
    if _fits(name, _KEPT) or (name, value) == ("attention-backend", "triton"):
        return None
    for reason, patterns in _PATTERNS.items():
        if reason == _KERNELS and value in _WITHOUT_A_GPU:
            continue
        if _fits(name, patterns):
            return reason
    return None


def _fits(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())
