"""A feature is all that a CPU server needs in order to run one part of SGLang."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphgate.engine.settings import Settings
from graphgate.suite.values import ArgValue
from graphgate.twins import devices, families
from graphgate.twins.twin import Twin
from graphgate_cpu import checkpoint
from graphgate_cpu.patching.patches import Patch


@dataclass(frozen=True)
class Launch:
    """What a CPU server was asked to serve, and how. Features decide by this."""

    model: str  # as it was named
    folder: Path  # which holds its files
    settings: Settings  # the caller's flags and variables, without those of any feature

    @property
    def twin(self) -> Twin | None:
        return Twin.named(self.model)

    @property
    def device(self) -> str:
        """Return the device that SGLang is shown."""
        return devices.shown_to(self.twin, self.settings)

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        return checkpoint.config(self.folder)

    @property
    def family(self) -> families.Family:
        return families.of(self.config.get("model_type", ""))


def always(_launch: Launch) -> bool:
    return True


def only_if_required(_launch: Launch) -> bool:
    return False


@dataclass(frozen=True, eq=False)
class Feature:
    """The record that each file in features/ holds, as `FEATURE`.

    The launcher imports all of those files before torch may be imported. So `patches` is a
    function, which only the server's processes call, and which imports the stand-ins itself.
    """

    module: str  # its file's `__name__`
    applies: Callable[[Launch], bool]
    devices: tuple[str, ...] = (devices.CPU,)  # it applies only where SGLang is shown one of these
    # These apply whenever it does, if they are for that device, and it builds on them.
    requires: tuple["Feature", ...] = ()
    # Where one of these applies too, our flags and variables win, and our wrappers go around its.
    builds_on: tuple["Feature", ...] = ()
    # Spelt as a suite's `args`. A function gives a value that depends on the launch, or None.
    flags: Mapping[str, ArgValue | Callable[[Launch], ArgValue]] = field(default_factory=dict)
    env: Mapping[str, str | Callable[[Launch], str | None]] = field(default_factory=dict)
    prepare: Callable[[], None] | None = None  # runs in each process, before SGLang is imported
    patches: Callable[[], Sequence[Patch]] = tuple
    capabilities: tuple[str, ...] = ()  # the fields of SGLang's PlatformCapabilities to turn on

    @property
    def name(self) -> str:
        return self.module.rpartition(".")[2]

    @functools.cached_property
    def foundations(self) -> frozenset["Feature"]:
        """Return every feature that it builds on, directly or through others."""
        below: set[Feature] = set()
        for feature in (*self.requires, *self.builds_on):
            below.add(feature)
            below.update(feature.foundations)
        return frozenset(below)
