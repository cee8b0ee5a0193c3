"""All that a strategy may look at: the change, what is left to test, and what has been tried."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

from graphgate.change.difference import Difference
from graphgate.change.evidence.demands import Demand, leading, lines_to_be_read, with_lines
from graphgate.change.lines import Change, Lines
from graphgate.change.reach.forecast import Forecast
from graphgate.change.reach.record import Candidate, Candidates
from graphgate.engine.knobs import Knob
from graphgate.twins.choice import covering, survey
from graphgate.twins.choice.catalogue import Catalogue
from graphgate.twins.choice.codebase import Codebase
from graphgate.twins.choice.covering import Need
from graphgate.twins.choice.guards import Guards, Route
from graphgate.twins.choice.survey import FileSurvey
from graphgate.twins.twin import Twin

TURNED = "turned"  # the variant that is made by turning knobs of a shipped one
_MOST_GAPS = 20  # to which routes are sought at one time


@dataclass(frozen=True)
class Pick:
    """Some variants of a shipped suite to run next."""

    suite: str
    variants: list[str]
    why: str
    twin: Twin | None = None  # in place of the suite's
    is_a_guess: bool = False  # another twin may run the same lines just as well
    overrides: tuple[str, ...] = ()  # as for --set. They define the variant TURNED
    turned: str = ""  # its settings, in words
    steered_to: Literal["a gap", "a hope"] | None = None

    @property
    def label(self) -> str:
        """The name of its twin if that is a new one, or else of its suite."""
        if self.twin:
            return self.twin.name
        return self.suite


@dataclass(frozen=True)
class Situation:
    """Where the testing of one change stands. `after` gives the next situation."""

    change: Change
    catalogue: Catalogue
    ours: Codebase
    theirs: Codebase
    files: list[FileSurvey]
    config_of: Callable[[Twin], dict[str, Any]]
    lines_left: Lines  # the changed lines that have yet to run
    demands_left: list[Demand]
    has_users_settings: bool = False  # so a twin may run more than its record says
    starts_briefly: bool = False  # the first pick is asked fewer requests
    tried: list[Pick] = field(default_factory=list)

    @classmethod
    def at_the_start(
        cls,
        change: Change,
        difference: Difference,
        demands: list[Demand],
        catalogue: Catalogue,
        config_of: Callable[[Twin], dict[str, Any]],
    ) -> Self:
        """Read a change of which nothing has run."""
        written = {}
        for name, file in change.files.items():
            written[name] = sorted(file.lines.keys() - set(file.deletions))
        ours = Codebase(difference.new_package, catalogue.reach, written)
        theirs = Codebase(difference.old_package, catalogue.reach, {})
        files = survey.of_change(change, difference, ours, theirs)
        lines: Lines = {}
        for surveyed in files:  # a constant is tested where it is read, whoever uses its file
            to_be_read = lines_to_be_read(demands, surveyed.name)
            lines[surveyed.name] = []
            for line, statement in surveyed.statements.items():
                if statement.function or line not in to_be_read:
                    lines[surveyed.name].append(line)
        return cls(change, catalogue, ours, theirs, files, config_of, lines, demands)

    def after(self, pick: Pick, lines_left: Lines, demands_left: list[Demand]) -> Self:
        """Return the situation once a pick has been tried, whether or not it could run."""
        tried = [*self.tried, pick]
        return replace(self, tried=tried, lines_left=lines_left, demands_left=demands_left)

    @cached_property
    def tried_variants(self) -> Candidates:
        """The variants that were tried, each with its suite, on whichever twin."""
        variants: set[Candidate] = set()
        for pick in self.tried:
            variants.update(Candidate(pick.suite, variant) for variant in pick.variants)
        return frozenset(variants)

    @cached_property
    def tried_twins(self) -> frozenset[Twin]:
        return frozenset(pick.twin or self.catalogue.twin_of(pick.suite) for pick in self.tried)

    def has_tried(self, pick: Pick) -> bool:
        """Say whether the last variant of a pick has been tried on that twin, with its settings."""
        for earlier in self.tried:
            is_alike = (earlier.suite, earlier.twin) == (pick.suite, pick.twin)
            is_alike = is_alike and earlier.overrides == pick.overrides
            if is_alike and pick.variants[-1] in earlier.variants:
                return True
        return False

    @property
    def guesses(self) -> int:
        """How many picks have been tried on a guess that they would close a gap."""
        return sum(pick.is_a_guess and pick.steered_to != "a hope" for pick in self.tried)

    @cached_property
    def gaps(self) -> list[Demand]:
        """What holds a pass back, in the order of the code. A run of lines counts as its first."""
        lines = self.change.without_harmless(self.lines_left)
        demands = sorted(self.demands_left, key=_breadth, reverse=True)
        return leading(with_lines(demands, lines))[:_MOST_GAPS]

    @cached_property
    def hopes(self) -> list[Demand]:
        """The names in lines that ran, which may have done nothing there."""
        hopes = []
        for demand in self.demands_left:
            not_run = self._lines_not_run(demand).get(demand.file, ())
            if demand.is_optional and demand.line not in not_run:
                hopes.append(demand)
        return hopes[:_MOST_GAPS] if self.tried else []

    def routes_for(self, demand: Demand) -> list[Route]:
        """Return the routes on which some code would go the way that is demanded of it."""
        if demand not in self._routes:
            not_run = self._lines_not_run(demand) if self.tried else None
            self._routes[demand] = Guards(self._build_of(demand), not_run).routes_for(demand)
        return self._routes[demand]

    @cached_property
    def _routes(self) -> dict[Demand, list[Route]]:
        return {}

    def _build_of(self, demand: Demand) -> Codebase:
        """Return the build that has to show a demand."""
        return self.theirs if demand.is_on_other_build else self.ours

    def _lines_not_run(self, demand: Demand) -> Lines:
        """Return the lines that have yet to run, on the build that has to show a demand."""
        if not demand.is_on_other_build:
            return self.lines_left
        lines: Lines = {}
        for other in self.demands_left:
            if other.is_removed and other.way == "ran":
                lines.setdefault(other.file, []).append(other.line)
        return lines

    def is_for_a_twin(self, file: str) -> bool:
        """Say whether a file has something left to test that is not for another vendor's device."""
        for gap in self.gaps:
            if gap.file == file:
                routes = self.routes_for(gap)
                if not routes or not all(route.is_of_another_vendor for route in routes):
                    return True
        return False

    def twins_for(self, name: str) -> list[Twin]:
        """Return the twins of the models that a changed file belongs to."""
        return next(file.related for file in self.files if file.name == name)

    def is_new(self, knob: Knob) -> bool:
        """Say whether the change has added a flag or a variable."""
        is_ours = knob.kind in ("flag", "variable") and knob.name in self.ours.knobs
        return is_ours and knob.name not in self.theirs.knobs

    @cached_property
    def sure_needs(self) -> list[Need]:
        """The unmet needs for variants that should run the change.

        Where some that would do open no port to the network, only those count. Of those, a GPU
        suite's count only if no other would do, and so do those that are shown a GPU.
        """
        needs = self._needs_of_the_old_code() + self._needs_of_guards()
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
        """The unmet needs for variants that run code near something untested.

        They count only where no untried variant should run the line itself. A guess opens no port
        to the network, and is no GPU suite's.
        """
        needs = []
        for gap in self.gaps:
            forecast = self._build_of(gap).file(gap.file).forecast(gap.line)
            if not forecast or gap.way == "read" or not self.is_for_a_twin(gap.file):
                continue
            if not forecast.likely or forecast.likely & self.tried_variants:
                for group in forecast.nearby:
                    needs.append(Need(gap.file, group))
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


def _breadth(demand: Demand) -> int:
    """Measure a demand's code. A route to a whole condition serves its parts too."""
    first_line, first_column, last_line, last_column = demand.span
    return 1000 * (last_line - first_line) + last_column - first_column
