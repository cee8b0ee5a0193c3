"""Goes on inside the first commit to fail, to the smallest set of its hunks that is to blame."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from graphgate.change import compare
from graphgate.change.difference import Difference
from graphgate.change.hunks import Hunk, Hunks, never_ran
from graphgate.change.lines import Change, FileChange, Marks
from graphgate.common.culprits import Search, Subset
from graphgate.engine import builds
from graphgate.store.folder import RunFolder
from graphgate.store.result import Verdict
from graphgate.store.variant_folder import VariantFolder
from graphgate.tools.bisect import commits
from graphgate.tools.bisect.criteria import Criterion
from graphgate.tools.bisect.launches import BudgetSpentError, Launches, PartOfCommit
from graphgate.tools.bisect.records import Culprit

_WORTH_RECORDING = 3  # with fewer hunks, a launch to see which of them run would save none
_MOST_HUNKS = 500


class HunkSearch:
    """Tries one commit with some of its hunks undone. Hunks that are no suspects stay applied."""

    def __init__(self, launches: Launches, criterion: Criterion, commit: str) -> None:
        self._launches = launches
        self._criterion = criterion
        self._commit = commit
        self._parent = launches.build(commits.parent_of(launches.repository, commit))
        self._build = launches.build(commit)
        self._difference = Difference.between(self._parent.package, self._build.package)
        self._hunks = Hunks(self._difference)
        self._culprits: list[Hunk] = []  # as far as they have been narrowed down

    def run(self) -> None:
        """Search, and write the hunks that are to blame into the bisection's outcome."""
        outcome = self._launches.outcome
        if len(self._hunks.all) > _MOST_HUNKS:
            outcome.about_hunks = f"Its {len(self._hunks.all)} hunks are too many to search."
            return
        change = compare.changed_lines(self._difference)
        try:
            outcome.about_hunks = self._search(change)
        except BudgetSpentError:
            outcome.about_hunks = "The launch budget ran out, and --resume goes on. It is in here:"
        for hunk in self._culprits:
            line = _first_line_of_code(hunk, change)
            outcome.hunks.append(Culprit(file=hunk.file, line=line, text=hunk.text))

    def _search(self, change: Change) -> str:
        """Narrow the culprits down, and return the sentences that introduce them."""
        with_code = [hunk for hunk in self._hunks.all if self._hunks.changes_code(hunk)]
        self._culprits = with_code
        suspects = self._those_that_ran(with_code, change)
        counts = _describe_counts(len(self._hunks.all), len(suspects))

        def all_but(kept: list[Hunk]) -> list[Hunk]:
            return [hunk for hunk in suspects if hunk not in kept]

        self._shrink(suspects, to_undo=all_but, wanted="fail")
        failing = self._culprits
        if failing == with_code or not self._still_fails_without(failing):
            if len(failing) > 1:
                return f"{counts}. These fail only together:"
            return f"{counts}. This one fails:"
        # There is a second fault, or that was half of a harmless move, or a skipped hunk has it.
        self._shrink(with_code, to_undo=list, wanted="pass", not_enough=failing)
        if len(self._culprits) > 1:
            return f"{counts}. It passes with these undone:"
        return f"{counts}. It passes with this one undone:"

    def _still_fails_without(self, hunks: list[Hunk]) -> bool:
        return self._hunks.can_stand_without(hunks) and self._attempt(hunks) == "fail"

    def _shrink(
        self,
        suspects: list[Hunk],
        *,
        to_undo: Callable[[list[Hunk]], list[Hunk]],
        wanted: Verdict,
        not_enough: Sequence[Hunk] = (),
    ) -> None:
        """Set the culprits to the smallest set of suspects whose trial has the wanted verdict.

        The trial of a set undoes the hunks that `to_undo` gives for it. `not_enough` is a set that
        is known not to give that verdict.
        """
        keys = {hunk: f"{index:04}" for index, hunk in enumerate(suspects)}

        def hunks_of(subset: Subset) -> list[Hunk]:
            return [hunk for hunk in suspects if keys[hunk] in subset]

        def can_be_built(subset: Subset) -> bool:
            return self._hunks.can_stand_without(to_undo(hunks_of(subset)))

        # Search looks for the smallest set that "fails", which here is one that does as wanted.
        search = Search(frozenset(keys.values()), can_be_built)
        search.learn(frozenset(keys[hunk] for hunk in not_enough), "pass")
        self._culprits = suspects
        while subset := search.next_trial():
            verdict = self._attempt(to_undo(hunks_of(subset)))
            if verdict == wanted:
                search.learn(subset, "fail")
            elif verdict == "error":
                search.learn(subset, "error")
            else:
                search.learn(subset, "pass")
            self._culprits = hunks_of(search.failing)

    def _those_that_ran(self, hunks: list[Hunk], change: Change) -> list[Hunk]:
        """Leave out the hunks that are known never to have run, unless that would be all."""
        if len(hunks) < 2:
            return hunks
        marks = self._lines_that_ran(change, len(hunks))
        if marks is None:
            return hunks
        ran = [hunk for hunk in hunks if not never_ran(hunk, change, marks)]
        return ran or hunks

    def _lines_that_ran(self, change: Change, suspects: int) -> Marks | None:
        """Return which lines ran when the whole commit failed. None if that is not known."""
        run = self._launches.stored_run
        if not (run and run.manifest().change == change.digest):
            if suspects < _WORTH_RECORDING or not self._criterion.stage.needs_server:
                return None
            names = [hunk.name for hunk in self._hunks.all]
            whole = PartOfCommit(names, lambda: self._build, record_from=self._parent)
            trial = self._launches.attempt(self._commit, self._criterion, whole)
            run = RunFolder(Path(trial.folder))
        variant = VariantFolder.within(run, self._criterion.variant)
        if not (variant and variant.state.records_lines):
            return None
        marks = defaultdict(set)
        for file, mark in variant.marks():
            marks[file].add(mark)
        return marks

    def _attempt(self, undone: list[Hunk]) -> Verdict:
        """Try the commit with these hunks undone."""
        applied = [hunk.name for hunk in self._hunks.all if hunk not in undone]
        part = PartOfCommit(
            applied, lambda: builds.edited(self._build, self._hunks.without(undone))
        )
        return self._launches.attempt(self._commit, self._criterion, part).verdict


def _describe_counts(hunks: int, suspects: int) -> str:
    text = f"It has {hunks} hunks" if hunks > 1 else f"It has {hunks} hunk"
    if hunks > suspects:
        text += f", of which {hunks - suspects} never ran or changed no code"
    return text


def _first_line_of_code(hunk: Hunk, change: Change) -> int:
    """Return the hunk's first executable line, or where it starts if it has none."""
    file = change.files.get(hunk.file, FileChange())
    return min(file.lines.keys() & hunk.lines, default=hunk.start + 1)
