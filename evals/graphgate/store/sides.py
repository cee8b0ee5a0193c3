"""What a variant is compared with: the baseline, a reference, another build, an oracle."""

from dataclasses import dataclass, field
from typing import Protocol, Self, TypeVar

from graphgate.engine import flags
from graphgate.store import jsonfiles
from graphgate.store.reference import Reference
from graphgate.store.result import Finding, Role, finding
from graphgate.store.variant_folder import VariantFolder

OF_BASELINE: tuple[Role, ...] = ("baseline", "reference")  # the sides that speak for the baseline


class Readable(Protocol):
    """What a step needs of another side. Each method gives None if that side has none of it."""

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str) -> Self | None: ...

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> Self | None: ...


Record = TypeVar("Record", bound=Readable)


class Side(Protocol):
    role: Role
    label: str  # what reports call it
    model: str

    def read(self, record: type[Record], name: str) -> Record | None:
        """What it has for the check of this name: answers, probe replies, a sweep."""


class VariantSide(Side):
    def __init__(self, role: Role, label: str, variant: VariantFolder) -> None:
        self.role, self.label, self.model, self._variant = role, label, variant.model, variant

    def read(self, record: type[Record], name: str) -> Record | None:
        return record.of_variant(self._variant, name)


class ReferenceSide(Side):
    def __init__(
        self, reference: Reference, role: Role = "reference", label: str = "the reference"
    ) -> None:
        self.role, self.label, self.model, self._reference = role, label, reference.model, reference

    def read(self, record: type[Record], name: str) -> Record | None:
        return record.of_reference(self._reference, name)


@dataclass
class Sides:
    usable: list[Side] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)  # about those that should be there too
    baseline: VariantFolder | None = None
    other_build: VariantFolder | None = None  # even if it is of no use, as when it crashed


def on_build(variant: str, ref: str) -> str:
    """The label of a variant on the other build."""
    return f"{variant} on {ref}"


def resolve(own: VariantFolder) -> Sides:
    """As they are now, for another variant may still be running."""
    sides = Sides()
    if not own.is_baseline:
        _add_baseline(own, sides)
    if own.reference:
        sides.usable.append(ReferenceSide(own.reference))
    oracle = own.manifest.settings.oracle
    if oracle and own.oracle_file.exists():  # the step that asks it says if it is missing
        recorded = jsonfiles.read(Reference, own.oracle_file, "an oracle's replies")
        sides.usable.append(ReferenceSide(recorded, "oracle", oracle))
    if own.manifest.against:  # last, as the others tell which of the two builds is wrong
        _add_other_build(own, own.manifest.against.ref, sides)
    return sides


def _add_baseline(own: VariantFolder, sides: Sides) -> None:
    """It is in this run, or was borrowed from another."""
    name = own.manifest.settings.baseline
    if name in own.manifest.steps:
        sides.baseline = VariantFolder(own.run, own.manifest, name)
    elif own.manifest.borrowed:
        sides.baseline = VariantFolder.within(own.run.borrowed, name)
        if not (sides.baseline and sides.baseline.is_whole):
            lost = "the baseline's replies, in baseline/"
            sides.problems.append(finding("error", "file_lost", file=lost))
    if sides.baseline:
        sides.usable.append(VariantSide("baseline", name, sides.baseline))


def _add_other_build(own: VariantFolder, ref: str, sides: Sides) -> None:
    """Only the baseline or an oracle can stand in for a variant that it did not run."""
    compared, why = own.manifest.compared, None
    if own.name in compared:
        theirs = sides.other_build = VariantFolder.within(own.run.against, own.name)
        if not (theirs and theirs.is_whole):
            lost = "the other build's replies, in against/"
            sides.problems.append(finding("error", "file_lost", file=lost))
            return
        done, state = set(theirs.state.done), theirs.state
        has_answers = bool(state.stopped or done.intersection(theirs.listed))
        if done.issuperset(theirs.listed) or (has_answers and not state.error):
            sides.usable.append(VariantSide("build", on_build(own.name, ref), theirs))
            return
        why = state.error or ("It failed before its launch" if done else "Its run did not finish")
    elif tuple(own.variant.launcher or flags.LAUNCHER) not in flags.LAUNCHERS:
        sides.problems.append(finding("warn", "own_environment", against=ref))
        return
    has_oracle = any(side.role == "oracle" for side in sides.usable)
    is_covered = has_oracle or (sides.baseline and sides.baseline.name in compared)
    facts = {"against": ref, "why": why}
    sides.problems.append(finding("warn" if is_covered else "error", "not_on_other_build", **facts))
