"""What a kind of check must offer, and what it is given."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from graphgate.errors import Problem
from graphgate.launch.server import Server
from graphgate.plan import Plan
from graphgate.plan.outline import Outline
from graphgate.store.folder import RunFolder
from graphgate.store.result import RANKING, Check, Finding, Verdict, finding, gravest
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant

# For evidence that is missing. The judge puts the reason in.
UNFINISHED = Finding(verdict="error", kind="unfinished", is_unfinished=True, facts={"why": None})
HELD = finding("pass", "held")  # for a pass that needs no words
WHOLE_VARIANT = ""  # in place of a check's name, for what belongs to no one check


@dataclass(frozen=True)
class Context:
    """What a step gets for asking one variant."""

    plan: Plan
    variant: Variant
    folder: VariantFolder
    server: Callable[[], Awaitable[Server]]  # launches it, unless it is up
    say: Callable[[str], None]
    # Shows an eval's progress: its name, and how many questions are right, answered and planned.
    score: Callable[[str, int | None, int, int], None]
    # Shows that a check begins: its section, its name, and how many are done and planned.
    begin: Callable[[str, str, int, int], None]
    other_build_ended: asyncio.Event  # until it is set, that side's records may still grow


@dataclass(frozen=True)
class Inquiry:
    """What a step gets for finding out why a variant failed, once the run's servers are gone."""

    plan: Plan
    folder: VariantFolder
    # Launches a side, or the variant itself for None, with these variables added.
    launch: Callable[[Side | None, Mapping[str, str]], Awaitable[Server]]
    can_launch: Callable[[Side], bool]
    say: Callable[[str], None]


@dataclass
class Judgement:
    """What a step makes of one check: by itself, or beside one other side."""

    findings: list[Finding] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)  # more of its fields in result.json
    # Findings that any comparison settles, such as a miss that may only be a weak model's.
    if_uncompared: list[Finding] = field(default_factory=list)
    # Findings to add if all the others come to that verdict, such as a fail's likely cause.
    follow_ups: dict[Verdict, list[Finding]] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        return gravest(self.findings)

    def combined(self, comparisons: list["Judgement"]) -> "Judgement":
        """Join this judgement of a check by itself with those of its comparisons.

        Where several give the same figure, that of the gravest counts, or else the first side's.
        """
        whole = Judgement(follow_ups=self.follow_ups)
        for judgement in (self, *comparisons):
            whole.findings += [new for new in judgement.findings if new not in whole.findings]
        if not comparisons:
            whole.findings += self.if_uncompared
        gravest_first = sorted([*comparisons, self], key=_rank)
        for judgement in gravest_first:
            for name, figure in judgement.figures.items():
                whole.figures.setdefault(name, figure)
        return whole


def _rank(judgement: Judgement) -> int:
    return RANKING.index(judgement.verdict)


@dataclass(frozen=True)
class Parting:
    """The place in two replies where their tokens, or else their probabilities, differ most."""

    sides: tuple[str, str]
    before: str  # what both had said until then
    # Each candidate token, with its probability on either side. None where it is not listed.
    chances: list[tuple[str, float | None, float | None]]


@dataclass
class Example:
    """A request that shows a failure, for report.html."""

    title: str
    replies: dict[str, str]  # by who gave it
    prompt: str = ""
    images: list[str] = field(default_factory=list)  # as data URLs
    parting: Parting | None = None


@dataclass(frozen=True)
class Prerequisite:
    """What a server needs for one key of `expect` to be proved. Preflight refuses its lack."""

    key: str
    in_metrics: str = ""  # the feature in words, if only the server's metrics can show it
    role: str = ""  # of a split server


@dataclass(frozen=True)
class Load:
    """About how much a step asks of a server."""

    requests: int
    tokens: int  # of all their replies, if each runs to its cap


class Step(Protocol):
    """One kind of check. A run has one object of each kind, for all of its variants.

    The defaults suit a step that has one name, and that the suite's key of that name turns on.
    """

    name: str  # as listed in run.json
    section: str = "checks"  # the field of a variant in result.json that holds its checks
    result: type[Check] = Check  # and their type
    supporting: bool = False  # it only qualifies the others, and is no evidence for a pass
    is_quick: bool = False  # searches try it first, and under --fast its fail ends the variant
    is_timed: bool = False  # the recording of changed lines ends before it

    async def ask(self, names: list[str], context: Context) -> None:
        """Store what the server says. Raises GraphgateError if the variant can't go on."""

    def judge(self, folder: VariantFolder, /) -> dict[str, Judgement]:
        """Judge each check, by name, from the variant's records alone, as with a threshold."""

    def compare(self, folder: VariantFolder, other: Side, /) -> dict[str, Judgement]:
        """Judge the checks that can be compared with this side, as on loss or drift."""
        return {}

    @property
    def compares(self) -> bool:
        """Say whether it compares sides. If so, the baseline and the other build are asked too."""
        return type(self).compare is not Step.compare

    def planned(self, plan: Outline, variant: Variant) -> list[str]:
        """Return the names of what the plan asks of this step."""
        if getattr(plan.suite.spec, self.name, None):
            return [self.name]
        return []

    def load(self, plan: Outline, variant: Variant) -> Load | None:
        """Count what it will ask of the variant, if that can be known with no server."""
        return None

    def settings(self, plan: Outline) -> dict[str, Any]:
        """Return its keys of run.json. A resumed run and every shard must have the same.

        A key that is off is stored as None, which is also what a run from before that key has.
        """
        spec = plan.suite.spec
        if not hasattr(spec, self.name):
            return {}
        if not getattr(spec, self.name):
            return {self.name: None}
        return spec.model_dump(include={self.name})

    def prerequisites(self) -> list[Prerequisite]:
        """Return what is needed for each key of `expect` that it proves."""
        return []

    def problems(self, plan: Outline) -> list[Problem]:
        """Return what is wrong with its keys in the suite."""
        return []

    def catalogue(self) -> dict[str, str]:
        """Return each of its checks that a suite may pick by name, with what that check finds."""
        return {}

    def checks(self, plan: Outline) -> list[str]:
        """Return the names of those checks of its catalogue that the plan has picked."""
        return []

    def listed(self, folder: VariantFolder, /) -> list[str]:
        """Return the names that run.json lists for the variant, and that belong to this step."""
        if self.name in folder.listed:
            return [self.name]
        return []

    def is_done(self, name: str, folder: VariantFolder, /) -> bool:
        """Say whether a resumed run has nothing left to ask under this name."""
        return name in folder.state.done

    def ends_variant(self, fast: bool) -> set[Verdict]:
        """Return the verdicts after which the later steps are not worth their time."""
        if fast and self.is_quick:
            return {"fail"}
        return set()

    async def explain(self, inquiry: Inquiry, checks: dict[str, Check]) -> None:
        """Store what may explain a fail. `judge` can then give that as a follow-up."""
        return

    def examples(self, folder: VariantFolder, checks: dict[str, Check], /) -> list[Example]:
        """Return the requests with which report.html shows its failed checks."""
        return []

    def for_reference(self, folder: VariantFolder, /) -> dict[str, Any]:
        """Return its fields of a reference that is made from this variant."""
        return {}

    async def prepare(self, plan: Plan, folder: RunFolder) -> None:
        """Do what needs no server, while the first server loads."""
        return

    async def close(self) -> None:
        """Release what it holds, at the end of the run."""
        return
