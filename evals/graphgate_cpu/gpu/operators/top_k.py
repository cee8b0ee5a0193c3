"""FlashInfer's choice of each row's largest values."""

from torch import Tensor

from graphgate_cpu.gpu.table import stands_in


@stands_in("flashinfer.top_k")
def top_k(
    input: Tensor, k: int, sorted: bool = False, deterministic: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the values and their places. Unless they are to be sorted, the smallest comes first.

    So code that counts on an order which it did not ask for goes wrong here too.
    """
    values, places = input.topk(k)
    if sorted:
        return values, places
    return values.flip(-1), places.flip(-1)
