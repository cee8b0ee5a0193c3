"""NVFP4 as NVIDIA's ModelOpt stores it: FP4, with an FP8 scale for 16 inputs and one for all."""

from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored
from graphgate_cpu.make.quantising.schemes import _compressed, _fused, _integers
from graphgate_cpu.make.shrink import Config


def _recognises(config: Config) -> bool:
    is_nvfp4 = config.get("quant_method") == "modelopt" and config.get("quant_algo") == "NVFP4"
    return is_nvfp4 and not config.get("kv_cache_scheme")


def _store(module: str, weight: Tensor, _config: Config) -> Stored | None:
    if not _integers.fits(weight):
        return None
    parts, values = _compressed.compressed(module, weight, _compressed.NVFP4)
    tensors = {
        f"{module}.weight": parts["weight_packed"],
        f"{module}.weight_scale": parts["weight_scale"],
        f"{module}.weight_scale_2": 1 / parts["weight_global_scale"][0],
        f"{module}.input_scale": _fused.bound(module)[0] / 64,
    }
    return Stored(tensors, values)


SCHEME = Scheme(
    config={
        "quant_method": "modelopt",
        "quant_algo": "NVFP4",
        "group_size": 16,
        "ignore": ["lm_head", "*.gate", "*_gate"],
    },
    recognises=_recognises,
    store=_store,
    left_out_key="ignore",
    modules=_integers.WITH_HEAD,
)
