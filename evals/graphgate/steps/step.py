"""What a kind of check must offer, and what it is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from graphgate.launch.server import Server
from graphgate.plan import Plan
from graphgate.store.folder import RunFolder
from graphgate.store.result import Check, Finding, VariantResult, Verdict
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant


@dataclass(frozen=True)
class Visit:
    """What a step gets for asking one variant."""

    plan: Plan
    variant: Variant
    corner: VariantFolder
    server: Callable[[], Awaitable[Server]]  # launches it, unless it is up
    say: Callable[[str], None]
    score: Callable[[str, int | None, int, int], None]  # progress: a name, right, answered, planned


@dataclass
class Outcome:
    """What a step makes of one variant's records."""

    checks: dict[str, Check] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)  # those that belong to no one check
    fields: dict[str, Any] = field(default_factory=dict)  # more for the variant in result.json

    def ends(self, step: "Step", corner: VariantFolder, unfinished: Finding) -> bool:
        """Whether the step has found what makes the later ones not worth their time."""
        found = [own for check in self.checks.values() for own in check.findings]
        ending = step.ends_variant(corner.manifest.fast)
        return any(own.verdict in ending and own != unfinished for own in found + self.findings)


class Step(Protocol):
    """One kind of check. A run has one object of each kind, for all of its variants.

    The defaults suit a step that has one name, and leaves the variant running when it fails.
    """

    name: str  # as listed in run.json
    section: str = "checks"  # the field of a variant in result.json that holds its checks
    supporting: bool = False  # it only qualifies the others, and is no evidence for a pass
    compares: bool = False  # it is judged against the same variant on another build too

    def planned(self, plan: Plan, variant: Variant) -> list[str]:
        """The names of what the plan asks of this kind."""

    async def ask(self, names: list[str], visit: Visit) -> None:
        """Store what the server says. Raises GraphgateError if the variant can't go on."""

    def judge(self, corner: VariantFolder, unfinished: Finding) -> Outcome:
        """From the stored records alone. What has no evidence yet gets `unfinished`."""

    def settings(self, plan: Plan) -> dict[str, Any]:
        """Its keys in run.json. A resumed run and every shard must have the same."""
        return {}

    def listed(self, corner: VariantFolder) -> list[str]:
        """Those of the variant's listed names that are of this kind."""
        return [self.name] if self.name in corner.listed else []

    def is_done(self, name: str, corner: VariantFolder) -> bool:
        return name in corner.state.done

    def ends_variant(self, fast: bool) -> set[Verdict]:
        """The verdicts after which the later steps are not worth their time."""
        return set()

    def compare(self, variants: dict[str, VariantResult]) -> None:
        """Complete the figures that depend on all the variants. No verdict may change."""
        return

    async def prepare(self, plan: Plan, folder: RunFolder) -> None:
        """Work to do while the first server loads."""
        return

    async def close(self) -> None:
        """Release what it holds, at the end of the run."""
        return
