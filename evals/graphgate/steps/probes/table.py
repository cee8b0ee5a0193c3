"""The table of all probes, and what the names in a suite stand for."""

import importlib

from graphgate.steps.probes.probe import Probe

ALL = "all"
# Each module holds one probe. They go from the general to the particular: a fault that breaks one
# tends to break those after it, so the first that fails names the kind.
_MODULES = (
    "fixed.text",
    "fixed.image",
    "fixed.colours",
    "fixed.jpeg",
    "fixed.same_text",
    "fixed.multi_image",
    "fixed.prefix",
    "fixed.repeat",
    "fixed.chunk_edge",
    "fixed.buckets",
    "fixed.window",
    "fixed.image_sizes",
    "fixed.concurrent",
    "fixed.dp_ranks",
    "fixed.adapters",
    "fixed.long_answer",
    "fixed.decode",
    "fixed.second_turn",
    "fixed.sampling",
    "fixed.thinking",
    "fixed.place",
    "fixed.long_prompt",
    "fixed.video",
    "fixed.many_images",
    "keys",
    "tiers",
    "traffic",
    "endpoints",
)


def _load() -> dict[str, Probe]:
    probes: dict[str, Probe] = {}
    for module in _MODULES:
        probe = importlib.import_module(f"{__package__}.{module}").PROBE
        if probe.name in probes:
            raise ValueError(f"two probes are named {probe.name}")
        probes[probe.name] = probe
    return probes


PROBES = _load()


def chosen(names: list[str]) -> list[Probe]:
    """Return the probes that these names stand for, in the table's order."""
    if names == [ALL]:
        return list(PROBES.values())
    return [probe for probe in PROBES.values() if probe.name in names]
