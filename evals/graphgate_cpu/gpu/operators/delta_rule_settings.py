"""What SGLang asks FlashInfer as it warms up the delta rule."""

from typing import Any

from graphgate_cpu.gpu import cards
from graphgate_cpu.gpu.table import stands_in


@stands_in("flashinfer.should_use_cp_host")
def splits_sequences(*_: Any, **__: Any) -> bool:
    """Say that no sequence is spread over a GPU, which leaves less to warm up."""
    return False


@stands_in("flashinfer.get_compute_capability")
def capability(device: Any) -> tuple[int, int]:
    card = cards.shown()
    return card.major, card.minor


@stands_in("flashinfer.get_device_sm_count")
def multiprocessors(device: Any) -> int:
    return cards.shown().multi_processor_count


@stands_in("flashinfer.get_device_name")
def card_name(device: Any) -> str:
    return cards.shown().name
