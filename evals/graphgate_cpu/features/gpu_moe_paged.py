"""Paged experts, which SGLang keeps on the host, in a file that lies in memory."""

import ctypes
import os
from typing import Any

from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature


def _prepare() -> None:
    """Supply `os.memfd_create`, which a Python lacks if it was built for an old C library."""
    if not hasattr(os, "memfd_create"):
        module: Any = os
        module.MFD_CLOEXEC = 1
        module.memfd_create = lambda name, flags: ctypes.CDLL(None).memfd_create(b"experts", flags)


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.on("enable-paged-experts"),
    devices=(CUDA,),
    prepare=_prepare,
)
