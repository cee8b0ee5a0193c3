"""compressed-tensors with MXFP4 in some layers, and NVFP4 in the others and in the head."""

from graphgate_cpu.make.quantising.schemes import _compressed

SCHEME = _compressed.scheme(
    [
        _compressed.MXFP4 | {"targets": [r"re:.*layers\.[02]\."]},
        _compressed.NVFP4 | {"targets": [r"re:.*layers\.[13]\.", "re:.*lm_head"]},
    ],
    ignore=(r"re:.*[._]gate$",),
)
