"""Did the change run? A pass on code that never ran is no evidence about that code."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from graphgate.change.evidence.demands import Demand, lines_to_be_read, with_lines
from graphgate.change.lines import DELETED, Change, Lines, Marks
from graphgate.change.source import ANY_CALL
from graphgate.store.folder import RunFolder
from graphgate.store.records import Manifest
from graphgate.store.result import Finding, LineCount, VariantResult, finding
from graphgate.store.sides import resolve
from graphgate.store.variant_folder import VariantFolder
from graphgate.verdict.variants import judge_variant


@dataclass(frozen=True)
class LinesRun:
    """A change, and what the servers of a run and of the runs beside it recorded of its lines."""

    change: Change
    marks: Marks
    unrecorded: list[str]  # the variants that served the build, and could record nothing
    is_recorded: bool  # if not, nothing is known of which lines ran
    on_gpus: bool
    demands: list[Demand] | None = None  # only a run with no suite has them
    on_other_build: Marks = field(default_factory=dict)

    @cached_property
    def demands_left(self) -> list[Demand]:
        """The demands that were not met."""
        left = []
        for demand in self.demands or ():
            if not demand.is_met(self.on_other_build if demand.is_on_other_build else self.marks):
                left.append(demand)
        return left

    def ran(self, name: str) -> set[int]:
        """Return the changed lines of one file that ran.

        With no suite, a constant needs no call in its own file, as it has to be read. And a
        deletion has run if the code that was deleted ran on the other build.
        """
        file = self.change.files[name]
        ran = file.ran(self.marks[name])
        if self.demands is None:
            return ran
        ran |= file.ran(self.marks[name] | {ANY_CALL}) & lines_to_be_read(self.demands, name)
        for demand in self.demands_left:
            if demand.file == name and demand.is_removed and demand.way == "ran":
                return ran - set(file.deletions)
        return ran | set(file.deletions)

    def counts(self) -> dict[str, LineCount]:
        """Count each file's changed lines, and those of them that ran."""
        counts = {}
        for name, file in self.change.files.items():
            ran = len(self.ran(name)) if self.is_recorded else None
            counts[name] = LineCount(changed=len(file.lines), ran=ran)
        return counts

    def not_run(self) -> Lines:
        """Return the changed lines that did not run."""
        not_run = {}
        for name, file in self.change.files.items():
            lines = file.lines.keys() - self.ran(name)
            if lines:
                not_run[name] = sorted(lines)
        return not_run

    def untested(self) -> Lines:
        """Return the lines that did not run, and that could alter an answer.

        With no suite, demands take the place of the lines that stand for deletions.
        """
        untested = {}
        for name, lines in self.change.without_harmless(self.not_run()).items():
            if self.demands is not None:
                lines = sorted(set(lines) - set(self.change.files[name].deletions))
            if lines:
                untested[name] = lines
        return untested

    def gaps(self) -> list[Demand]:
        """Return all that holds back the pass of a run with no suite: lines, and other demands."""
        return with_lines(self.demands_left, self.untested())

    def has_run(self) -> bool:
        """Say whether any of the change ran. An import says nothing of the code that needs it."""
        only_imports_changed = True
        an_import_ran = False
        for name, file in self.change.files.items():
            ran = self.ran(name)
            if ran.difference(file.imports):
                return True
            if ran:
                an_import_ran = True
            if file.lines.keys() - file.imports:
                only_imports_changed = False
        return an_import_ran and only_imports_changed

    def kernels_that_ran(self) -> list[str]:
        """Name the changed Triton kernels of which a changed line ran."""
        names = []
        for name, file in self.change.files.items():
            ran = self.ran(name)
            for kernel, lines in file.kernels.items():
                if ran.intersection(lines):
                    names.append(kernel)
        return names

    def places(self) -> list[str]:
        """Name each hunk that ran, if only on import: another file may read its constant."""
        places = []
        for name, file in self.change.files.items():
            ran = file.ran(self.marks[name] | {ANY_CALL})
            for hunk in file.hunks:
                ran_in_hunk = ran & hunk.keys()
                if ran_in_hunk:
                    places.append(f"{name}:{min(ran_in_hunk)}")
        return places


def reach(folder: RunFolder, manifest: Manifest, variants: dict[str, VariantResult]) -> LinesRun:
    """Read the recordings. Raises InputError if change.json is not the one of this run."""
    served = []
    unrecorded = []
    for variant in VariantFolder.all_in(folder, manifest).values():
        if variant.state.command:
            served.append(variant)
        has_finished = not variant.state.error and variants[variant.name].verdict != "error"
        if has_finished and not variant.state.records_lines:
            unrecorded.append(variant.name)
    served += _with_a_verdict_beside(folder, manifest)

    marks: Marks = defaultdict(set)
    on_other_build: Marks = defaultdict(set)
    is_recorded = not unrecorded
    on_gpus = bool(manifest.base_url)
    for variant in served:
        for name, mark in variant.marks():
            marks[name].add(mark)
        for name, mark in _marks_on_other_build(variant) if manifest.demands else ():
            on_other_build[name].add(mark)
        if variant.state.records_lines:
            is_recorded = True
        if variant.state.device_bytes:
            on_gpus = True
    change = folder.change(manifest).as_tested(on_gpus=on_gpus)
    return LinesRun(
        change, marks, unrecorded, is_recorded, on_gpus, manifest.demands, on_other_build
    )


def _marks_on_other_build(variant: VariantFolder) -> Iterator[tuple[str, int]]:
    """Yield what a variant recorded on the other build, if the two could be compared."""
    sides = resolve(variant)
    if sides.other_build and sides.of("build"):
        yield from sides.other_build.marks()


def _with_a_verdict_beside(folder: RunFolder, manifest: Manifest) -> Iterator[VariantFolder]:
    """Yield the variants that passed or failed in the other runs of the same change."""
    for name in manifest.beside:
        other = RunFolder(folder.path / name)
        if not other.holds_a_run or other.manifest().change != manifest.change:
            continue
        for variant in VariantFolder.all_in(other).values():
            if judge_variant(variant, resolve(variant)).verdict != "error":
                yield variant


def of_a_suite(lines: LinesRun, *, all_pass: bool) -> list[Finding]:
    """Judge the reach of a named suite, which passes if any part of the change ran.

    If a variant has not passed, that is the verdict, and these findings only add to it.
    """
    change = lines.change
    if change.why_unknown or change.files or not change.unchecked:
        return account(lines, change.unchecked, needs_a_line=all_pass)
    # All of the change is unchecked. But a GPU may have run a changed kernel.
    has_kernels = any(what != DELETED for what in change.unchecked.values())
    if all_pass and not (lines.on_gpus and has_kernels):
        parts = _parts(change.unchecked)
        return [finding("error", "change_not_checked", parts=parts, decides=True)]
    return account(lines, change.unchecked)


def account(
    lines: LinesRun,
    unchecked: dict[str, str],
    *,
    needs_a_line: bool = False,
    counts_lines: bool = True,
) -> list[Finding]:
    """Say what ran and what did not. `unchecked` is as in a Change.

    These are notes and warnings, unless no line ran and `needs_a_line` makes that an error.
    """
    if lines.change.why_unknown:
        return [finding("warn", "change_unknown", why=lines.change.why_unknown)]
    changed = 0
    ran = 0
    for count in lines.counts().values():
        changed += count.changed
        ran += count.ran or 0
    findings = []
    if changed and lines.is_recorded:
        if counts_lines:
            findings.append(_how_many_ran(lines, ran, changed, needs_a_line=needs_a_line))
        harmless = _harmless_and_not_run(lines)
        if harmless:
            findings.append(finding("note", "only_reports", harmless=harmless))
        kernels = lines.kernels_that_ran()
        if kernels:
            findings.append(finding("note", "kernels_interpreted", kernels=kernels))
    if ran < changed and lines.unrecorded:
        variants = lines.unrecorded
        findings.append(finding("warn", "lines_not_recorded", changed=changed, variants=variants))
    if unchecked:
        findings.append(finding("warn", "change_not_checked", parts=_parts(unchecked)))
    if not (changed or unchecked):
        findings.append(finding("note", "no_line_changed"))
    return findings


def _how_many_ran(lines: LinesRun, ran: int, changed: int, *, needs_a_line: bool) -> Finding:
    facts: dict[str, object] = {"ran": ran, "changed": changed, "places": lines.places()}
    if lines.not_run():
        facts["left"] = lines.not_run()
    untested = lines.untested()
    if not untested:
        return finding("note", "change_ran", **facts)
    if lines.has_run():
        return finding("warn", "change_partly_ran", **facts, untested=untested)
    if needs_a_line:
        return finding("error", "change_not_run", **facts, untested=untested, decides=True)
    return finding("warn", "change_not_run", **facts, untested=untested)


def _harmless_and_not_run(lines: LinesRun) -> Lines:
    """Return the lines that did not run, and that only log, raise or count metrics."""
    harmless = {}
    for name, not_run in lines.not_run().items():
        numbers = set(not_run).intersection(lines.change.files[name].harmless)
        if numbers:
            harmless[name] = sorted(numbers)
    return harmless


def _parts(unchecked: dict[str, str]) -> list[str]:
    return [f"{name} ({what})" for name, what in unchecked.items()]
