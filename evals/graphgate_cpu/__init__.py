"""What runs inside a CPU server. Inert unless `SGLANG_PLATFORM` names this package.

SGLang calls every installed plugin, and puts any platform that answers ahead of CUDA. So both
entry points check that they were asked for, and this module imports nothing heavy.
"""

import os
import sys

PLATFORM = "graphgate_cpu"
# The launcher tells the server's processes which of these it serves, and so what to patch.
NEEDS = "GRAPHGATE_CPU_NEEDS"
ALWAYS, GRAPH, DEEPSEEK = "always", "graph", "deepseek-v41"
DP_ATTENTION, DECODER_REPLAY, ENCODER_REPLAY = "dp-attention", "decoder-replay", "encoder-replay"
TRITON, DECODE_GRAPH, SPECULATION = "triton", "decode-graph", "speculation"
LINEAR_ATTENTION, SINKS = "linear-attention", "attention-sinks"
KV_TRANSFER, DECODE_ROLE, LORA = "kv-transfer", "decode-role", "lora"
ARCHITECTURE = "GRAPHGATE_CPU_ARCHITECTURE"  # the one that is served
TAPS, TAPS_FOLDER = "taps", "GRAPHGATE_CPU_TAPS"  # where to save each module's output, if at all
NO_VERDICT = 3


def _asked_for() -> bool:
    return os.environ.get("SGLANG_PLATFORM") == PLATFORM


def activate() -> str | None:
    """Entry point of `sglang.srt.platforms`."""
    return "graphgate_cpu.torch_platform.TorchCpuPlatform" if _asked_for() else None


def install_hooks() -> None:
    """Entry point of `sglang.srt.plugins`."""
    if _asked_for():
        try:
            from graphgate_cpu import patches, patching

            patching.apply(patches.PATCHES, {ALWAYS, *os.environ.get(NEEDS, "").split()})
        except Exception as error:  # SGLang would only log it, and serve half patched
            print(f"graphgate_cpu: error: its patches can't be loaded: {error!r}", file=sys.stderr)
            sys.exit(NO_VERDICT)
