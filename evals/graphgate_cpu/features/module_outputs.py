"""Saves the output of every module in each forward pass, if a variable names a folder for that.

SGLang's own tensor dumper turns graphs off. These hooks are attached before the capture, and the
recorder keeps each one as a kernel, so a replay saves what the graph really computed.
"""

import os
from pathlib import Path
from typing import Any

from graphgate.twins.devices import BOTH
from graphgate_cpu.feature import Feature
from graphgate_cpu.features._shared import Function
from graphgate_cpu.patching.patches import Patch, Wrap

_FOLDER = "GRAPHGATE_CPU_TAPS"
_RUNNER = "sglang.srt.model_executor.model_runner:ModelRunner"


def _attaching(load: Function) -> Function:
    """Attach the taps to a runner's model as soon as it is loaded."""
    from graphgate_cpu.taps import Taps

    def load_and_attach(runner: Any, *args: Any, **kwargs: Any) -> None:
        load(runner, *args, **kwargs)
        runner.graphgate_taps = Taps(runner.model)

    return load_and_attach


def _saving(forward: Function) -> Function:
    """Save what the taps took in each forward pass that can be compared with another side's."""

    def forward_and_save(runner: Any, forward_batch: Any, *args: Any, **kwargs: Any) -> Any:
        taps = runner.graphgate_taps
        taps.forget()
        if not _is_comparable(forward_batch):
            return forward(runner, forward_batch, *args, **kwargs)
        # These are read first, as the forward pass pads the positions and clamps the ids.
        positions = forward_batch.positions.numpy().copy()
        is_image = (forward_batch.input_ids >= runner.model_config.vocab_size).numpy()
        is_decode = forward_batch.forward_mode.is_decode()
        result = forward(runner, forward_batch, *args, **kwargs)
        folder = Path(os.environ[_FOLDER])
        taps.save(folder, is_decode=is_decode, positions=positions, is_image=is_image)
        return result

    return forward_and_save


def _is_comparable(batch: Any) -> bool:
    """Say whether this is the first rank's plain prefill or decode of a single request."""
    import torch

    mode = batch.forward_mode
    is_plain = mode.is_decode() or (mode.is_extend() and not mode.is_target_verify())
    return bool(is_plain and batch.batch_size == 1 and torch.distributed.get_rank() == 0)


def _patches() -> list[Patch]:
    return [
        Wrap(f"{_RUNNER}.load_model", "--forward-hooks are attached after the capture", _attaching),
        Wrap(f"{_RUNNER}.forward", "each pass is saved with the positions of its tokens", _saving),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: bool(launch.settings.env.get(_FOLDER)),
    devices=BOTH,
    patches=_patches,
)
