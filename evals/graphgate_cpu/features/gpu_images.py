"""Images that SGLang prepares on the GPU get the very pixels that transformers gets on a CPU."""

from typing import Any

from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature
from graphgate_cpu.features._shared import Function
from graphgate_cpu.patching.patches import Patch, Wrap


def _as_on_a_cpu(resize: Function) -> Function:
    import torch

    from graphgate_cpu.gpu import placement

    def call(inpt: Any, *args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            resized = resize(inpt, *args, **kwargs)
        if torch.is_tensor(inpt) and placement.is_on_gpu(inpt):
            placement.mark(resized)
        return resized

    return call


def _patches() -> list[Patch]:
    return [
        Wrap(
            "torchvision.transforms.v2.functional:resize",
            "on a GPU it rounds some pixels the other way, which would look like a fault",
            _as_on_a_cpu,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: bool(launch.config.get("vision_config")),
    devices=(CUDA,),
    patches=_patches,
)
