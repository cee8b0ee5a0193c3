"""compressed-tensors with weights as packed integers, the head's too, and 16-bit activations."""

from typing import Any

from graphgate_cpu.make.quantising.schemes import _compressed
from graphgate_cpu.make.shrink import Config


def _group(target: str, **weights: Any) -> Config:
    usual = {"type": "int", "num_bits": 4, "strategy": "group", "group_size": 128}
    return {"format": "pack-quantized", "targets": [target], "weights": usual | weights}


SCHEME = _compressed.scheme(
    [
        _group("Linear"),
        _group("re:.*lm_head", group_size=64),
        _group(r"re:.*layers\.0\..*o_proj", symmetric=False),
        _group(r"re:.*layers\.2\..*o_proj", actorder="group"),
        _group(r"re:.*layers\.3\..*o_proj", num_bits=8, strategy="channel", group_size=None),
        _group(r"re:.*layers\.3\..*\.experts\.", group_size=32),
    ],
    ignore=(r"re:.*layers\.1\..*(o_proj|shared_expert)", r"re:.*[._]gate$"),
)
