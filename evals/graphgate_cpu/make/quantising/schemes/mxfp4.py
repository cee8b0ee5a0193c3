"""MXFP4 as gpt-oss is published: the experts in FP4, with a power of two for each 32 inputs."""

from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored
from graphgate_cpu.make.quantising.schemes import _compressed
from graphgate_cpu.make.shrink import Config


def _recognises(config: Config) -> bool:
    return config.get("quant_method") == "mxfp4"


def _store(module: str, weight: Tensor, _config: Config) -> Stored:
    """Store all of a layer's experts, which come as [expert, input, output]."""
    experts, _inputs, outputs = weight.shape
    parts, values = _compressed.compressed(module, weight.mT.flatten(0, 1), _compressed.MXFP4)
    scales = parts["weight_scale"].view(experts, outputs, -1)
    blocks = parts["weight_packed"].view(*scales.shape, -1)
    tensors = {f"{module}_blocks": blocks, f"{module}_scales": scales}
    return Stored(tensors, values.view(experts, outputs, -1).mT)


SCHEME = Scheme(
    config={
        "quant_method": "mxfp4",
        "modules_to_not_convert": ["model.layers.*.self_attn", "model.embed_tokens", "lm_head"],
    },
    recognises=_recognises,
    store=_store,
    left_out_key="modules_to_not_convert",
    modules=r"\.experts\.(gate_up|down)_proj$",
    takes_stacked_experts=True,
)
