"""Saves the output of every module in each forward pass, in SGLang and in transformers.

SGLang's own tensor dumper turns graphs off. These hooks are attached before the capture, and the
recorder keeps each one as a kernel, so a replay saves what the graph really computed.
"""

import functools
import os
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from graphgate_cpu import TAPS_FOLDER
from graphgate_cpu.patching import Patch
from graphgate_cpu.recorder import kept_whole


class Taps:
    def __init__(self, model: torch.nn.Module) -> None:
        self._outputs: list[tuple[str, torch.Tensor]] = []
        for name, module in model.named_modules():
            if name:
                module.register_forward_hook(functools.partial(self._hook, name))

    def _hook(self, name: str, _module: object, _inputs: object, output: object) -> None:
        first = output[0] if isinstance(output, tuple | list) and output else output
        if isinstance(first, torch.Tensor) and first.ndim > 1:
            kept_whole(self._keep)(name, first)

    def _keep(self, name: str, output: torch.Tensor) -> None:
        self._outputs.append((name, output.detach().to(torch.float32, copy=True)))

    def forget(self) -> None:
        self._outputs.clear()

    def save(self, folder: Path, **about: Any) -> None:
        """In the order in which the modules returned. One that ran again gets `#2`, and so on."""
        calls, arrays = Counter[str](), {}
        for name, output in self._outputs:
            calls[name] += 1
            arrays[f"{name}#{calls[name]}"] = output.numpy()
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "draft").open("wb") as file:
            np.savez(file, **about, **arrays)
        (folder / "draft").rename(folder / f"{time.monotonic_ns():020}.npz")
        self.forget()


def _attaching(load: Callable[..., None]) -> Callable[..., None]:
    def load_and_attach(runner: Any, *args: Any, **kwargs: Any) -> None:
        load(runner, *args, **kwargs)
        runner.graphgate_taps = Taps(runner.model)

    return load_and_attach


def _saving(forward: Callable[..., Any]) -> Callable[..., Any]:
    def forward_and_save(runner: Any, batch: Any, *args: Any, **kwargs: Any) -> Any:
        mode, taps = batch.forward_mode, runner.graphgate_taps
        is_plain = mode.is_decode() or (mode.is_extend() and not mode.is_target_verify())
        is_saved = is_plain and batch.batch_size == 1 and torch.distributed.get_rank() == 0
        about = {}
        if is_saved:  # now, as the forward pass pads the positions and clamps the ids
            is_image = batch.input_ids >= runner.model_config.vocab_size
            about = {"positions": batch.positions.numpy().copy(), "is_image": is_image.numpy()}
        taps.forget()
        result = forward(runner, batch, *args, **kwargs)
        if is_saved:
            taps.save(Path(os.environ[TAPS_FOLDER]), is_decode=mode.is_decode(), **about)
        return result

    return forward_and_save


_RUNNER = "sglang.srt.model_executor.model_runner:ModelRunner"
PATCHES = [
    Patch(f"{_RUNNER}.load_model", "--forward-hooks are attached after the capture", _attaching),
    Patch(f"{_RUNNER}.forward", "each pass is saved with the positions of its tokens", _saving),
]
