"""The table of all that `traffic` has a request ask for."""

import importlib

from graphgate.steps.probes.traffic.draw import Draw

# Each module holds one draw.
_MODULES = [
    "choices",
    "adapters",
    "formats",
    "started_replies",
    "system",
    "thinking",
    "tool_calls",
    "tools",
]

DRAWS: list[Draw] = [importlib.import_module(f"{__name__}.{module}").DRAW for module in _MODULES]
