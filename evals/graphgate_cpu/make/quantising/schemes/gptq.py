"""GPTQ: symmetric integers in groups. `dynamic` gives some modules other settings, or none."""

import re

from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored
from graphgate_cpu.make.quantising.schemes import _integers
from graphgate_cpu.make.shrink import Config


def _recognises(config: Config) -> bool:
    if config.get("quant_method") != "gptq" or config.get("checkpoint_format", "gptq") != "gptq":
        return False
    of_modules: list[Config] = [{}, *(config.get("dynamic") or {}).values()]
    return all(_integers.suits_gptq(config | overrides) for overrides in of_modules)


def _settings_of(module: str, config: Config) -> Config | None:
    """Return a module's settings by the first rule that matches it, or None if it is left out."""
    if module.endswith("lm_head") and not config.get("lm_head"):
        return None
    for rule, overrides in (config.get("dynamic") or {}).items():
        if not re.match(re.sub("^[+-]:", "", rule), module):
            continue
        if rule.startswith("-:"):
            return None
        return {**config, **overrides}
    return config


def _store(module: str, weight: Tensor, config: Config) -> Stored | None:
    settings = _settings_of(module, config)
    if settings is None or not _integers.fits(weight):
        return None
    return _integers.as_gptq(module, weight, settings)


SCHEME = Scheme(
    config={
        "quant_method": "gptq",
        "bits": 4,
        "group_size": 128,
        "sym": True,
        "desc_act": False,
        "dynamic": {
            "-:.*(visual|vision|projector)": {},
            r"-:.*layers\.1\.self_attn": {},
            r"+:.*layers\.2\.self_attn": {"bits": 8, "group_size": 32},
            r"+:.*layers\.3\.self_attn": {"group_size": -1, "desc_act": False},
        },
    },
    recognises=_recognises,
    store=_store,
    left_out_key="modules_to_not_convert",
    modules=_integers.WITH_HEAD,
    sizes=_integers.WIDE_EXPERTS,
)
