"""Reads this machine's NVIDIA GPUs through NVML, and shares them out among variants."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

import psutil
import pynvml

from graphgate.launch.process import wait_until

MIB = 2**20
_IDLE_BYTES = 2048 * MIB  # the driver itself reserves up to about 1 GiB on a large card
_SLACK_BYTES = 256 * MIB


@dataclass(frozen=True)
class Gpu:
    """One reading of a GPU's memory, in bytes."""

    index: int
    total: int
    free: int

    @property
    def is_idle(self) -> bool:
        return self.total - self.free < _IDLE_BYTES


def visible(env: Mapping[str, str] | None = None) -> list[Gpu]:
    """Take a fresh reading of the GPUs that a process with these variables sees, in its order."""
    gpus = []
    uuids = []
    try:
        pynvml.nvmlInit()
        for index in range(pynvml.nvmlDeviceGetCount()):
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
            gpus.append(Gpu(index, memory.total, memory.free))
            uuids.append(pynvml.nvmlDeviceGetUUID(handle))
    except pynvml.NVMLError:
        return []
    listed = {**os.environ, **(env or {})}.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return gpus
    selected = []
    for entry in listed.split(","):
        name = entry.strip()  # an index, or the start of a UUID
        for gpu, uuid in zip(gpus, uuids, strict=True):
            if name == str(gpu.index) or (name.startswith("GPU-") and uuid.startswith(name)):
                selected.append(gpu)
    return selected


def describe() -> list[str]:
    """Name the driver and the kinds of GPU, which is all of the hardware that answers depend on."""
    with contextlib.suppress(pynvml.NVMLError):
        handles = [pynvml.nvmlDeviceGetHandleByIndex(gpu.index) for gpu in visible()]
        names = sorted({str(pynvml.nvmlDeviceGetName(handle)) for handle in handles})
        if names:
            return [str(pynvml.nvmlSystemGetDriverVersion()), *names]
    return []


def busy(env: Mapping[str, str], count: int) -> str:
    """Say which of the first `count` GPUs are in use, and by whom, as far as the driver tells."""
    if not count:
        return ""
    clauses = []
    for gpu in visible(env)[:count]:
        if not gpu.is_idle:
            holders = ", ".join(_holders(gpu)) or "processes that can't be seen from here"
            used = (gpu.total - gpu.free) // MIB
            clauses.append(f"GPU {gpu.index} has {used:,} MiB in use by {holders}")
    return "; ".join(clauses)


def _holders(gpu: Gpu) -> list[str]:
    """Describe each process that computes on a GPU: its id, and its name if that can be read."""
    descriptions = []
    with contextlib.suppress(pynvml.NVMLError):
        handle = pynvml.nvmlDeviceGetHandleByIndex(gpu.index)
        for holder in pynvml.nvmlDeviceGetComputeRunningProcesses(handle):
            description = f"pid {holder.pid}"
            with contextlib.suppress(psutil.Error):
                description += f" ({psutil.Process(holder.pid).name()})"
            descriptions.append(description)
    return descriptions


def taken_since(before: list[Gpu], env: Mapping[str, str]) -> dict[int, int]:
    """Return the bytes that a launch took since the reading `before`, on each GPU that it uses."""
    if not before:
        return {}
    free_now = {gpu.index: gpu.free for gpu in visible(env)}
    taken = {gpu.index: gpu.free - free_now.get(gpu.index, gpu.free) for gpu in before}
    return {index: size for index, size in taken.items() if size > _SLACK_BYTES}


async def memory_returned(before: list[Gpu], env: Mapping[str, str], timeout: float = 60) -> bool:
    """Wait until the memory taken since `before` is free again, and say whether it came back.

    The driver frees a dead process's memory late, and the next server would get less.
    """

    def is_back() -> bool:
        taken = taken_since(before, env)
        # Idle will do: on a GB300 the system may keep some of a GPU's memory for itself.
        return all(gpu.is_idle or gpu.index not in taken for gpu in visible(env))

    return await wait_until(is_back, timeout)


class Pool:
    """Lets variants run side by side, where idle GPUs or cores suffice for two of them or more."""

    def __init__(self, needs: list[int], cores: int = 0) -> None:
        """Share out the idle GPUs or, if `cores` is given, that many cores.

        `needs` has each variant's count of GPUs or of cores: 0 if we can't place it.
        """
        self._has_gpus = not cores
        self._free = list(range(cores))
        self.room = 0  # how many are shared out. With 0, variants run one after another
        if len(needs) > 1 and all(needs):
            if self._has_gpus:
                self._free = [gpu.index for gpu in visible() if gpu.is_idle]
            two_smallest = sum(sorted(needs)[:2])
            if max(two_smallest, *needs) <= len(self._free):
                self.room = len(self._free)
        self._queue = asyncio.Lock()  # fair, so variants start in the suite's order
        self._returned = asyncio.Event()

    @contextlib.asynccontextmanager
    async def lease(self, count: int) -> AsyncIterator[dict[str, str]]:
        """Wait for a turn, and give the variables that confine a server to its GPUs."""
        async with self._queue:
            if not self.room:
                yield {}
                return
            while len(self._free) < count:
                self._returned.clear()
                await self._returned.wait()
            leased = self._free[:count]
            self._free = self._free[count:]
        try:
            if self._has_gpus:
                devices = ",".join(map(str, leased))
                yield {"CUDA_VISIBLE_DEVICES": devices, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
            else:
                yield {}
        finally:
            self._free = sorted(self._free + leased)
            self._returned.set()
