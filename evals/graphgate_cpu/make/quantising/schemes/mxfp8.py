"""MXFP8: each 32 inputs of a row share a power of two. SGLang serves it only on a Blackwell."""

import torch
from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored
from graphgate_cpu.make.quantising.schemes import _fp8
from graphgate_cpu.make.shrink import Config

_TILE = (1, 32)
_EXPONENT_BIAS = 127


def _store(module: str, weight: Tensor, _config: Config) -> Stored | None:
    if len(weight) < _TILE[1] or weight.shape[1] % _TILE[1]:
        return None
    scales = _fp8.as_powers_of_two(_fp8.scales_of(weight, _TILE))
    stored, values = _fp8.rounded(weight, scales, _TILE)
    exponents = (scales.log2() + _EXPONENT_BIAS).round().to(torch.uint8)
    return Stored({f"{module}.weight": stored, f"{module}.weight_scale_inv": exponents}, values)


SCHEME = Scheme(
    config={"quant_method": "mxfp8", "activation_scheme": "dynamic", "weight_block_size": [1, 32]},
    # A real model's twin is shown an H100 unless its suite says otherwise, and would not be served.
    recognises=lambda _config: False,
    store=_store,
    left_out_key="ignored_layers",
)
