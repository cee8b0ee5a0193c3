"""Turns the outline of a suite into that of its rehearsal: the same suite on its model's twin."""

from dataclasses import replace
from typing import Any

from graphgate.common import project
from graphgate.engine.settings import Phase, Settings
from graphgate.errors import InputError
from graphgate.model import traits
from graphgate.plan.outline import Outline, locate_model
from graphgate.plan.rehearsing import evals, keys, skipping
from graphgate.suite.load import Suite, Variant
from graphgate.twins import families
from graphgate.twins.choice import catalogue
from graphgate.twins.rehearsal import Adaptation, Rehearsal
from graphgate.twins.rehearsal.variants import AdaptedVariant, Stage
from graphgate.twins.twin import Twin


def rehearsed(real: Outline) -> Outline:
    """Return the outline with the baseline's twin in the model's place, and what that forces."""
    baseline = real.of(real.suite.baseline)
    model = baseline.suite.spec.model
    twin = Twin.standing_for(model)
    model_type = twin.model_type or baseline.model_type or ""
    family = families.of(model_type)
    config = baseline.model_config or {}
    stage = Stage(family, config, _default_graphs(baseline), _family_suite(model_type))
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
    return replace(
        outline,
        variants={name: variants[name] for name in names if name not in skipped},
        rehearsal=Rehearsal(model, adaptations, skipped),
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
    return catalogue.shipped_suite(name)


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
