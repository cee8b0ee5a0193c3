"""GPTQ with a quantised head. A twin's has too few rows for Marlin on several ranks."""

from dataclasses import replace

from graphgate_cpu.make.quantising.schemes import gptq

SCHEME = replace(gptq.SCHEME, config=gptq.SCHEME.config | {"lm_head": True})
