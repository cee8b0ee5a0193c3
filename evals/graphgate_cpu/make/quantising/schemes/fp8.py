"""FP8 with one scale for each weight, and a static one for its input, as AutoFP8 writes it."""

from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored
from graphgate_cpu.make.quantising.schemes import _per_tensor
from graphgate_cpu.make.shrink import Config

_GAIN_OF_VALUES = 256.0  # so that they overflow FP8 if their scale is lost


def _recognises(config: Config) -> bool:
    if config.get("quant_method") != "fp8" or config.get("weight_block_size"):
        return False
    return config.get("activation_scheme") in ("static", "dynamic")


def _store(module: str, weight: Tensor, config: Config) -> Stored | None:
    is_static = config["activation_scheme"] == "static"
    gain = _GAIN_OF_VALUES if config.get("kv_cache_scheme") == "static" else None
    return _per_tensor.stored(module, weight, is_static=is_static, gain_of_values=gain)


SCHEME = Scheme(
    config={"quant_method": "fp8", "activation_scheme": "static"},
    recognises=_recognises,
    store=_store,
    left_out_key="ignored_layers",
)
