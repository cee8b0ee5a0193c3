"""Keeps the output of every module in a forward pass, in SGLang and in transformers."""

import functools
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch

from graphgate_cpu.kernels.recorder import kept_whole


class Taps:
    """A hook on each of a model's modules. A graph's capture keeps each as a kernel."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._outputs: list[tuple[str, torch.Tensor]] = []
        for name, module in model.named_modules():
            if name:
                module.register_forward_hook(functools.partial(self._hook, name))

    def _hook(self, name: str, _module: object, _inputs: object, output: object) -> None:
        if isinstance(output, tuple | list) and output:
            output = output[0]
        if isinstance(output, torch.Tensor) and output.ndim > 1:
            kept_whole(self._keep)(name, output)

    def _keep(self, name: str, output: torch.Tensor) -> None:
        self._outputs.append((name, output.detach().to(torch.float32, copy=True)))

    def forget(self) -> None:
        self._outputs.clear()

    def save(self, folder: Path, **about: Any) -> None:
        """Write the outputs to a new file, in the order in which the modules returned.

        A module's first output is `NAME#1`, its second `NAME#2`, and so on.
        """
        calls: Counter[str] = Counter()
        arrays = {}
        for name, output in self._outputs:
            calls[name] += 1
            arrays[f"{name}#{calls[name]}"] = output.numpy()
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "draft").open("wb") as file:
            np.savez(file, **about, **arrays)
        (folder / "draft").rename(folder / f"{time.monotonic_ns():020}.npz")
        self.forget()
