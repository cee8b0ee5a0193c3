"""The twins that a release of SGLang is known not to serve, and under which flags.

This is the one place that declares them. Preflight refuses such a variant, a run with no suite
never chooses it, and the sweep expects it to be refused. docs/reference/sweep.md lists them.
"""

from collections.abc import Callable
from dataclasses import dataclass

from graphgate.engine.settings import Settings
from graphgate.twins import devices
from graphgate.twins.twin import Twin

_OLDER = ("0.5.23",)
_BOTH = ("0.5.23", "1.0.1")


def _any_flags(_settings: Settings) -> bool:
    """Accept every variant of a twin."""
    return True


@dataclass(frozen=True)
class Unserved:
    """A twin whose server does not start on some releases, crashes, or gives wrong answers."""

    twin: str  # its name
    releases: tuple[str, ...]
    shown: tuple[str, ...]  # the devices that SGLang is shown
    reason: str  # follows "SGLang 0.5.23 can't run it: "
    applies: Callable[[Settings], bool] = _any_flags


def _shares_a_prompt_on_flashinfer(settings: Settings) -> bool:
    """Say whether ranks share a prefill that FlashInfer attends to."""
    return settings.on("enable-prefill-cp") and settings.text("attention-backend") == "flashinfer"


def _shares_keys_on_fa3(settings: Settings) -> bool:
    """Say whether ranks share the keys that FlashAttention 3, an H100's default, attends to."""
    if settings.size("dcp-size") == 1 or settings.on("decode-attention-backend"):
        return False
    is_h100 = devices.card(settings.env) == devices.CARDS[0]
    return is_h100 and settings.text("attention-backend") in (None, "fa3")


def _captures_delta_attention(settings: Settings) -> bool:
    """Say whether a prefill graph holds Kimi's delta attention too."""
    is_left_out = settings.env.get("SGLANG_DISABLE_KDA_PREFILL_GRAPH_EXTEND")
    return settings.prefill_graph and not is_left_out


def _adapts_experts(settings: Settings) -> bool:
    """Say whether the experts have the runner that applies LoRA adapters."""
    return settings.text("moe-runner-backend") == "lora_triton"


DECLARED = (
    Unserved(
        "tiny-random-kimi-linear",
        _OLDER,
        (devices.CUDA,),
        "its prefill graph gives Kimi Linear wrong answers",
        _captures_delta_attention,
    ),
    Unserved(
        "tiny-random-qwen3-moe-in-gptq-act-order",
        _OLDER,
        (devices.CUDA,),
        "on several ranks, it keeps too few scales for experts with act-order",
        lambda settings: settings.size("tp-size") > 1,
    ),
    Unserved(
        "tiny-random-deepseek-v3-in-compressed-w4a16",
        _OLDER,
        (devices.CUDA,),
        "it can't load latent attention from compressed-tensors' packed weights",
    ),
    Unserved(
        "tiny-random-qwen3-moe-in-compressed-fp4",
        _OLDER,
        (devices.CUDA,),
        "it has no dense layers in compressed-tensors' MXFP4",
    ),
    Unserved(
        "tiny-random-qwen3",
        _OLDER,
        (devices.CUDA,),
        "its FlashInfer backend can't share a prompt between ranks",
        _shares_a_prompt_on_flashinfer,
    ),
    Unserved(
        "tiny-random-deepseek-v3",
        _OLDER,
        (devices.CUDA,),
        "its FlashAttention backend can't share keys between ranks",
        _shares_keys_on_fa3,
    ),
    Unserved(
        "tiny-random-qwen3-moe",
        _OLDER,
        (devices.CPU,),
        "its LoRA runner for experts asks for a GPU",
        _adapts_experts,
    ),
    Unserved(
        "tiny-random-qwen2-moe",
        _OLDER,
        (devices.CUDA,),
        "it gives one of this twin's adapters the embedding of the one that it evicted",
        _adapts_experts,
    ),
    Unserved(
        "tiny-random-qwen3-moe",
        _BOTH,
        (devices.CUDA,),
        "as CUDA, Qwen3-MoE crashes with heads of 32, which a twin `-in-block-fp8` does not have",
        lambda settings: not settings.on("kv-cache-dtype"),
    ),
    Unserved(
        "tiny-random-gemma3",
        _BOTH,
        devices.BOTH,
        "it has no pipeline parallelism for Gemma 3",
        lambda settings: settings.size("pp-size") > 1,
    ),
)


def reasons(twin: Twin, settings: Settings, release: str) -> list[str]:
    """Say why a release can't serve a twin under these settings. The list is empty if it can."""
    device = devices.shown_to(twin, settings)
    why = []
    for unserved in DECLARED:
        is_meant = unserved.twin == twin.name and release in unserved.releases
        if is_meant and device in unserved.shown and unserved.applies(settings):
            why.append(unserved.reason)
    return why
