"""compressed-tensors with 8-bit weights and activations. Each layer has other config groups."""

from graphgate_cpu.make.quantising.schemes import _compressed
from graphgate_cpu.make.shrink import Config

_FP8 = {"type": "float", "num_bits": 8}
_INT8 = {"type": "int", "num_bits": 8}
_FOR_EACH_TOKEN = {"strategy": "token", "dynamic": True}

_FP8_BY_CHANNEL = {
    "format": "float-quantized",
    "weights": _FP8 | {"strategy": "channel"},
    "input_activations": _FP8 | _FOR_EACH_TOKEN,
}
_FP8_BY_BLOCK = {
    "format": "float-quantized",
    "weights": _FP8 | {"strategy": "block", "block_structure": [128, 128]},
    "input_activations": _FP8 | {"strategy": "group", "group_size": 128, "dynamic": True},
}
_FP8_BY_TENSOR = {
    "format": "float-quantized",
    "weights": _FP8 | {"strategy": "tensor"},
    "input_activations": _FP8 | {"strategy": "tensor"},
}
_FP8_WEIGHTS_ALONE = {"format": "float-quantized", "weights": _FP8 | {"strategy": "channel"}}
_INT8_BY_CHANNEL = {
    "format": "int-quantized",
    "weights": _INT8 | {"strategy": "channel"},
    "input_activations": _INT8 | _FOR_EACH_TOKEN,
}


def _for(group: Config, *patterns: str) -> Config:
    return group | {"targets": [f"re:.*{pattern}" for pattern in patterns]}


SCHEME = _compressed.scheme(
    [
        # SGLang can't load blocks into a fused layer, unless their group's target is `Linear`.
        _for(_FP8_BY_BLOCK, r"layers\.1\..*\.(o_proj|experts\.)"),
        _for(_FP8_BY_CHANNEL, "lm_head", r"layers\.1\.", r"layers\.[03]\.mlp\."),
        _for(_FP8_BY_TENSOR, r"layers\.2\.(self_attn|mlp)\."),
        _for(_FP8_WEIGHTS_ALONE, r"layers\.3\.self_attn\."),
        # SGLang must find these from the name of the layer that it fuses them into.
        _for(_INT8_BY_CHANNEL, r"layers\.0\.self_attn\.[qkvo]_proj"),
    ],
    ignore=(r"re:.*[._]gate$",),
)
