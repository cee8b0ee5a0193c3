"""Did the change run? A pass on code that never ran is no evidence about that code."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from graphgate.change.lines import DELETED, Change, Marks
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

    def has_run(self) -> bool:
        """An import that ran says nothing of the code for which it was added."""
        ran, ran_itself, others = 0, 0, 0
        for name, file in self.change.files.items():
            ran += len(lines := file.ran(self.marks[name]))
            ran_itself += len(lines.difference(file.imports))
            others += len(file.lines.keys() - file.imports)
        return bool(ran_itself if others else ran)

    def places(self) -> list[str]:
        """One for each hunk that ran, if only on import: another file may read its constant."""
        places = []
        for name, file in self.change.files.items():
            ran = file.ran(self.marks[name] | {ANY_CALL})
            places += [f"{name}:{min(ran & hunk.keys())}" for hunk in file.hunks if ran & {*hunk}]
        return places


def reach(folder: RunFolder, manifest: Manifest, variants: dict[str, VariantResult]) -> Reach:
    """Raises InputError if change.json is not the one that the run was made with."""
    served = [own for own in VariantFolder.all_in(folder, manifest).values() if own.state.command]
    unrecorded = []
    for own in VariantFolder.all_in(folder, manifest).values():
        if not own.state.records_lines and variants[own.name].verdict != "error":
            unrecorded.append(own.name)
    served += _with_a_verdict_beside(folder, manifest)
    marks: Marks = defaultdict(set)
    for own in served:
        for name, mark in own.marks():
            marks[name].add(mark)
    is_recorded = any(own.state.records_lines for own in served) or not unrecorded
    on_gpus = any(own.state.device_bytes for own in served) or bool(manifest.base_url)
    return Reach(folder.change(manifest), marks, unrecorded, is_recorded, on_gpus)


def _with_a_verdict_beside(folder: RunFolder, manifest: Manifest) -> Iterator[VariantFolder]:
    for name in manifest.beside:
        other = RunFolder(folder.path / name)
        if other.holds_a_run and other.manifest().change == manifest.change:
            for own in VariantFolder.all_in(other).values():
                if judge_variant(own, resolve(own)).verdict != "error":
                    yield own


def findings(found: Reach, *, all_pass: bool) -> Iterator[Finding]:
    """If a variant has not passed, that is the verdict, and these only add to it."""
    change, counts = found.change, found.counts().values()
    if change.why_unknown:
        yield finding("warn", "change_unknown", why=change.why_unknown)
        return
    changed, ran = sum(one.changed for one in counts), sum(one.ran or 0 for one in counts)
    # A GPU may have run a changed kernel. If nothing was recorded, any line may have run.
    has_kernels = set(change.unchecked.values()) - {DELETED}
    may_have_run = not found.is_recorded if changed else found.on_gpus and has_kernels
    has_run = found.has_run()
    is_untested = all_pass and not (has_run or may_have_run)
    if changed and found.is_recorded:
        facts: dict[str, object] = {"ran": ran, "changed": changed, "places": found.places()}
        if left := change.not_run(found.marks):
            facts["left"] = left
            if has_run:
                yield finding("warn", "change_partly_ran", **facts)
            else:
                yield finding("error" if is_untested else "warn", "change_not_run", **facts)
        else:
            yield finding("note", "change_ran", **facts)
    if changed and found.unrecorded and ran < changed:
        yield finding("warn", "lines_not_recorded", changed=changed, variants=found.unrecorded)
    if change.unchecked:
        is_all = is_untested and not changed
        parts = [f"{name} ({what})" for name, what in change.unchecked.items()]
        yield finding("error" if is_all else "warn", "change_not_checked", parts=parts)
    if not (changed or change.unchecked):
        yield finding("note", "no_line_changed")
