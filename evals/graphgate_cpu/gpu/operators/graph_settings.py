"""What SGLang's graphs ask of its compiled library."""

from torch import Tensor

from graphgate_cpu.gpu.table import stands_in


@stands_in("sgl_kernel.weak_ref_tensor")
def weak_ref_tensor(tensor: Tensor) -> Tensor:
    """Return an alias that keeps its memory, as the recorder's pool would give that away."""
    return tensor.detach()
