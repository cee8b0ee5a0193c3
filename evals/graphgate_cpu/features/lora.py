"""LoRA adapters. A twin that is given none serves its own."""

from graphgate.twins import adapters
from graphgate.twins.devices import BOTH
from graphgate_cpu import checkpoint
from graphgate_cpu.feature import Feature, Launch


def _adapters_of_the_twin(launch: Launch) -> list[str] | None:
    """Return the value of `lora-paths` for a twin's own adapters, and make them if need be."""
    if not (launch.twin and adapters.are_the_twins_own(launch.settings)):
        return None
    checkpoint.part_folder(launch.twin, adapters.PART)
    paths = adapters.served(launch.model, launch.settings)
    return [f"{name}={path}" for name, path in paths.items()]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.has_lora,
    devices=BOTH,
    flags={"lora-paths": _adapters_of_the_twin},
)
