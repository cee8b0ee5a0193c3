"""What a run launches and asks.

    Request    what was asked for (request.py)
    Outline    that, resolved against its suite. It costs nothing to make (outline.py, making.py)
    Plan       the outline, and all that preflight fetched for it

All three are frozen. A tool that needs another run of the same suite calls `Plan.derive`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from graphgate.plan.builds import Builds
from graphgate.plan.evals import EvalPlan
from graphgate.plan.outline import Outline
from graphgate.plan.request import Request
from graphgate.questions.load import QuestionSet
from graphgate.store.records import EvalRecord
from graphgate.store.reference import Reference
from graphgate.suite.load import Suite, Variant


@dataclass(frozen=True)
class BuildSetup:
    """The builds of a run, and what preflight found out about ours. They only change together."""

    builds: Builds
    packages: Path | None = None
    unsupported: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Plan(Outline):
    """All that a run needs. Only preflight makes one, and it is then complete."""

    unsupported: Mapping[str, str]  # by variant: why this SGLang can't run it
    questions: Mapping[str, QuestionSet]  # by eval
    reference: Reference | None
    weights_estimate: int | None  # in bytes
    notes: tuple[str, ...]  # what preflight has to tell the user
    unchecked: tuple[str, ...]  # what preflight could not look at
    probes_of: str | None = None  # the variant whose probes all answer, in place of their own

    def eval_record(self, name: str) -> EvalRecord:
        """Describe an eval as run.json stores it."""
        return self.evals[name].record(self.questions[name], self.known_answers)

    def derive(
        self,
        *,
        request: Request | None = None,
        variants: Sequence[Variant] | None = None,
        others: Collection[str] | None = None,
        evals: Collection[str] | None = None,
        questions: Mapping[str, QuestionSet] | None = None,
        probes: Sequence[str] | None = None,
        probes_of: str | None = None,
        setup: BuildSetup | None = None,
        stands_alone: bool = False,
    ) -> Self:
        """Return a plan that differs from this one only in what is given.

        Args:
            request: That of another run. It has no notes, as the user has been told them.
            variants: Those to run. Each joins the suite, or replaces the one of its name there.
            others: The other variants that stay in the suite. If the baseline is neither among
                them nor run, the first variant that is run takes its place.
            evals: The evals that stay.
            questions: The evals' questions.
            probes: The probes to ask.
            probes_of: The variant of the suite whose probes are asked of those that run.
            setup: Other builds. `preflight.other_build.on_build` works one out.
            stands_alone: Compare with no reference and with no other build.
        """
        plan = self
        if request is not None:
            plan = replace(plan, request=request, notes=(), unchecked=())
        if variants is not None:
            plan = replace(plan, variants={variant.name: variant for variant in variants})
        if variants is not None and plan.rehearsal:
            plan = replace(plan, rehearsal=replace(plan.rehearsal, skipped={}))
        if variants is not None or others is not None:
            suite = _suite_with(plan.suite, plan.variants, others)
            evals_of = {name: plan.evals_of[name] for name in suite.of_variants}
            plan = replace(plan, suite=suite, evals_of=evals_of)
        if evals is not None:
            evals_of = {name: _only(evals, its) for name, its in plan.evals_of.items()}
            plan = replace(plan, evals=_only(evals, plan.evals), evals_of=evals_of)
        if questions is not None:
            plan = replace(plan, questions=questions)
        if probes is not None:
            plan = replace(plan, probes=list(probes))
        if probes_of is not None:
            plan = replace(plan, probes_of=probes_of)
        if setup is not None:
            plan = replace(
                plan, builds=setup.builds, packages=setup.packages, unsupported=setup.unsupported
            )
        if stands_alone:
            plan = replace(plan, builds=Builds(plan.builds.engine), reference=None)
        return plan


def _suite_with(
    suite: Suite, to_run: Mapping[str, Variant], others: Collection[str] | None
) -> Suite:
    """Return the suite with these variants in it, and with no others but those that are named."""
    variants = {}
    for name, variant in {**suite.variants, **to_run}.items():
        if others is None or name in others or name in to_run:
            variants[name] = variant
    baseline = suite.baseline
    if baseline not in variants:
        baseline = next(iter(to_run))
    of_variants = {}
    for name, its_suite in suite.of_variants.items():
        if name in variants:
            of_variants[name] = replace(its_suite, variants=variants, baseline=baseline)
    return replace(suite, variants=variants, baseline=baseline, of_variants=of_variants)


def _only(names: Collection[str], evals: Mapping[str, EvalPlan]) -> dict[str, EvalPlan]:
    return {name: planned for name, planned in evals.items() if name in names}
