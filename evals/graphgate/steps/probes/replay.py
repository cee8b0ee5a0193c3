"""Which bounded replay a side has. It makes long prompts inexact, which drift.py allows for."""

from dataclasses import dataclass
from typing import Self

from graphgate.engine.settings import ENCODER_REPLAY, Settings
from graphgate.steps.probes.records import ProbeState
from graphgate.store.reference import Reference
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder


@dataclass(frozen=True)
class Replay:
    """Which bounded replay one side has."""

    is_on: bool = False
    of_hits: bool = False  # it is encoder replay

    @classmethod
    def of_flags(cls, flags: Settings) -> Self:
        return cls(flags.replays, flags.on(ENCODER_REPLAY))

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str = "") -> Self:
        """Read a variant's flags, and what its server turned on by itself."""
        given = cls.of_flags(Settings(variant.variant.args))
        return cls(given.is_on or variant.read(ProbeState).replays, given.of_hits)

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> None:
        """Return nothing, as a reference does not say."""


def replay_of(other: Side | None, variant: VariantFolder) -> Replay:
    """Return the other side's replay. A reference has that of the baseline, which it stands for."""
    if not other:
        return Replay()
    if other.role == "reference":
        settings = variant.manifest.settings
        return Replay.of_flags(Settings(settings.variants[settings.baseline].args))
    return other.read(Replay, "") or Replay()
