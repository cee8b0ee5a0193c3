"""The stand-in for PyTorch's product of FP8 matrices, against that product itself."""

import torch

from cpu.gpu.tensors import close, randn


def case_scaled_mm():
    from graphgate_cpu.gpu import table

    rows = randn(16, 64, dtype=torch.float8_e4m3fn)
    weight = randn(32, 64, dtype=torch.float8_e4m3fn).T
    options = {
        "scale_a": torch.tensor([0.5], device="cuda"),
        "scale_b": torch.tensor([0.03], device="cuda"),
        "out_dtype": torch.float32,
    }
    on_the_host = {key: value.cpu() for key, value in options.items() if key != "out_dtype"}
    got = table.operator("torch._scaled_mm")(rows.cpu(), weight.cpu(), **options | on_the_host)
    close(got, torch._scaled_mm(rows, weight, **options))
