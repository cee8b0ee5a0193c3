"""All that a strategy may look at: the change, the lines that are left, and what has been tried."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from graphgate.change.difference import Difference
from graphgate.change.lines import Change, Lines
from graphgate.change.reach.forecast import Forecast
from graphgate.change.reach.record import Candidate, Candidates
from graphgate.twins.choice import covering, survey
from graphgate.twins.choice.catalogue import AS_CUDA, Catalogue
from graphgate.twins.choice.covering import Need
from graphgate.twins.choice.mentions import Mentions
from graphgate.twins.choice.survey import FileSurvey
from graphgate.twins.twin import Twin, booleans

Switches = Mapping[Twin, Mapping[str, bool]]  # the true-or-false keys of each twin's config


@dataclass(frozen=True)
class Pick:
    """Some variants of a shipped suite to run next."""

    suite: str
    variants: list[str]
    why: str
    twin: Twin | None = None  # in place of the suite's
    is_a_guess: bool = False  # another twin may run the same lines just as well

    @property
    def label(self) -> str:
        """The name of its twin if that is a new one, or else of its suite."""
        if self.twin:
            return self.twin.name
        return self.suite


@dataclass(frozen=True)
class Situation:
    """Where the testing of one change stands. `after` gives the next situation."""

    catalogue: Catalogue
    files: list[FileSurvey]
    mentions: Mentions
    lines_left: Lines  # the changed lines that have yet to run
    tried_variants: Candidates = frozenset()
    tried_twins: frozenset[Twin] = frozenset()
    tried_as_cuda: frozenset[Twin] = frozenset()
    switches: Switches = field(default_factory=dict)  # as far as the twins have been made

    @classmethod
    def at_the_start(cls, change: Change, difference: Difference, catalogue: Catalogue) -> Self:
        """Read a change of which nothing has run."""
        files = survey.of_change(change, difference, catalogue.reach)
        return cls(catalogue, files, Mentions.in_files(files, catalogue), change.not_run({}))

    def after(self, pick: Pick, lines_left: Lines, switches: Switches) -> Self:
        """Return the situation once a pick has been tried, whether or not it could run."""
        variants = {Candidate(pick.suite, variant) for variant in pick.variants}
        twin = pick.twin or self.catalogue.twin_of(pick.suite)
        tried_as_cuda = self.tried_as_cuda
        if AS_CUDA in pick.variants or twin.needs_cuda:
            tried_as_cuda |= {twin}
        return replace(
            self,
            tried_as_cuda=tried_as_cuda,
            lines_left=lines_left,
            tried_variants=self.tried_variants | variants,
            tried_twins=self.tried_twins | {twin},
            switches=switches,
        )

    @cached_property
    def sure_needs(self) -> list[Need]:
        """The unmet needs for variants that should run the change.

        Where some that would do open no port to the network, only those count. Of those, a GPU
        suite's count only if no other would do, and so do those that are shown a GPU.
        """
        needs = self._needs_of_the_old_code() + self._needs_of_guards() + self.mentions.needs()
        for file, forecast in self._forecasts_left():
            needs.append(Need(file, forecast.likely))
        sure = []
        for need in covering.unmet(needs, self.tried_variants):
            safe = (need.any_of & self.catalogue.on_loopback) or need.any_of
            cheap = (safe - self.catalogue.rehearsed) or safe
            sure.append(Need(need.file, self.catalogue.preferred(cheap)))
        return sure

    @cached_property
    def guessed_needs(self) -> list[Need]:
        """The unmet needs for variants that run code near a line.

        They count only where no untried variant should run the line itself. A guess opens no port
        to the network, and is no GPU suite's.
        """
        needs = []
        for file, forecast in self._forecasts_left():
            if not forecast.likely or forecast.likely & self.tried_variants:
                for group in forecast.nearby:
                    needs.append(Need(file, group))
        allowed = self.catalogue.on_loopback - self.catalogue.rehearsed
        guessed = []
        for need in covering.unmet(needs, self.tried_variants):
            guessed.append(Need(need.file, self.catalogue.preferred(need.any_of & allowed)))
        return guessed

    def _needs_of_the_old_code(self) -> list[Need]:
        """Ask for the variants that ran what was taken out, even if every new line has run.

        A deleted branch, or a changed condition, is tested where the branch used to run.
        """
        needs = []
        for file in self.files:
            for forecast in file.removed.values():
                for group in (forecast.likely, *forecast.branches):
                    needs.append(Need(file.name, group))
        return needs

    def _needs_of_guards(self) -> list[Need]:
        """Ask for each variant that is there to test a changed file, whatever else runs its lines.

        Any server may run a parser, but only one variant gives it markers to find. One that is
        on record as running none of the changed lines is not asked for.
        """
        needs = []
        for file in self.files:
            is_new = not self.catalogue.reach.knows(file.name)
            forecasts = file.touched.values()
            for candidate in self.catalogue.sole_guards(file.name):
                if is_new or any(candidate in forecast.possible for forecast in forecasts):
                    needs.append(Need(file.name, frozenset([candidate])))
        return needs

    def _forecasts_left(self) -> list[tuple[str, Forecast]]:
        """Return the forecast for each line that has yet to run, with its file's name."""
        left = []
        for file in self.files:
            for statement in file.statements_on(self.lines_left.get(file.name, [])):
                left.append((file.name, file.written[statement]))
        return left


def read_switches(files: list[FileSurvey]) -> Switches:
    """Read the configs of the changed models' twins. One that has not been made yet has none."""
    switches = {}
    for file in files:
        for twin in file.served:
            try:
                switches[twin] = booleans(json.loads((twin.folder / "config.json").read_bytes()))
            except (OSError, ValueError):
                continue
    return switches
