"""From a variant's `args` to a command line, on each release of SGLang."""

import sys
from collections.abc import Collection, Mapping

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
    """The whole command but for the port, which `on_port` adds."""
    program, *rest = launcher
    line = [sys.executable if program in ("python", "python3") else program, *rest]
    line += ["--model-path", model, "--host", HOST]
    return line + [word for flag, value in args.items() for word in words(flag, value, can_negate)]


def on_port(line: list[str], port: int) -> list[str]:
    after_host = len(line) - line[::-1].index("--host") + 1
    return [*line[:after_host], "--port", str(port), *line[after_host:]]
