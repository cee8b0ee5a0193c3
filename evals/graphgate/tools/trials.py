"""What the searches share: launches that they make up as they go, and the table of them."""

import dataclasses
from pathlib import Path

from pydantic import BaseModel

from graphgate.plan import Plan
from graphgate.runner.run import Run
from graphgate.store.folder import RunFolder
from graphgate.store.result import VariantResult, Verdict
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant
from graphgate.tools import other_build


def with_variant(plan: Plan, variant: Variant) -> Plan:
    """The same suite and questions, with this as the one variant to run."""
    suite = dataclasses.replace(plan.suite, variants=plan.suite.variants | {variant.name: variant})
    return dataclasses.replace(plan, suite=suite, variants={variant.name: variant}, notes=[])


class Launch(BaseModel):
    verdict: Verdict
    reason: str
    folder: str


@dataclasses.dataclass
class Launcher:
    """Runs one variant at a time, each into a folder of its own, within a budget."""

    budget: int
    resume: bool = False
    spent: int = 0

    @property
    def is_spent(self) -> bool:
        return self.spent >= self.budget

    def launch(
        self, plan: Plan, names: list[str], folder: Path, first: VariantFolder | RunFolder | None
    ) -> tuple[VariantResult, VariantFolder]:
        """It is compared with `first`: a baseline, or another build. With None, it is that."""
        (name,) = plan.variants
        run = Run(plan, folder, for_comparison=first is None)
        run.manifest.fast = first is not None
        if isinstance(first, RunFolder):
            other_build.hold_against(run, first)
        borrowed = first if isinstance(first, VariantFolder) else None
        result = run.execute({name: names}, resume=self.resume, borrowed=borrowed)
        self.spent += run.launches
        run.raise_if_stopped()
        return result.variants[name], run.corner(name)
