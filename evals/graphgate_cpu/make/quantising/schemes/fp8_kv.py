"""The scheme `fp8`, with scales for keys and values too, which an FP8 KV cache uses."""

from dataclasses import replace

from graphgate_cpu.make.quantising.schemes import fp8

SCHEME = replace(fp8.SCHEME, config=fp8.SCHEME.config | {"kv_cache_scheme": "static"})
