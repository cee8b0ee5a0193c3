"""This machine's NVIDIA GPUs, through NVML, and who gets which."""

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
    index: int
    total: int
    free: int

    @property
    def is_idle(self) -> bool:
        return self.total - self.free < _IDLE_BYTES


def visible(env: Mapping[str, str] | None = None) -> list[Gpu]:
    """A fresh reading of the GPUs that a process with these variables sees, in its order."""
    try:
        pynvml.nvmlInit()
        gpus, uuids = [], []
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
    return [
        gpu
        for name in map(str.strip, listed.split(","))
        for gpu, uuid in zip(gpus, uuids, strict=True)
        if name == str(gpu.index) or (name.startswith("GPU-") and uuid.startswith(name))
    ]


def describe() -> list[str]:
    """The driver and the kinds of GPU, which is all of the hardware that answers depend on."""
    with contextlib.suppress(pynvml.NVMLError):
        handles = [pynvml.nvmlDeviceGetHandleByIndex(gpu.index) for gpu in visible()]
        names = sorted({str(pynvml.nvmlDeviceGetName(handle)) for handle in handles})
        return [str(pynvml.nvmlSystemGetDriverVersion()), *names] if names else []
    return []


def busy(env: Mapping[str, str], count: int) -> str:
    """Which of the first GPUs are in use, and by whom, as far as the driver tells."""
    found = []
    for gpu in visible(env)[:count] if count else ():
        if not gpu.is_idle:
            by = ", ".join(_holders(gpu)) or "processes that can't be seen from here"
            used = (gpu.total - gpu.free) // MIB
            found.append(f"GPU {gpu.index} has {used:,} MiB in use by {by}")
    return "; ".join(found)


def _holders(gpu: Gpu) -> list[str]:
    found = []
    with contextlib.suppress(pynvml.NVMLError):
        handle = pynvml.nvmlDeviceGetHandleByIndex(gpu.index)
        for holder in pynvml.nvmlDeviceGetComputeRunningProcesses(handle):
            found.append(f"pid {holder.pid}")
            with contextlib.suppress(psutil.Error):
                found[-1] += f" ({psutil.Process(holder.pid).name()})"
    return found


def taken_since(before: list[Gpu], env: Mapping[str, str]) -> dict[int, int]:
    """The bytes that a launch took, on each GPU that it uses."""
    now = {gpu.index: gpu.free for gpu in visible(env)} if before else {}
    taken = {gpu.index: gpu.free - now.get(gpu.index, gpu.free) for gpu in before}
    return {index: size for index, size in taken.items() if size > _SLACK_BYTES}


async def memory_returned(before: list[Gpu], env: Mapping[str, str], timeout: float = 60) -> bool:
    """The driver frees a dead process's memory late, and the next server would get less."""

    def is_back() -> bool:
        taken = taken_since(before, env)
        # Idle will do: on a GB300 the system may keep some of a GPU's memory for itself.
        return all(gpu.is_idle or gpu.index not in taken for gpu in visible(env))

    return await wait_until(is_back, timeout)


class Pool:
    """Lets variants run side by side, where idle GPUs or cores suffice for two of them or more."""

    def __init__(self, needs: list[int], cores: int = 0) -> None:
        """`needs` has each variant's count of GPUs, or of `cores`: 0 if we can't place it."""
        shareable, self._free, self._has_gpus = (
            len(needs) > 1 and all(needs),
            [*range(cores)],
            not cores,
        )
        if shareable and not cores:
            self._free = [gpu.index for gpu in visible() if gpu.is_idle]
        self._shared = shareable and max(sum(sorted(needs)[:2]), *needs) <= len(self._free)
        self._queue = asyncio.Lock()  # fair, so variants start in the suite's order
        self._returned = asyncio.Event()

    @contextlib.asynccontextmanager
    async def lease(self, count: int) -> AsyncIterator[dict[str, str]]:
        """Wait for a turn, and give the variables that confine a server to its GPUs."""
        async with self._queue:
            if not self._shared:
                yield {}
                return
            while len(self._free) < count:
                self._returned.clear()
                await self._returned.wait()
            mine, self._free = self._free[:count], self._free[count:]
        try:
            devices = ",".join(map(str, mine))
            placement = {"CUDA_VISIBLE_DEVICES": devices, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
            yield placement if self._has_gpus else {}
        finally:
            self._free = sorted(self._free + mine)
            self._returned.set()
