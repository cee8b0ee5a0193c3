"""FlashInfer's top-k, against a whole sort."""

import torch

from cpu.gpu.tensors import close, randn


def case_top_k():
    import flashinfer

    rows = randn(3, 4096, dtype=torch.float32)
    wanted = rows.sort(descending=True)
    values, places = flashinfer.top_k(rows, 5, sorted=True, deterministic=True)
    close(values, wanted.values[:, :5])
    close(places, wanted.indices[:, :5])
    _, unsorted = flashinfer.top_k(rows, 5)
    close(unsorted.sort().values, places.sort().values)
