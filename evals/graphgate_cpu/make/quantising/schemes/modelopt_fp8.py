"""FP8 with static scales, for the KV cache too, as NVIDIA's Model Optimizer exports it."""

from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored
from graphgate_cpu.make.quantising.schemes import _per_tensor
from graphgate_cpu.make.shrink import Config


def _recognises(config: Config) -> bool:
    return config.get("quant_method") == "modelopt" and config.get("quant_algo") == "FP8"


def _store(module: str, weight: Tensor, config: Config) -> Stored | None:
    scales_cache = bool(config.get("kv_cache_scheme"))
    return _per_tensor.stored(module, weight, is_static=True, scales_cache=scales_cache)


SCHEME = Scheme(
    config={
        "quant_method": "modelopt",
        "quant_algo": "FP8",
        "kv_cache_scheme": {"dynamic": False, "num_bits": 8, "type": "float"},
        "ignore": ["lm_head"],
    },
    recognises=_recognises,
    store=_store,
    left_out_key="ignore",
)
