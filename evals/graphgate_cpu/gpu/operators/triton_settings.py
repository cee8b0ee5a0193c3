"""What SGLang asks before it launches its Triton kernels."""

from graphgate_cpu.gpu.table import stands_in


@stands_in("sgl_kernel.is_arch_support_pdl")
def may_launch_early() -> bool:
    """Say that a kernel may start before the last has ended, as on every card that we show."""
    return True
