"""Did the change run? A pass on code that never ran is no evidence about that code."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from graphgate.change.lines import DELETED, Change, Lines, Marks
from graphgate.change.statements import ANY_CALL
from graphgate.store.folder import RunFolder
from graphgate.store.records import Manifest
from graphgate.store.result import Finding, LineCount, VariantResult, finding
from graphgate.store.sides import resolve
from graphgate.store.variant_folder import VariantFolder
from graphgate.verdict.variants import judge_variant


@dataclass(frozen=True)
class Reach:
    """What the servers of a run, and of the runs beside it, recorded."""

    change: Change
    marks: Marks
    unrecorded: list[str]  # the variants that served the build, and could record nothing
    is_recorded: bool
    on_gpus: bool

    def counts(self) -> dict[str, LineCount]:
        counts = {}
        for name, file in self.change.files.items():
            ran = len(file.ran(self.marks[name])) if self.is_recorded else None
            counts[name] = LineCount(changed=len(file.lines), ran=ran)
        return counts

    def untested(self) -> Lines:
        """Return the lines that did not run, and that could alter an answer."""
        return self.change.without_harmless(self.change.not_run(self.marks))

    def has_run(self) -> bool:
        """Say whether any of the change ran. An import says nothing of the code that needs it."""
        has_other_lines = False
        has_import_run = False
        for name, file in self.change.files.items():
            ran = file.ran(self.marks[name])
            if ran.difference(file.imports):
                return True
            has_import_run |= bool(ran)
            has_other_lines |= bool(file.lines.keys() - file.imports)
        return has_import_run and not has_other_lines

    def places(self) -> list[str]:
        """Name each hunk that ran, if only on import: another file may read its constant."""
        places = []
        for name, file in self.change.files.items():
            ran = file.ran(self.marks[name] | {ANY_CALL})
            for hunk in file.hunks:
                if ran & hunk.keys():
                    places.append(f"{name}:{min(ran & hunk.keys())}")
        return places


def reach(folder: RunFolder, manifest: Manifest, variants: dict[str, VariantResult]) -> Reach:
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
    for variant in served:
        for name, mark in variant.marks():
            marks[name].add(mark)
    is_recorded = any(variant.state.records_lines for variant in served) or not unrecorded
    on_gpus = any(variant.state.device_bytes for variant in served) or bool(manifest.base_url)
    return Reach(folder.change(manifest), marks, unrecorded, is_recorded, on_gpus)


def _with_a_verdict_beside(folder: RunFolder, manifest: Manifest) -> Iterator[VariantFolder]:
    for name in manifest.beside:
        other = RunFolder(folder.path / name)
        if other.holds_a_run and other.manifest().change == manifest.change:
            for variant in VariantFolder.all_in(other).values():
                if judge_variant(variant, resolve(variant)).verdict != "error":
                    yield variant


def of_a_suite(reached: Reach, *, all_pass: bool) -> list[Finding]:
    """Judge the reach of a named suite, which passes if any part of the change ran.

    If a variant has not passed, that is the verdict, and these findings only add to it.
    """
    findings = account(reached, reached.change.unchecked)
    if reached.change.files:
        is_untested = reached.is_recorded and reached.untested() and not reached.has_run()
        telling = "change_not_run"
    else:
        has_kernels = set(reached.change.unchecked.values()) - {DELETED}
        is_untested = not (reached.on_gpus and has_kernels)  # a GPU may have run a changed kernel
        telling = "change_not_checked"
    for one in findings:
        if all_pass and is_untested and one.kind == telling:
            one.verdict = "error"
            one.facts["decides"] = True
    return findings


def account(reached: Reach, unchecked: dict[str, str]) -> list[Finding]:
    """Say what ran and what did not, in notes and warnings. `unchecked` is as in a Change."""
    change = reached.change
    if change.why_unknown:
        return [finding("warn", "change_unknown", why=change.why_unknown)]
    findings: list[Finding] = []
    changed = sum(count.changed for count in reached.counts().values())
    ran = sum(count.ran or 0 for count in reached.counts().values())
    if changed and reached.is_recorded:
        findings += _about_the_lines(reached, ran, changed)
    if ran < changed and reached.unrecorded:
        facts = {"changed": changed, "variants": reached.unrecorded}
        findings.append(finding("warn", "lines_not_recorded", **facts))
    if unchecked:
        parts = [f"{name} ({what})" for name, what in unchecked.items()]
        findings.append(finding("warn", "change_not_checked", parts=parts))
    if not (changed or unchecked):
        findings.append(finding("note", "no_line_changed"))
    return findings


def _about_the_lines(reached: Reach, ran: int, changed: int) -> Iterator[Finding]:
    facts: dict[str, object] = {"ran": ran, "changed": changed, "places": reached.places()}
    left = reached.change.not_run(reached.marks)
    untested = reached.untested()
    if left:
        facts["left"] = left
    if untested:
        kind = "change_partly_ran" if reached.has_run() else "change_not_run"
        yield finding("warn", kind, **facts, untested=untested)
    else:
        yield finding("note", "change_ran", **facts)
    harmless = {}
    for name, lines in left.items():
        if rest := sorted(set(lines).difference(untested.get(name, ()))):
            harmless[name] = rest
    if harmless:
        yield finding("note", "only_reports", harmless=harmless)
