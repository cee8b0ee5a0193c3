"""What every CPU server has: our platform, float32, a small KV pool, and loopback only."""

import os
import tempfile
from pathlib import Path

from graphgate.twins.devices import BOTH
from graphgate_cpu import PLATFORM
from graphgate_cpu.feature import Feature, Launch, always
from graphgate_cpu.features._shared import Function
from graphgate_cpu.patching.patches import Patch, Wrap
from graphgate_cpu.preload import ON_IMPORT


def _rendezvous_file(launch: Launch) -> str | None:
    """Name a file for the ranks to meet at, unless the caller has given them an address.

    Otherwise torch's rendezvous store listens on every interface, whatever --host says.
    """
    if launch.settings.on("dist-init-addr"):
        return None
    return Path(tempfile.mkdtemp(), "store").as_uri()


def _forking(choose: Function) -> Function:
    """Make the launcher fork. The DP controller starts its ranks from threads, so it spawns."""
    os.register_at_fork(after_in_child=lambda: choose("spawn", force=True))
    return lambda method, force=False: choose("fork", force=True)


def _patches() -> list[Patch]:
    return [
        Wrap(
            "multiprocessing:set_start_method",
            "a forked worker need not import SGLang again, and there is no CUDA to forbid it",
            _forking,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=always,
    devices=BOTH,
    flags={
        "served-model-name": lambda launch: launch.model,
        "device": lambda launch: launch.device,
        "dtype": "float32",
        "max-total-tokens": "8192",
        "chunked-prefill-size": "512",
        # SGLang's own choice holds back so much for activations that it can go below zero.
        "mem-fraction-static": "0.9",
        "sleep-on-idle": True,  # or an idle rank spins on a core that another needs
    },
    env={
        **ON_IMPORT,
        "SGLANG_PLATFORM": PLATFORM,
        "GLOO_SOCKET_IFNAME": "lo",
        "SGLANG_HOST_IP": "127.0.0.1",
        "SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE": _rendezvous_file,
    },
    patches=_patches,
)
