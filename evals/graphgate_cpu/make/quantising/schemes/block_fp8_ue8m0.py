"""The scheme `block-fp8`, with scales that are powers of two, as DeepSeek-V3.1 has them."""

from dataclasses import replace

from graphgate_cpu.make.quantising.schemes import block_fp8

SCHEME = replace(block_fp8.SCHEME, config=block_fp8.SCHEME.config | {"scale_fmt": "ue8m0"})
