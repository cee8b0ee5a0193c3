"""`--device cuda`: SGLang is shown a GPU, and takes the branches that a GPU server takes."""

from graphgate.twins.devices import CUDA
from graphgate_cpu import PLATFORM_CLASS_VARIABLE
from graphgate_cpu.feature import Feature, always
from graphgate_cpu.features import base
from graphgate_cpu.features._shared import NO_GRAPHS
from graphgate_cpu.patching.patches import Patch, Wrap


def _prepare() -> None:
    from graphgate_cpu.gpu import showing

    showing.install()


def _patches() -> list[Patch]:
    from graphgate_cpu.gpu import placement, showing

    return [
        Wrap(
            "torchvision.transforms.v2.functional:resize",
            "a GPU rounds an image's pixels otherwise than the oracle does",
            placement.as_on_the_host,
        ),
        Wrap(
            "sglang.kernels.jit.utils.compile.loader:load_jit",
            "it compiles CUDA",
            showing.with_stand_ins,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=always,
    devices=(CUDA,),
    requires=(base.FEATURE,),
    flags={
        **NO_GRAPHS,
        "max-running-requests": "16",
        # With more, a split of a short prompt has one block, and a wrong rescale would not show.
        "triton-attention-num-kv-splits": "2",
        "disable-flashinfer-autotune": True,  # it times a GPU
        "mm-feature-transport": "cpu",  # the default needs CUDA's IPC
    },
    env={PLATFORM_CLASS_VARIABLE: "sglang.srt.platforms.cuda.CudaSRTPlatform"},
    prepare=_prepare,
    patches=_patches,
)
