"""SGLang's own cache of compiled Triton kernels, which LoRA's kernels have under CUDA."""

from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature, always
from graphgate_cpu.patching.patches import Patch, Rewrite


def _patches() -> list[Patch]:
    return [
        Rewrite(
            "sglang.srt.utils.triton_utils:CachedKernel.__init__",
            "a kernel that is to be interpreted is of another class",
            "isinstance(fn, triton.runtime.jit.JITFunction)",
            True,
            formerly="sglang.srt.utils.common:CachedKernel.__init__",
        ),
    ]


FEATURE = Feature(__name__, applies=always, devices=(CUDA,), patches=_patches)
