"""From a variant's `args` to a command line, on each release of SGLang."""

import sys
from collections.abc import Collection, Mapping, Sequence

from graphgate.suite.values import ArgValue

KNOWN_VERSIONS = ("0.5.21", "0.5.22", "0.5.23", "1.0.1")
LAUNCHER = ("python", "-m", "sglang.launch_server")
CPU_LAUNCHER = ("python", "-m", "graphgate_cpu")
LAUNCHERS = (LAUNCHER, CPU_LAUNCHER)  # those that run the installed SGLang
_SERVE = ("sglang", "serve")  # another way to say LAUNCHER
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
# An older parser that lacks one of these is too old for the variant, unless variables.py has
# another spelling. The suite is not at fault.
ADDED_IN = {
    "attn-dp-size": "0.5.22",
    "engram-config": "1.0.1",
    "hicache-storage-key-scheme": "1.0.1",
    "hicache-storage-layer-partition": "1.0.1",
}
# The same for a flag's values, spelt as by `with_value`.
VALUES_ADDED_IN = {
    "radix-eviction-policy joint_lru": "1.0.1",
    "radix-eviction-policy state_cost": "1.0.1",
    "reasoning-parser qwen4": "1.0.1",
    "tool-call-parser qwen4": "1.0.1",
}


def negatable(version: str | None) -> set[str]:
    """Return the flags with a `--no-` form. A release that the table lacks counts as the newest."""
    flags: set[str] = set()
    for release in KNOWN_VERSIONS:
        flags.update(_NEGATABLE_SINCE[release].split())
        if release == version:
            break
    return flags


def came_after(flag: str, version: str | None) -> bool:
    """Say whether a release is too old for a flag, or for one `with_value`.

    A release that the table lacks has every flag.
    """
    if version not in KNOWN_VERSIONS:
        return False
    added_in = ADDED_IN.get(flag) or VALUES_ADDED_IN.get(flag)
    return added_in in KNOWN_VERSIONS[KNOWN_VERSIONS.index(version) + 1 :]


def with_value(flag: str, value: ArgValue) -> str:
    return f"{flag} {value}"


def words(flag: str, value: ArgValue, can_negate: Collection[str] = ()) -> list[str]:
    """Spell one flag and its value for a command line."""
    if value is False and flag in can_negate:
        return [f"--no-{flag}"]
    if value is False or value is None:
        return []
    if value is True:
        return [f"--{flag}"]
    if isinstance(value, str):
        return [f"--{flag}", value]
    return [f"--{flag}", *value]


def args_in(line: Sequence[str]) -> dict[str, ArgValue]:
    """Read a command line back into a variant's `args`. Of a repeated flag, the last one counts."""
    values_of: dict[str, list[str]] = {}
    values: list[str] = []
    for word in line:
        if not word.startswith("--"):
            values.append(word)
            continue
        flag, equals, value = word.removeprefix("--").partition("=")
        values = [value] if equals else []
        values_of.pop(flag, None)  # it moves to the end, behind its other spellings
        values_of[flag] = values

    can_negate = negatable(None)
    args: dict[str, ArgValue] = {}
    for flag, values in values_of.items():
        if flag.startswith("no-") and flag.removeprefix("no-") in can_negate:
            args[flag.removeprefix("no-")] = False
        elif not values:
            args[flag] = True
        elif len(values) == 1:
            args[flag] = values[0]
        else:
            args[flag] = values
    return args


def command(
    launcher: Collection[str], model: str, args: Mapping[str, ArgValue], can_negate: Collection[str]
) -> list[str]:
    """Return a server's whole command but for the port, which `at` adds."""
    line = [*_with_our_python(launcher), "--model-path", model, "--host", HOST]
    for flag, value in args.items():
        line += words(flag, value, can_negate)
    return line


def at(line: list[str], host: str, port: int) -> list[str]:
    """Return a server's command with the address at which it is to listen."""
    # The last `--host` is ours. A user's launcher may have one too.
    after_flag = len(line) - line[::-1].index("--host")
    return [*line[:after_flag], host, "--port", str(port), *line[after_flag + 1 :]]


def wrapped(launcher: Sequence[str]) -> tuple[str, ...] | None:
    """Return which of our launchers a command ends in, behind srun, a container or the like."""
    ending = tuple(launcher[-2:])
    if ending == _SERVE:
        return LAUNCHER
    for ours in LAUNCHERS:
        if ending == ours[1:]:
            return ours
    return None


def router(launcher: Sequence[str]) -> list[str]:
    """Return the router's command, with the server's own Python, in its container if it has one."""
    if launcher[-2:-1] == ("-m",):
        python = list(launcher[:-2])
    elif len(launcher) > 2 and tuple(launcher[-2:]) == _SERVE:
        python = [*launcher[:-2], "python3"]
    else:
        python = ["python"]
    return [*_with_our_python(python), "-m", "sglang_router.launch_router"]


def _with_our_python(launcher: Collection[str]) -> list[str]:
    """Put this interpreter in the place of a bare `python`."""
    program, *rest = launcher
    if program in ("python", "python3"):
        program = sys.executable
    return [program, *rest]
