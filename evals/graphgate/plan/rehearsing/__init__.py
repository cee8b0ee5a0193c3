"""Turns the outline of a suite into that of its rehearsal: the same suite on its model's twin."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from graphgate.common import project
from graphgate.engine.settings import Phase, Settings
from graphgate.errors import InputError
from graphgate.model import traits
from graphgate.plan.outline import Outline, locate_model
from graphgate.plan.rehearsing import branches, evals, keys, skipping
from graphgate.suite.load import Suite, Variant
from graphgate.twins import families
from graphgate.twins.rehearsal import Adaptation, Rehearsal
from graphgate.twins.rehearsal.variants import AdaptedVariant, Stage
from graphgate.twins.shipped import shipped_suite
from graphgate.twins.twin import Twin


def rehearsed(
    real: Outline, version: str | None = None, not_as_cuda: Collection[str] = ()
) -> Outline:
    """Return the outline with the baseline's twin in the model's place, and what that forces.

    `version` stands in for the installed SGLang's. The variants `not_as_cuda` take the CPU's
    branches.
    """
    model = real.suite.of(real.suite.baseline).spec.model
    has_stand_ins = branches.have_stand_ins(real, version)
    twin = _twin_for(model, has_stand_ins=has_stand_ins)
    stage = _stage(real, twin, not_as_cuda, has_stand_ins=has_stand_ins)
    adapted = {}
    for name, variant in real.suite.variants.items():
        adapted[name] = AdaptedVariant(variant, stage)
    variants = {name: each.variant for name, each in adapted.items()}

    of_the_suite: list[Adaptation] = []
    new_keys = keys.of_the_suite(real, twin, stage, of_the_suite)
    of_variants = {}
    for name, its_suite in real.suite.of_variants.items():
        of_variants[name] = _suite_with(its_suite, new_keys, variants, {})
    suite = _suite_with(real.suite, new_keys, variants, of_variants)
    names = list(real.variants)
    if not (suite.baseline in names or suite.spec.oracle or real.builds.against):
        names.insert(0, suite.baseline)  # or the others would be compared with nothing
    outline = replace(
        real,
        suite=suite,
        model=locate_model(suite.of(suite.baseline)),
        variants={name: variants[name] for name in names},
        evals=evals.cut_down(real.evals, of_the_suite),
        evals_of={name: evals.cut_down(its, of_the_suite) for name, its in real.evals_of.items()},
        probes=real.probes or keys.LEAST_PROBES,
    )

    adaptations: dict[Adaptation, list[str]] = {adaptation: [] for adaptation in of_the_suite}
    for name in names:
        for adaptation in [*keys.lost_by(real, name), *adapted[name].adaptations]:
            adaptations.setdefault(adaptation, []).append(name)
    skipped = skipping.skipped(real, outline)
    launched = {name: variants[name] for name in names if name not in skipped}
    as_cuda = [name for name in launched if adapted[name].is_as_cuda]
    for lost in branches.lost_quantisation(stage, any_as_cuda=bool(as_cuda)):
        adaptations[lost] = []
    if stage.family.needs_cuda:
        as_cuda = []
    rehearsal = Rehearsal(model, twin, adaptations, skipped, may_fall_back=as_cuda)
    return replace(outline, variants=launched, rehearsal=rehearsal)


def _twin_for(model: str, *, has_stand_ins: bool) -> Twin:
    """Return the model's twin. One from a family's file is quantised if it can be served so."""
    twin = Twin.standing_for(model)
    family = families.of(twin.model_type)
    if has_stand_ins and model == family.config_of:
        return replace(twin, scheme=family.scheme)
    return twin


def _stage(
    real: Outline, twin: Twin, not_as_cuda: Collection[str], *, has_stand_ins: bool
) -> Stage:
    """Gather what the rules need to know of the baseline's model, and of the run."""
    baseline = real.of(real.suite.baseline)
    model_type = twin.model_type or baseline.model_type or ""
    family = families.of(model_type)
    config = baseline.model_config or {}
    quantisation = branches.quantisation(baseline, family)
    return Stage(
        family,
        config,
        _default_graphs(baseline),
        _family_suite(model_type),
        has_stand_ins=has_stand_ins,
        quantisation=quantisation,
        is_twin_quantised=bool(quantisation and (twin.scheme or twin.original)),
        not_as_cuda=not_as_cuda,
    )


def _default_graphs(baseline: Outline) -> list[Phase]:
    """Name the graphs that SGLang would give the real model on a GPU, if no flag named one."""
    suite = baseline.suite
    if baseline.uses_gpus is False:
        return []
    if all(Settings(variant.args).prefill_backend for variant in suite.variants.values()):
        return ["decode"]  # so the model's files need not be fetched
    try:
        model_traits = traits.read(baseline.model, baseline.engine(suite.variants[suite.baseline]))
    except InputError:  # its files are out of reach, as when its family's file stands in for them
        return ["decode"]
    if model_traits.has_prefill_graph:
        return ["prefill", "decode"]
    return ["decode"]


def _family_suite(model_type: str) -> Suite | None:
    """Return graphgate's own suite for the twin of this type, if it has one."""
    name = f"cpu-{families.dashed(model_type)}"
    if name not in project.named_suites([project.SHIPPED]):
        return None
    return shipped_suite(name)


def _suite_with(
    suite: Suite,
    new_keys: dict[str, Any],
    variants: dict[str, Variant],
    of_variants: dict[str, Suite],
) -> Suite:
    """Return a suite with these keys and variants, and with graphgate's own CPU server."""
    server = suite.spec.server.model_copy(update={"command": None})
    spec = suite.spec.model_copy(update=new_keys | {"server": server})
    return replace(suite, spec=spec, variants=variants, of_variants=of_variants)
