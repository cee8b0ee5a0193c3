"""Marks the cases whose real operators only Blackwell has."""

import torch

from cpu.gpu.tensors import IS_REAL


def on_blackwell(case):
    """Leave a case out on a real GPU of another kind."""
    if IS_REAL and torch.cuda.get_device_capability()[0] != 10:
        case.release = None
    return case
