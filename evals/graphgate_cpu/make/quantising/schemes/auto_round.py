"""AutoRound in GPTQ's layout. `extra_config` gives some modules other settings, or 16 bits."""

import re

from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored, UnfitError
from graphgate_cpu.make.quantising.schemes import _integers
from graphgate_cpu.make.shrink import Config

_PACKING = "auto_round:auto_gptq"
_PLAIN_BITS = 16


def _recognises(config: Config) -> bool:
    if config.get("quant_method") != "auto-round" or config.get("data_type", "int") != "int":
        return False
    of_modules: list[Config] = [{}, *(config.get("extra_config") or {}).values()]
    for overrides in of_modules:
        settings = config | overrides
        if settings.get("bits") != _PLAIN_BITS and not _integers.suits_gptq(settings):
            return False
    return bool(config.get("packing_format", _PACKING) == _PACKING)


def _settings_of(module: str, config: Config) -> Config:
    """Return a module's settings by its own entry, or else by the first pattern that matches."""
    extra = config.get("extra_config") or {}
    if module in extra:
        return {**config, **extra[module]}
    for pattern, overrides in extra.items():
        if re.fullmatch(pattern, module):
            return {**config, **overrides}
    if module.endswith("lm_head"):
        return {"bits": _PLAIN_BITS}
    return config


def _store(module: str, weight: Tensor, config: Config) -> Stored | None:
    settings = _settings_of(module, config)
    if settings["bits"] == _PLAIN_BITS:
        return None
    if not _integers.fits(weight):
        raise UnfitError(f"{module} is too narrow for Marlin")
    stored = _integers.as_gptq(module, weight, settings)
    del stored.tensors[f"{module}.g_idx"]
    return stored


SCHEME = Scheme(
    config={
        "quant_method": "auto-round",
        "packing_format": _PACKING,
        "data_type": "int",
        "bits": 4,
        "group_size": 128,
        "sym": True,
        "block_name_to_quantize": "model.layers,model.language_model.layers",
        "extra_config": {
            "model.layers.0.self_attn.o_proj": {"bits": 8},
            "model.language_model.layers.0.self_attn.o_proj": {"bits": 8},
            r".*layers\.1\.self_attn\..*": {"bits": _PLAIN_BITS},
            r".*layers\.2\.self_attn\.(q|k|v|qkv)_proj": {"group_size": 32},
        },
    },
    recognises=_recognises,
    store=_store,
    left_out_key="modules_to_not_convert",
    modules=_integers.WITH_HEAD,
    sizes=_integers.WIDE_EXPERTS,
)
