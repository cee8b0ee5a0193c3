"""The places in which SGLang keeps a prefix: its KV pool, and HiCache's host pool and store."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from graphgate.engine.server_info import ServerInfo

# As SGLang's replies and metrics name them.
DEVICE = "device"
HOST = "host"
STORAGE = "storage"

HICACHE = "enable-hierarchical-cache"
STORE = "hicache-storage-backend"
LINKER = "enable-unified-cache-external-linker"  # a store with no host pool before it
_MOST_TO_FILL = 2**16  # tokens, which take a GPU a few seconds
_SIZED_IN_GIGABYTES = 2**40  # stands for the tokens of a host pool that is too large to fill
_STORE_FOLDER = "SGLANG_HICACHE_FILE_BACKEND_STORAGE_DIR"
_HAS_FILE_STORE = re.compile(rf"--{STORE}[ =](?:fast_)?file\b")
_NAMES_A_FOLDER = re.compile(r"file[-_]storage[-_]path|extra-config[ =]@")


@dataclass(frozen=True)
class Tiers:
    """How many tokens each tier of one rank's prefix cache holds. 0 is for none, or not known."""

    device: int = 0
    host: int = 0
    has_store: bool = False  # and waits for it, so that a hit there is no matter of luck
    write_policy: str = "write_through"
    is_linked: bool = False  # straight to its store. 0.5.23 counts those hits as the host's
    device_may_grow: bool = False  # in unified memory, it takes pages from a model's other pools

    @classmethod
    def of(cls, info: ServerInfo) -> Self:
        """Read the tiers from a live server's account of itself."""
        if info.disable_radix_cache:
            return cls()
        device = info.max_total_num_tokens or 0
        said = info.resolved
        if not said.get("enable_hierarchical_cache"):
            is_linked = bool(said.get("enable_unified_cache_external_linker"))
            return cls(
                device,
                has_store=is_linked,
                is_linked=is_linked,
                device_may_grow=bool(said.get("enable_unified_memory")),
            )
        host = int(device * (said.get("hicache_ratio") or 0))
        if said.get("hicache_size"):
            host = _SIZED_IN_GIGABYTES
        if said.get("hicache_host_memory_mode") == "buffer_only":  # prefixes only pass through it
            host = 0
        waits_for_its_store = said.get("hicache_storage_prefetch_policy") != "best_effort"
        has_store = bool(said.get("hicache_storage_backend")) and waits_for_its_store
        return cls(device, host, has_store, said.get("hicache_write_policy") or cls.write_policy)

    @property
    def visits(self) -> int:
        """Return how often a prompt is sent before it is copied to the next tier."""
        return 2 if self.write_policy == "write_through_selective" else 1

    def tokens_above(self, tier: str | None) -> int:
        """Count the tokens that push a prefix down to a tier. None is for out of the KV pool.

        Return 0 if there is no such tier, or if it is too costly to reach.
        """
        tokens = self.device
        if tier == STORAGE:
            tokens += self.host
        is_there = {None: True, HOST: self.host > 0, STORAGE: self.has_store}[tier]
        if is_there and tokens <= _MOST_TO_FILL:
            return tokens
        return 0


def folders_needed_by(command: Sequence[str]) -> list[str]:
    """Name the variables by which a command is to be given an empty folder of its own.

    Every file store would otherwise be /tmp/hicache, where one build reads what another wrote.
    """
    line = " ".join(command)
    if _HAS_FILE_STORE.search(line) and not _NAMES_A_FOLDER.search(line):
        return [_STORE_FOLDER]
    return []
