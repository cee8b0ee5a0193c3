"""What runs inside a CPU server. Inert unless `SGLANG_PLATFORM` names this package.

SGLang calls every installed plugin, and puts any platform that answers ahead of CUDA. So both
entry points check that they were asked for, and this module imports nothing heavy.
"""

import os
import sys

PLATFORM = "graphgate_cpu"
PLATFORM_CLASS_VARIABLE = "GRAPHGATE_CPU_PLATFORM_CLASS"
NO_VERDICT = 3


def _is_asked_for() -> bool:
    return os.environ.get("SGLANG_PLATFORM") == PLATFORM


def activate() -> str | None:
    """Name our platform's class, as the entry point of `sglang.srt.platforms`."""
    if not _is_asked_for():
        return None
    return os.environ.get(PLATFORM_CLASS_VARIABLE, "graphgate_cpu.torch_platform.TorchCpuPlatform")


def install_hooks() -> None:
    """Apply the patches of this server's features, as the entry point of `sglang.srt.plugins`."""
    if not _is_asked_for():
        return
    try:
        import sglang

        from graphgate_cpu import combining, features
        from graphgate_cpu.patching import applying

        patches = combining.patches_of(features.of_this_server())
        applying.apply_or_exit(patches, sglang.__version__)
    except Exception as error:  # SGLang would only log it, and serve half patched
        print(f"graphgate_cpu: error: its patches can't be loaded: {error!r}", file=sys.stderr)
        sys.exit(NO_VERDICT)
