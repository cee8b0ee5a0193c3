"""Chooses the variants that are rehearsed on SGLang's CUDA branches, and what those keep."""

import re
from collections.abc import Mapping

from graphgate.engine.settings import Settings
from graphgate.suite import layout
from graphgate.suite.values import ArgValue
from graphgate.twins import devices, schemes
from graphgate.twins.families import Family
from graphgate.twins.rehearsal import Adaptation

MOST_RANKS = 2  # as a rank takes longer than on the CPU's branches

SHOWN_A_GPU = "These take SGLang's CUDA branches, with stand-ins for compiled operators"
NOT_SERVED = "These could not be served on SGLang's CUDA branches, so they take the CPU's"
IN_FLOAT32 = "These take SGLang's CPU branches, where the twin's weights are in float32"
_BLACKWELL = "Only a Blackwell GPU has this backend"

# The settings of a GPU whose operators have stand-ins, with the values that have them.
_KEPT = {
    "device": (devices.CUDA,),
    "kv-cache-dtype": ("fp8_e4m3",),
    "attention-backend": ("fa3", "flashinfer", "trtllm_mha"),
    "moe-runner-backend": ("triton", "deep_gemm"),
    "moe-a2a-backend": ("deepep",),
    "fp8-gemm-backend": ("triton", "deep_gemm"),
    "dsv4-attn-backend": ("flashmla", "trtllm"),
    "dsa-prefill-backend": ("flashmla_sparse",),
    "dsa-decode-backend": ("fa3",),
}
_ON_BLACKWELL = ("trtllm", "trtllm_mha")
# Beside those that suit every quantised twin, these flags are known to work as CUDA.
_FLAGS_THAT_SUIT = re.compile(
    "tp-size|ep-size|attn-dp-size|enable-dp-lm-head|disable-cuda-graph|speculative-.*"
    "|enable-decoder-swa-bounded-replay|engram-config"
)


def keeps(setting: str, value: ArgValue) -> bool:
    """Say whether a flag that means nothing on a CPU has stand-ins on the CUDA branches."""
    return value in _KEPT.get(layout.without_role(setting), ())


def suits(
    written: Mapping[str, ArgValue], left: Mapping[str, ArgValue], family: Family, quantised: bool
) -> bool:
    """Say whether a variant would show more as CUDA, and is known to work there.

    `left` has those of its flags that a rehearsal on the CPU's branches keeps.
    """
    device = written.get("device")
    if device in devices.BOTH:
        return device == devices.CUDA
    if layout.roles(left):
        return False
    for flag in schemes.flags_in_the_way(Settings(left)):
        if left[flag] not in (False, "none", "auto") and not _FLAGS_THAT_SUIT.fullmatch(flag):
            return False
    if any(keeps(flag, value) for flag, value in written.items()):
        return True
    # A twin with a layout of its own is several times as slow as CUDA, so a variant needs a reason.
    return quantised and not family.layout


def card_for(args: Mapping[str, ArgValue]) -> list[Adaptation]:
    """Describe the variable that shows another GPU than the default, if these flags need one."""
    for flag, value in args.items():
        if keeps(flag, value) and value in _ON_BLACKWELL:
            return [Adaptation(devices.CARD_VARIABLE, None, "GB300", _BLACKWELL)]
    return []
