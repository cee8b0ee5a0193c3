"""Goes on inside the first commit to fail, to the smallest set of its hunks that fails."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from graphgate.change import compare, lines
from graphgate.change.difference import Difference
from graphgate.change.hunks import Hunk, Hunks, never_ran
from graphgate.change.lines import Change, Marks
from graphgate.common.culprits import Search, Subset
from graphgate.engine import builds
from graphgate.store.folder import RunFolder
from graphgate.store.result import Verdict
from graphgate.store.variant_folder import VariantFolder
from graphgate.tools.bisect.launches import NO_LAUNCH, Launches, Part, Question, SpentError
from graphgate.tools.bisect.records import Culprit

_WORTH_RECORDING = 3  # with fewer hunks, a launch to see which of them run would save none
_MOST_HUNKS = 500


class HunkSearch:
    def __init__(self, launches: Launches, asked: Question, commit: str, parent: str) -> None:
        self._launches, self._asked, self._commit = launches, asked, commit
        self._start, self._build = launches.build(parent), launches.build(commit)
        self._difference = Difference.between(self._start.package, self._build.package)
        self._hunks = Hunks(self._difference)
        self._culprits: list[Hunk] = []  # as far as they are known

    def run(self) -> None:
        outcome = self._launches.outcome
        if len(self._hunks.all) > _MOST_HUNKS:
            outcome.about_hunks = f"Its {len(self._hunks.all)} hunks are too many to search."
            return
        change = compare.changed_lines(self._difference)
        try:
            outcome.about_hunks = self._search(change)
        except SpentError:
            outcome.about_hunks = "The launch budget ran out, and --resume goes on. It is in here:"
        for hunk in self._culprits:
            counted = change.files.get(hunk.file, lines.FileChange()).lines
            line = min(counted.keys() & hunk.lines, default=hunk.start + 1)
            outcome.hunks.append(Culprit(file=hunk.file, line=line, text=hunk.text))

    def _search(self, change: Change) -> str:
        """The hunks that are no suspects stay applied."""
        total = len(self._hunks.all)
        self._culprits = code = list(filter(self._hunks.changes_code, self._hunks.all))
        marks = self._marks(change, len(code)) if code[1:] else None
        ran = [hunk for hunk in code if marks is None or not never_ran(hunk, change, marks)] or code
        about = f"It has {total} hunk{'s' * (total > 1)}"
        if total > len(ran):
            about += f", of which {total - len(ran)} never ran or changed no code"
        self._shrink(ran, lambda kept: [hunk for hunk in ran if hunk not in kept], "fail")
        blamed = self._culprits
        if (
            blamed == code
            or not self._hunks.can_stand_without(blamed)
            or self._attempt(blamed) != "fail"
        ):
            return f"{about}. " + ("These fail only together:" if blamed[1:] else "This one fails:")
        # There is a second fault, or that was half of a harmless move, or a skipped hunk has it.
        self._shrink(code, lambda undone: undone, "pass", blamed)
        return f"{about}. It passes with {'these' if self._culprits[1:] else 'this one'} undone:"

    def _shrink(
        self,
        suspects: list[Hunk],
        to_undo: Callable[[list[Hunk]], list[Hunk]],
        wanted: Verdict,
        ruled_out: Sequence[Hunk] = (),
    ) -> None:
        """To the smallest set for which undoing `to_undo` of it gives the wanted verdict."""
        keys = {hunk: f"{index:04}" for index, hunk in enumerate(suspects)}

        def hunks_of(subset: Subset) -> list[Hunk]:
            return [hunk for hunk in suspects if keys[hunk] in subset]

        def can_stand(subset: Subset) -> bool:
            return self._hunks.can_stand_without(to_undo(hunks_of(subset)))

        search, self._culprits = Search(frozenset(keys.values()), can_stand), suspects
        search.learn(frozenset(map(keys.__getitem__, ruled_out)), "pass")
        while subset := search.next_trial():
            verdict = self._attempt(to_undo(hunks_of(subset)))
            search.learn(
                subset, "fail" if verdict == wanted else "error" if verdict == "error" else "pass"
            )
            self._culprits = hunks_of(search.failing)

    def _marks(self, change: Change, suspects: int) -> Marks | None:
        """Which lines ran when the whole commit failed. None if that is not known."""
        folder = self._launches.stored
        if not (folder and folder.manifest().change == change.digest):
            if suspects < _WORTH_RECORDING or self._asked.stage == NO_LAUNCH:
                return None
            whole = Part([hunk.name for hunk in self._hunks.all], lambda: self._build, self._start)
            folder = RunFolder(
                Path(self._launches.attempt(self._commit, self._asked, whole).folder)
            )
        own, marks = VariantFolder.within(folder, self._asked.variant), defaultdict(set)
        if not (own and own.state.records_lines):
            return None
        for name, mark in own.marks():
            marks[name].add(mark)
        return marks

    def _attempt(self, undone: list[Hunk]) -> Verdict:
        applied = [hunk.name for hunk in self._hunks.all if hunk not in undone]
        part = Part(applied, lambda: builds.edited(self._build, self._hunks.without(undone)))
        return self._launches.attempt(self._commit, self._asked, part).verdict
