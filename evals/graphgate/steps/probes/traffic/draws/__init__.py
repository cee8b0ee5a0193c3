"""The table of all that `traffic` has a request ask for."""

import importlib

from graphgate.steps.probes.traffic.draw import Draw

_MODULES = [
    "sampled",
    "penalties",
    "biases",
    "stops",
    "lengths",
    "choices",
    "adapters",
    "formats",
    "started_replies",
    "system",
    "thinking",
    "tool_calls",
    "tools",
    "repeats",
]


def _load() -> list[Draw]:
    draws = []
    for name in _MODULES:
        module = importlib.import_module(f"{__name__}.{name}")
        draws += [value for value in vars(module).values() if isinstance(value, Draw)]
    return draws


DRAWS = _load()
