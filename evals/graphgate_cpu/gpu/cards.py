"""The GPUs that SGLang can be shown. Their fields are those of `get_device_properties`."""

import os
from dataclasses import dataclass

from graphgate.twins import devices


@dataclass(frozen=True)
class Card:
    name: str
    major: int  # with `minor`, its compute capability
    minor: int
    total_memory: int
    multi_processor_count: int
    max_threads_per_multi_processor: int = 2048
    max_threads_per_block: int = 1024
    shared_memory_per_block_optin: int = 227 << 10
    shared_memory_per_multiprocessor: int = 228 << 10
    regs_per_multiprocessor: int = 65536
    L2_cache_size: int = 50 << 20
    warp_size: int = 32
    is_integrated: bool = False
    uuid: str = "0"


_CARDS = {
    "H100": Card("NVIDIA H100 80GB HBM3", 9, 0, 80 << 30, 132),
    "GB300": Card("NVIDIA GB300", 10, 3, 277 << 30, 152),
}


def shown() -> Card:
    """Return the GPU that this server is shown."""
    return _CARDS[devices.card(os.environ)]
