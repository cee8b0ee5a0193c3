"""FP8 with static scales, for the KV cache too, as NVIDIA's Model Optimizer exports it."""

from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored
from graphgate_cpu.make.quantising.schemes import _per_tensor
from graphgate_cpu.make.shrink import Config

# Values still fit FP8 with no scale. SGLang turns that cache on unasked, and drops Qwen3's scales.
_GAIN_OF_VALUES = 16.0


def _recognises(config: Config) -> bool:
    return config.get("quant_method") == "modelopt" and config.get("quant_algo") == "FP8"


def _store(module: str, weight: Tensor, config: Config) -> Stored | None:
    gain = _GAIN_OF_VALUES if config.get("kv_cache_scheme") else None
    return _per_tensor.stored(module, weight, is_static=True, gain_of_values=gain)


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
