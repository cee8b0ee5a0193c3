"""A rehearsal is a suite that runs on its model's twin, on a CPU. These records describe one.

left_out.py  the settings that mean nothing there
as_cuda.py   the variants that take SGLang's CUDA branches, and keep some of those
stand_ins.py the drafts and adapters that the twin has in place of the suite's
sizes.py     the ranks, tokens and requests, cut down to what a CPU can hold
variants.py  one variant after both, with expectations.py for its `expect`
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from graphgate.suite.schema import KnownGap
from graphgate.twins import schemes
from graphgate.twins.twin import Twin

QUANTISATION = "quantization_config"  # the key of a model's config


@dataclass(frozen=True)
class Adaptation:
    """One thing that a rehearsal does otherwise than its suite says."""

    setting: str  # a flag, a variable, or a key of the suite
    written: object = field(hash=False)  # None if the suite does not set it
    used: object = field(hash=False)  # None if it is taken away
    why: str  # a sentence, under which `plan` lists it
    is_rehearsed: bool = True  # if not, only a run on GPUs tests this setting

    @staticmethod
    def left_out(setting: str, written: object, why: str) -> "Adaptation":
        """Describe a setting that the rehearsal has nothing in place of."""
        return Adaptation(setting, written, None, why, is_rehearsed=False)

    @staticmethod
    def of_gap(gap: KnownGap) -> "Adaptation":
        """Describe a known gap that the rehearsal takes from graphgate's suite for the family."""
        size = f"{gap.nats:g} nats for {gap.prompts} on {' and '.join(gap.releases)}"
        why = "SGLang has these known faults in this type of model, so drift within them only warns"
        return Adaptation("known_gaps", None, f"{size} ({gap.reason})", why)


@dataclass(frozen=True)
class Rehearsal:
    """How a rehearsal differs from its suite."""

    model: str  # the real one
    twin: Twin
    # Each with the variants that it applies to, or with none if it is the whole suite's.
    adaptations: Mapping[Adaptation, list[str]]
    # By variant: the other that it has become equal to, or None if it has another kind of model.
    skipped: Mapping[str, str | None]
    may_fall_back: list[str]  # the variants that run as CUDA, and could take the CPU's branches

    @property
    def not_rehearsed(self) -> list[str]:
        """Name the settings that only a run on GPUs tests."""
        names = set()
        for adaptation in self.adaptations:
            if not adaptation.is_rehearsed:
                names.add(adaptation.setting)
        if schemes.why_not_kept(self.twin.folder):  # which is known only once the twin is made
            names.add(QUANTISATION)
        return sorted(names)
