"""Simulated GPUs. SCRIPTED_GPUS names a folder that has a file "total used", in MiB, for each."""

import os
from pathlib import Path
from types import SimpleNamespace


class NVMLError(Exception):
    pass


def _files():
    return sorted(Path(os.environ["SCRIPTED_GPUS"]).glob("gpu-?"))


def nvmlInit():
    if "SCRIPTED_GPUS" not in os.environ:
        raise NVMLError


def nvmlDeviceGetCount():
    return len(_files())


def nvmlDeviceGetHandleByIndex(index):
    return _files()[index]


def nvmlDeviceGetUUID(handle):
    return f"GPU-{handle.name}"


def nvmlDeviceGetMemoryInfo(handle):
    total, used, *owner = map(int, handle.read_text().split())
    if owner and not Path(f"/proc/{owner[0]}").exists():
        used = 0
    return SimpleNamespace(total=total << 20, free=(total - used) << 20)


def nvmlDeviceGetComputeRunningProcesses(handle):
    return [SimpleNamespace(pid=int(pid)) for pid in handle.read_text().split()[2:]]


def nvmlDeviceGetName(_):
    return os.environ.get("SCRIPTED_GPU_NAME", "Scripted L4")


def nvmlSystemGetDriverVersion():
    return "1.0"
