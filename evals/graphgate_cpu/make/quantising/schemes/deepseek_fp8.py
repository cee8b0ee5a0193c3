"""FP8 with a power of two for each block of 32 by 32, under DeepSeek-V4.1's own names.

The published routed experts are FP4. A twin's are FP8, like its other weights.
"""

import torch
from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored
from graphgate_cpu.make.quantising.schemes import _fp8
from graphgate_cpu.make.shrink import Config

_BLOCK = (32, 32)
_CONFIG = {
    "quant_method": "fp8",
    "activation_scheme": "dynamic",
    "weight_block_size": list(_BLOCK),
    "scale_fmt": "ue8m0",
}


def _recognises(config: Config) -> bool:
    return all(config.get(key) == value for key, value in _CONFIG.items())


def _store(module: str, weight: Tensor, _config: Config) -> Stored:
    scales = _fp8.as_powers_of_two(_fp8.scales_of(weight, _BLOCK))
    stored, values = _fp8.rounded(weight, scales, _BLOCK)
    tensors = {f"{module}.weight": stored, f"{module}.scale": scales.to(torch.float8_e8m0fnu)}
    return Stored(tensors, values)


SCHEME = Scheme(
    config=_CONFIG,
    recognises=_recognises,
    store=_store,
    left_out_key="not_quantised",  # SGLang reads no such list, as it knows which those are
    modules=r"^(layers|mtp)\.\d+\.(attn\.(w\w+|indexer\.wq_b)|ffn\..*\.w\d|engram\.wkv|main_proj)$",
    sizes={"moe_intermediate_size": 128},  # a block for each of four ranks
)
