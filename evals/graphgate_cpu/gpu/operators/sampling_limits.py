"""FlashInfer's samplers and renormalisers, for the temperature, `top_k`, `top_p` and `min_p`.

Each draws from torch's default generator. None is for a request with a seed, which SGLang samples
in PyTorch.
"""

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if, verifying


@stands_in("flashinfer.softmax")
def softmax(logits: Tensor, temperature: Tensor | float) -> Tensor:
    """Return each row's chances at its temperature."""
    temperatures = _for_each_row(temperature, logits, torch.float32)
    return (logits.float() / temperatures[:, None]).softmax(-1)


@stands_in("flashinfer.top_k_renorm_probs", "sgl_kernel.top_k_renorm_prob")
def renormalise_top_k(probs: Tensor, top_k: Tensor | int, is_deterministic: bool = False) -> Tensor:
    return verifying.keep_top_k(probs.float(), _for_each_row(top_k, probs, torch.int32))


@stands_in("flashinfer.top_p_renorm_probs", "sgl_kernel.top_p_renorm_prob")
def renormalise_top_p(
    probs: Tensor, top_p: Tensor | float, is_deterministic: bool = False
) -> Tensor:
    return verifying.keep_top_p(probs.float(), _for_each_row(top_p, probs, torch.float32))


@stands_in("flashinfer.top_k_top_p_sampling_from_probs")
def sample_top_k_and_p(
    probs: Tensor,
    top_k: Tensor | int,
    top_p: Tensor | float,
    *,
    filter_apply_order: str = "top_k_first",
    deterministic: bool = True,
) -> Tensor:
    """Draw a token that both limits allow. Unless they are joint, `top_p` is of what is left."""
    refuse_if(filter_apply_order not in ("joint", "top_k_first"), f"`{filter_apply_order}` limits")
    likeliest = renormalise_top_k(probs, top_k)
    if filter_apply_order == "joint":
        return _drawn(renormalise_top_p(probs, top_p) * (likeliest > 0))
    return _drawn(renormalise_top_p(likeliest, top_p))


@stands_in("flashinfer.min_p_sampling_from_probs")
def sample_min_p(probs: Tensor, min_p: Tensor | float, *, deterministic: bool = True) -> Tensor:
    return _drawn(verifying.keep_min_p(probs.float(), _for_each_row(min_p, probs, torch.float32)))


def _for_each_row(limit: Tensor | float, probs: Tensor, dtype: torch.dtype) -> Tensor:
    """Return a limit for each row, in the type that FlashInfer casts it to."""
    if isinstance(limit, Tensor):
        return limit.to(dtype).expand(len(probs))
    return probs.new_full((len(probs),), limit, dtype=dtype)


def _drawn(weights: Tensor) -> Tensor:
    """Draw a token of each row. A row of NaNs gives some token, as on a GPU, and no error."""
    waits = torch.empty_like(weights).exponential_().clamp_min(torch.finfo(weights.dtype).tiny)
    return (weights / waits).argmax(-1).int()
