"""Goes on inside the first commit to fail, to the smallest set of its hunks that fails."""

from collections import defaultdict
from pathlib import Path

from graphgate.change import lines
from graphgate.change.hunks import Hunk, Hunks, never_ran
from graphgate.change.lines import Marks
from graphgate.engine import builds
from graphgate.store.folder import RunFolder
from graphgate.store.variant_folder import VariantFolder
from graphgate.tools.bisect.launches import NO_LAUNCH, Launches, Part, Question, SpentError
from graphgate.tools.bisect.records import CommitTrial, Culprit
from graphgate.tools.culprits import Search, Subset

_WORTH_RECORDING = 3  # with fewer hunks, a launch to see which of them run would save none
_MOST_HUNKS = 500


class HunkSearch:
    def __init__(self, launches: Launches, asked: Question, commit: str, parent: str) -> None:
        self._launches, self._asked, self._commit = launches, asked, commit
        self._start, self._build = launches.build(parent), launches.build(commit)
        self._hunks = Hunks(self._start.package, self._build.package)
        self._suspects: dict[str, Hunk] = {}  # all other hunks stay applied
        self._search = Search(frozenset(), bool)

    def run(self) -> None:
        outcome = self._launches.outcome
        if len(self._hunks.all) > _MOST_HUNKS:
            outcome.about_hunks = f"Its {len(self._hunks.all)} hunks are too many to search."
            return
        self._change = lines.between(self._start.package, self._build.package)
        try:
            outcome.about_hunks = self._shrink()
        except SpentError:
            outcome.about_hunks = "The launch budget ran out; --resume looks for a smaller set."
        for key in sorted(self._search.failing):
            hunk = self._suspects[key]
            counted = self._change.files.get(hunk.file, lines.FileChange()).lines
            line = min(counted.keys() & hunk.lines, default=hunk.start + 1)
            outcome.hunks.append(Culprit(file=hunk.file, line=line, text=hunk.text))

    def _shrink(self) -> str:
        code = [hunk for hunk in self._hunks.all if self._hunks.changes_code(hunk)]
        self._suspect(code)
        marks = self._marks() if len(code) > 1 else None
        ran = [hunk for hunk in code if marks is None or not never_ran(hunk, self._change, marks)]
        self._suspect(ran or code)
        self._narrow()
        if len(self._suspects) < len(code) and not self._is_needed_to_fail():
            self._suspect(code)  # as where a hunk sets a constant that another file reads
            self._narrow()
        about = f"It has {len(self._hunks.all)} hunk{'s' * (len(self._hunks.all) > 1)}"
        if skipped := len(self._hunks.all) - len(self._suspects):
            about += f", of which {skipped} never ran or changed no code"
        if self._search.has_doubts or self._search.has_refused:
            return f"{about}. Each smaller set passes, or can't run."
        return f"{about}."

    def _suspect(self, hunks: list[Hunk]) -> None:
        self._suspects = {f"{index:04}": hunk for index, hunk in enumerate(hunks)}
        self._search = Search(frozenset(self._suspects), self._can_stand)

    def _narrow(self) -> None:
        while subset := self._search.next_trial():
            self._search.learn(subset, self._attempt(subset).verdict)

    def _is_needed_to_fail(self) -> bool:
        """Whether the hunks that were skipped pass by themselves. Any set that passed shows it."""
        nothing = frozenset[str]()
        if any(self._search.passing) or not self._can_stand(nothing):
            return True
        return self._attempt(nothing).verdict != "fail"

    def _marks(self) -> Marks | None:
        """Which lines ran when the whole commit failed. None if that is not known."""
        folder = self._launches.stored
        if not (folder and folder.manifest().change == self._change.digest):
            if len(self._suspects) < _WORTH_RECORDING or self._asked.stage == NO_LAUNCH:
                return None
            whole = Part([hunk.name for hunk in self._hunks.all], lambda: self._build, self._start)
            trial = self._launches.attempt(self._commit, self._asked, whole)
            folder = RunFolder(Path(trial.folder))
        own, marks = VariantFolder.within(folder, self._asked.variant), defaultdict(set)
        if not (own and own.state.records_lines):
            return None
        for name, mark in own.marks():
            marks[name].add(mark)
        return marks

    def _undone(self, subset: Subset) -> list[Hunk]:
        return [hunk for key, hunk in self._suspects.items() if key not in subset]

    def _can_stand(self, subset: Subset) -> bool:
        return self._hunks.can_stand_without(self._undone(subset))

    def _attempt(self, subset: Subset) -> CommitTrial:
        undone = self._undone(subset)
        applied = [hunk.name for hunk in self._hunks.all if hunk not in undone]
        part = Part(applied, lambda: builds.edited(self._build, self._hunks.without(undone)))
        return self._launches.attempt(self._commit, self._asked, part)
