"""From a variant's `args` to a command line, on each release of SGLang."""

import sys
from collections.abc import Collection, Mapping, Sequence

from graphgate.suite.values import ArgValue

KNOWN_VERSIONS = ("0.5.21", "0.5.22", "0.5.23", "1.0.1")
LAUNCHER = ("python", "-m", "sglang.launch_server")
CPU_LAUNCHER = ("python", "-m", "graphgate_cpu")
LAUNCHERS = (LAUNCHER, CPU_LAUNCHER)  # those that run the installed SGLang
RESERVED = ("model-path", "model", "host", "port")
HOST = "127.0.0.1"

# Flags with a `--no-` form, by the release that added it. Used only where there is no parser to
# ask: for a command of the user's own, and for `plan --sglang-version`.
_NEGATABLE_SINCE = {
    "0.5.21": """dcp-replicate-q-proj enable-tp-lm-head-all-to-all experts-shared-outer-loras
        lora-strict-loading dllm-fdfo ple-offload-embedding""",
    "0.5.22": "speculative-enable-w4a4-mxfp4-megamoe enable-dsa-fused-indexer",
    "0.5.23": """enable-tf32-matmul enable-fused-qk-norm-rope mm-enable-dp-encoder
        enable-decoder-swa-bounded-replay""",
    "1.0.1": """enable-megamoe-for-layernorm-sp allow-local-media-files allow-private-media-hosts
        enable-flashmla-prefill-token-packing""",
}
# An older parser that lacks one of these is too old for the variant; the suite is not at fault.
ADDED_IN = {"attn-dp-size": "0.5.22", "engram-config": "1.0.1"}


def negatable(version: str | None) -> set[str]:
    """The flags with a `--no-` form. A release that the table lacks counts as the newest."""
    last = KNOWN_VERSIONS.index(version) + 1 if version in KNOWN_VERSIONS else None
    return {flag for known in KNOWN_VERSIONS[:last] for flag in _NEGATABLE_SINCE[known].split()}


def words(flag: str, value: ArgValue, can_negate: Collection[str] = ()) -> list[str]:
    if value is False or value is None:
        return [f"--no-{flag}"] if value is False and flag in can_negate else []
    if value is True:
        return [f"--{flag}"]
    return [f"--{flag}", *([value] if isinstance(value, str) else value)]


def command(
    launcher: Collection[str], model: str, args: Mapping[str, ArgValue], can_negate: Collection[str]
) -> list[str]:
    """The whole command but for the port, which `at` adds."""
    line = [*_program(launcher), "--model-path", model, "--host", HOST]
    return line + [word for flag, value in args.items() for word in words(flag, value, can_negate)]


def at(line: list[str], host: str, port: int) -> list[str]:
    after_flag = len(line) - line[::-1].index("--host")
    return [*line[:after_flag], host, "--port", str(port), *line[after_flag + 1 :]]


def wrapped(launcher: Sequence[str]) -> tuple[str, ...] | None:
    """Which of our launchers a command ends in, behind srun, a container or the like."""
    if list(launcher[-2:]) == ["sglang", "serve"]:
        return LAUNCHER
    return next((ours for ours in LAUNCHERS if tuple(launcher[-2:]) == ours[1:]), None)


def router(launcher: Sequence[str]) -> list[str]:
    """With the server's own Python, in its container if it has one."""
    python = launcher[:-2] if launcher[-2:-1] == ("-m",) else ("python",)
    if len(launcher) > 2 and list(launcher[-2:]) == ["sglang", "serve"]:
        python = [*launcher[:-2], "python3"]
    return [*_program(python), "-m", "sglang_router.launch_router"]


def _program(launcher: Collection[str]) -> list[str]:
    program, *rest = launcher
    return [sys.executable if program in ("python", "python3") else program, *rest]
