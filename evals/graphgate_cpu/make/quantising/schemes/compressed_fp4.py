"""compressed-tensors with MXFP4 in the attention of some layers, and NVFP4 in all else.

SGLang loses experts in MXFP4, and crashes on a head in either: see docs/sglang-faults.md.
"""

from graphgate_cpu.make.quantising.schemes import _compressed

SCHEME = _compressed.scheme(
    [
        _compressed.MXFP4 | {"targets": [r"re:.*layers\.[02]\.self_attn\."]},
        _compressed.NVFP4 | {"targets": ["Linear"]},
    ],
    ignore=("lm_head", r"re:.*[._]gate$"),
)
