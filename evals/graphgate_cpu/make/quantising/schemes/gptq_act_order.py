"""GPTQ whose groups are not of neighbouring inputs."""

from dataclasses import replace

from graphgate_cpu.make.quantising.schemes import gptq

# SGLang would misplace the scales of a layer that had only one group's worth of inputs on a rank.
SCHEME = replace(gptq.SCHEME, config=gptq.SCHEME.config | {"desc_act": True, "group_size": 64})
