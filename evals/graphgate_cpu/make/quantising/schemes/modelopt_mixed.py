"""Model Optimizer's mix of formats, with one named for each module, for DeepSeek-V3's layers."""

from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored, UnfitError
from graphgate_cpu.make.quantising.schemes import block_fp8, modelopt_fp8, mxfp8
from graphgate_cpu.make.shrink import Config

_SCHEMES = {"FP8": modelopt_fp8.SCHEME, "FP8_PB_WO": block_fp8.SCHEME, "MXFP8": mxfp8.SCHEME}
_ATTENTION = ("q_a_proj", "q_b_proj", "kv_a_proj_with_mqa", "kv_b_proj", "o_proj")
_MLP = ("gate_proj", "up_proj", "down_proj", "gate_up_proj")  # SGLang looks up the fused one
_LAYERS = 4  # of which the first has no experts


def _formats() -> dict[str, Config]:
    """Name each module's format. A layer's routed experts share one."""
    formats = {}
    for number in range(_LAYERS):
        layer = f"model.layers.{number}"
        for name in _ATTENTION:
            formats[f"{layer}.self_attn.{name}"] = "FP8_PB_WO"
        if number == 0:
            formats |= {f"{layer}.mlp.{name}": "MXFP8" for name in _MLP}
        else:
            formats[f"{layer}.mlp.experts"] = "FP8"
            formats |= {f"{layer}.mlp.shared_experts.{name}": "FP8" for name in _MLP}
    return {module: {"quant_algo": name} for module, name in formats.items()}


def _store(module: str, weight: Tensor, config: Config) -> Stored | None:
    for listed, settings in config["quantized_layers"].items():
        if f"{module}.".startswith(f"{listed}."):
            return _SCHEMES[settings["quant_algo"]].store(module, weight, {})
    raise UnfitError(f"the scheme names only DeepSeek-V3's modules, and {module} is none of them")


SCHEME = Scheme(
    config={
        "quant_method": "modelopt_mixed",
        "quant_algo": "MIXED_PRECISION",
        "kv_cache_quant_algo": None,
        "quantized_layers": _formats(),
    },
    recognises=lambda _config: False,  # a real model's list is for its own layers
    store=_store,
    left_out_key="ignore",
)
