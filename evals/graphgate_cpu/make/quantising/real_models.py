"""Decides whether the twin of a quantised model keeps that model's quantisation."""

from dataclasses import replace

from graphgate.twins import schemes
from graphgate_cpu.make.quantising.scheme import Scheme, UnfitError, named
from graphgate_cpu.make.shrink import Config

# The types whose quantised twins are known to be served. Another might call an operator that has
# no stand-in, and its suites would then give no verdict where its float32 twin gives one.
_KNOWN_TYPES = (
    *("llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "qwen3_vl", "qwen3_vl_moe"),
    *("qwen3_5", "deepseek_v3", "deepseek_v41", "glm4_moe", "gpt_oss"),
)


def quantisation_in(config: Config) -> Config:
    """Return the `quantization_config` of a model, or else that of its language model."""
    text = config.get("text_config") or {}
    return dict(config.get("quantization_config") or text.get("quantization_config") or {})


def scheme_of(config: Config) -> Scheme:
    """Return a scheme with a real model's own settings. Raise UnfitError if there is none."""
    quantisation = quantisation_in(config)
    for name in schemes.names():
        scheme = named(name)
        if not scheme.recognises(quantisation):
            continue
        if config["model_type"] not in _KNOWN_TYPES:
            untried = f"no quantised twin of the type {config['model_type']} is known to be served"
            raise UnfitError(f"{untried}. To try one, end the twin's name with -in-{name}")
        return replace(scheme, config=quantisation)
    method = quantisation.get("quant_method") or quantisation.get("quant_algo") or "its method"
    raise UnfitError(f"graphgate has no scheme for {method} with this model's settings")
