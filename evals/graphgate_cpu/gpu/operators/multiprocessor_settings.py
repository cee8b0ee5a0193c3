"""How work is tuned and shared among a GPU's multiprocessors, which changes no result."""

import contextlib
from typing import Any

from graphgate_cpu.gpu import cards
from graphgate_cpu.gpu.table import stands_in


@stands_in("deep_gemm.get_num_sms")
def count_multiprocessors() -> int:
    return cards.shown().multi_processor_count


@stands_in("deep_gemm.set_num_sms")
def limit_multiprocessors(new_num_sms: int) -> None:
    """Do nothing, as no stand-in shares out its work."""


@stands_in("jit.occupancy_cluster_probe.get_max_active_clusters")
def count_clusters(_template: Any, cluster_size: int, occupancy: int) -> int:
    return cards.shown().multi_processor_count * occupancy // cluster_size


@stands_in("flashinfer.autotune")
def without_tuning(*_: Any, **__: Any) -> contextlib.nullcontext[None]:
    return contextlib.nullcontext()
