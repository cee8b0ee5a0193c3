"""FP8 with a scale for each block of a weight, as DeepSeek and Qwen publish their models."""

from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored
from graphgate_cpu.make.quantising.schemes import _fp8
from graphgate_cpu.make.shrink import Config

_BLOCK = (128, 128)


def _recognises(config: Config) -> bool:
    return config.get("quant_method") == "fp8" and config.get("weight_block_size") == list(_BLOCK)


def _store(module: str, weight: Tensor, config: Config) -> Stored | None:
    outputs, inputs = weight.shape[-2:]
    if outputs < _BLOCK[0] or inputs % _BLOCK[1]:
        return None
    scales = _fp8.scales_of(weight, _BLOCK)
    if config.get("scale_fmt") == "ue8m0":
        scales = _fp8.as_powers_of_two(scales)
    stored, values = _fp8.rounded(weight, scales, _BLOCK)
    if weight.ndim == 3:  # all of a layer's experts, as Qwen3-VL has them
        return Stored({module: stored, f"{module}_scale_inv": scales}, values)
    return Stored({f"{module}.weight": stored, f"{module}.weight_scale_inv": scales}, values)


SCHEME = Scheme(
    config={
        "quant_method": "fp8",
        "fmt": "e4m3",
        "activation_scheme": "dynamic",
        "weight_block_size": list(_BLOCK),
    },
    recognises=_recognises,
    store=_store,
    left_out_key="modules_to_not_convert",
    takes_stacked_experts=True,
)
