"""What SGLang asks Blackwell's softmax in order to choose the size of its blocks."""

from graphgate_cpu.gpu.table import stands_in


@stands_in("jit.sampling_softmax.occupancy")
def blocks_per_multiprocessor(_template: tuple[str, ...]) -> int:
    return 1
