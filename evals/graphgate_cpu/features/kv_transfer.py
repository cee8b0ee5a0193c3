"""Prefill and decode in separate servers, which send the KV cache over TCP on loopback."""

from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features._shared import never_pinned
from graphgate_cpu.patching.patches import Patch, Replace


def _role(launch: Launch) -> str | None:
    return launch.settings.text("disaggregation-mode")


def _retraction_backup(launch: Launch) -> str | None:
    """Say where a decoding server keeps a retracted request, as by default it asks for CUDA."""
    return "cpu_tensor" if _role(launch) == "decode" else None


def stream_of_the_cpu() -> Patch:
    """Return a patch for code that asks CUDA for its stream, whatever the device."""
    import torch

    return Replace("torch.cuda:current_stream", "an event is on a stream", torch.cpu.current_stream)


def _patches() -> list[Patch]:
    import torch

    return [
        never_pinned("empty"),
        Replace("torch.cuda:Event", "the sender waits for an event on the GPU", torch.cpu.Event),
        stream_of_the_cpu(),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: _role(launch) in ("prefill", "decode"),
    flags={"disaggregation-decode-retraction-backup": _retraction_backup},
    env={"MC_FORCE_TCP": "1", "MOONCAKE_PROTOCOL": "tcp", "MC_TCP_BIND_ADDRESS": "127.0.0.1"},
    patches=_patches,
)
