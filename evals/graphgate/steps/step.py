"""What a kind of check must offer, and what it is given."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from graphgate.launch.server import Server
from graphgate.plan import Plan
from graphgate.store.folder import RunFolder
from graphgate.store.result import RANKING, Check, Finding, Verdict, finding, gravest
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant

UNFINISHED = finding("error", "unfinished")  # for evidence that is missing; the judge says why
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
    score: Callable[[str, int | None, int, int], None]  # progress: a name, right, answered, planned
    begin: Callable[[str, str, int, int], None]  # progress: a kind of part, its name, done, planned


@dataclass(frozen=True)
class Inquiry:
    """What a step gets for finding out why a variant failed, once the run's servers are gone."""

    plan: Plan
    folder: VariantFolder
    launch: Callable[[Side | None, Mapping[str, str]], Awaitable[Server]]  # None is the variant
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
        """Where they give the same figure, that of the gravest counts, or else the first side's."""
        whole = Judgement(follow_ups=self.follow_ups)
        for part in (self, *comparisons):
            whole.findings += [new for new in part.findings if new not in whole.findings]
        if not comparisons:
            whole.findings += self.if_uncompared
        for part in sorted([*comparisons, self], key=lambda part: RANKING.index(part.verdict)):
            whole.figures = part.figures | whole.figures
        return whole


@dataclass(frozen=True)
class Parting:
    """The place in two replies where their tokens, or else their probabilities, differ most."""

    sides: tuple[str, str]
    before: str  # what both had said until then
    chances: list[tuple[str, float | None, float | None]]  # None for a token that is not listed


@dataclass
class Example:
    """A request that shows a failure, for report.html."""

    title: str
    replies: dict[str, str]  # by who gave it
    prompt: str = ""
    images: list[str] = field(default_factory=list)  # as data URLs
    parting: Parting | None = None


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

    def judge(self, own: VariantFolder) -> dict[str, Judgement]:
        """Each check by name, from the variant's own records: thresholds, known answers."""

    def compare(self, own: VariantFolder, other: Side) -> dict[str, Judgement]:
        """Those of its checks that can be compared with this side: loss, drift, cliffs."""
        return {}

    @property
    def compares(self) -> bool:
        """If so, the baseline and the other build are asked it too."""
        return type(self).compare is not Step.compare

    def planned(self, plan: Plan, variant: Variant) -> list[str]:
        """The names of what the plan asks of this kind."""
        return [self.name] if getattr(plan.suite.spec, self.name, None) else []

    def settings(self, plan: Plan) -> dict[str, Any]:
        """Its keys in run.json. A resumed run and every shard must have the same."""
        return plan.suite.spec.model_dump(include={self.name})

    def listed(self, own: VariantFolder) -> list[str]:
        """Those of the variant's listed names that are of this kind."""
        return [self.name] if self.name in own.listed else []

    def is_done(self, name: str, own: VariantFolder) -> bool:
        return name in own.state.done

    def ends_variant(self, fast: bool) -> set[Verdict]:
        """The verdicts after which the later steps are not worth their time."""
        return {"fail"} if fast and self.is_quick else set()

    async def explain(self, inquiry: Inquiry, checks: dict[str, Check]) -> None:
        """Store what may explain a fail. `judge` can then give that as a follow-up."""
        return

    def examples(self, own: VariantFolder, checks: dict[str, Check]) -> list[Example]:
        return []

    def for_reference(self, own: VariantFolder) -> dict[str, Any]:
        """Its fields of a reference that is made from this variant."""
        return {}

    async def prepare(self, plan: Plan, folder: RunFolder) -> None:
        """Work to do while the first server loads."""
        return

    async def close(self) -> None:
        """Release what it holds, at the end of the run."""
        return
