"""LoRA adapters, on SGLang's own PyTorch backend for them."""

from graphgate_cpu.feature import Feature
from graphgate_cpu.features._shared import never_pinned

FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.on("enable-lora") or launch.settings.on("lora-paths"),
    flags={"lora-backend": "torch_native"},
    patches=lambda: [never_pinned("tensor"), never_pinned("zeros")],
)
