"""GPTQ whose groups are not of neighbouring inputs, with a quantised head."""

from dataclasses import replace

from graphgate_cpu.make.quantising.schemes import gptq

SCHEME = replace(gptq.SCHEME, config=gptq.SCHEME.config | {"desc_act": True, "lm_head": True})
