"""What a variant is compared with: the baseline, a reference, an oracle, or another build."""

from dataclasses import dataclass, field
from typing import Protocol, Self, TypeVar

from graphgate.engine import flags
from graphgate.store import jsonfiles
from graphgate.store.reference import Reference
from graphgate.store.result import Finding, Role, finding
from graphgate.store.variant_folder import VariantFolder
from graphgate.twins.twin import Twin

OF_BASELINE: tuple[Role, ...] = ("baseline", "reference")  # the sides that speak for the baseline


class Readable(Protocol):
    """What a step needs of another side. Each method gives None if that side has none of it."""

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str) -> Self | None: ...

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> Self | None: ...


Record = TypeVar("Record", bound=Readable)


class Side(Protocol):
    """One thing that a variant is compared with. No two of a variant's sides have one role."""

    role: Role
    label: str  # only for reports to print: a user chooses it, and two sides may have the same
    model: str

    def read(self, record: type[Record], name: str) -> Record | None:
        """Return what it has for the check of this name: answers, probe replies, a sweep."""


class VariantSide(Side):
    """A side whose records are in a variant's folder, of this run or of another."""

    def __init__(self, role: Role, label: str, variant: VariantFolder) -> None:
        self.role = role
        self.label = label
        self.model = variant.model
        self._variant = variant

    def read(self, record: type[Record], name: str) -> Record | None:
        return record.of_variant(self._variant, name)


class ReferenceSide(Side):
    """A side whose records are in a reference file, or in a file of that form."""

    def __init__(
        self, reference: Reference, role: Role = "reference", label: str = "the reference"
    ) -> None:
        self.role = role
        self.label = label
        self.model = reference.model
        self._reference = reference

    def read(self, record: type[Record], name: str) -> Record | None:
        return record.of_reference(self._reference, name)


@dataclass
class Sides:
    """All that one variant is compared with, and what is missing of that."""

    usable: list[Side] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)  # about those that should be there too
    baseline: VariantFolder | None = None
    other_build: VariantFolder | None = None  # even if it is of no use, as when it crashed

    def of(self, role: Role | None) -> Side | None:
        """Return the usable side that has this role."""
        for side in self.usable:
            if side.role == role:
                return side
        return None


def on_build(variant: str, ref: str) -> str:
    """Return the label of a variant on the other build."""
    return f"{variant} on {ref}"


def resolve(folder: VariantFolder) -> Sides:
    """Find a variant's sides as they are now. Another variant may still be running."""
    sides = Sides()
    if not folder.is_baseline and not _has_another_twin_than_the_baseline(folder):
        _add_baseline(folder, sides)
    if folder.reference:
        sides.usable.append(ReferenceSide(folder.reference))
    oracle = folder.manifest.settings.oracle
    if oracle and folder.oracle_file.exists():  # the step that asks it says if it is missing
        replies = jsonfiles.read(Reference, folder.oracle_file, "an oracle's replies")
        sides.usable.append(ReferenceSide(replies, "oracle", oracle))
    if folder.manifest.against:  # last, as the others tell which of the two builds is wrong
        _add_other_build(folder, folder.manifest.against.ref, sides)
    return sides


def _has_another_twin_than_the_baseline(folder: VariantFolder) -> bool:
    """Say whether only the oracle can judge a variant, as two twins have unrelated weights."""
    settings = folder.manifest.settings
    models = set()
    for name in (folder.name, settings.baseline):
        variant = settings.variants.get(name)
        models.add((variant and variant.model) or settings.model)
    are_twins = all(model and Twin.named(model) for model in models)
    return bool(settings.oracle) and are_twins and len(models) > 1


def _add_baseline(folder: VariantFolder, sides: Sides) -> None:
    """Add the baseline, if it is in this run or was borrowed from another."""
    name = folder.manifest.settings.baseline
    if name in folder.manifest.steps:
        sides.baseline = VariantFolder(folder.run, folder.manifest, name)
    elif folder.manifest.borrowed:
        sides.baseline = VariantFolder.within(folder.run.borrowed, name)
        if not (sides.baseline and sides.baseline.is_whole):
            lost = "the baseline's replies, in baseline/"
            sides.problems.append(finding("error", "file_lost", file=lost))
    if sides.baseline:
        sides.usable.append(VariantSide("baseline", name, sides.baseline))


def _add_other_build(folder: VariantFolder, ref: str, sides: Sides) -> None:
    """Add the same variant on the other build, or else the reason why that is missing."""
    if folder.name not in folder.manifest.compared:
        launcher = tuple(folder.variant.launcher or flags.LAUNCHER)
        if launcher in flags.LAUNCHERS:
            sides.problems.append(_not_on_other_build(folder, ref, sides, why=None))
        else:
            sides.problems.append(finding("warn", "own_environment", against=ref))
        return
    theirs = VariantFolder.within(folder.run.against, folder.name)
    sides.other_build = theirs
    if not (theirs and theirs.is_whole):
        lost = "the other build's replies, in against/"
        sides.problems.append(finding("error", "file_lost", file=lost))
        return
    why = _why_unusable(theirs)
    if why:
        sides.problems.append(_not_on_other_build(folder, ref, sides, why))
    else:
        sides.usable.append(VariantSide("build", on_build(folder.name, ref), theirs))


def _why_unusable(theirs: VariantFolder) -> str | None:
    """Say why the other build's replies can't be compared with. None if they can."""
    state = theirs.state
    done = set(state.done)
    if done.issuperset(theirs.listed):
        return None
    if state.error:
        return state.error
    if state.stopped or done.intersection(theirs.listed):  # it has some answers
        return None
    if done:
        return "It failed before its launch"
    return "Its run did not finish"


def _not_on_other_build(folder: VariantFolder, ref: str, sides: Sides, why: str | None) -> Finding:
    """Judge a variant that the other build did not run.

    It only warns if something can stand in: an oracle, or a baseline that both builds ran.
    """
    is_baseline_compared = sides.baseline and sides.baseline.name in folder.manifest.compared
    if sides.of("oracle") or is_baseline_compared:
        return finding("warn", "not_on_other_build", against=ref, why=why)
    return finding("error", "not_on_other_build", against=ref, why=why)
