"""Turns the outline of a suite into that of its rehearsal: the same suite on its model's twin."""

from dataclasses import replace
from typing import Any

from graphgate.common import project
from graphgate.engine.settings import Phase, Settings
from graphgate.errors import InputError
from graphgate.model import traits
from graphgate.plan.evals import EvalPlan
from graphgate.plan.outline import Outline, locate_model
from graphgate.suite.load import Suite, Variant
from graphgate.suite.schema import DEFAULT_MARGIN
from graphgate.twins import families
from graphgate.twins.choice import catalogue
from graphgate.twins.rehearsal import Adaptation, Rehearsal
from graphgate.twins.rehearsal.variants import AdaptedVariant, Stage
from graphgate.twins.twin import Twin

_QUESTIONS = 4
_CAP = 16  # tokens of a reply
_LEAST_PROBES = ["text", "image"]

_NO_SCORE = "Random weights know no answers, so drift is the only evidence"
_FEW_QUESTIONS = "A few short replies try the prompts, the preset, the parsers and the grader"
_NO_NOISE = "A twin has no noise for like requests to outvote, and no time for many-images"
_ON_THIS_CPU = "A twin runs on this machine's CPU"
_NO_GPU = "There is no GPU whose memory or speed could be measured"
# The keys of a suite that a rehearsal unsets, each with the reason. It has nothing for the first.
_NOT_REHEARSED = {
    "slurm": _ON_THIS_CPU,
    "reference": "A reference has the real model's answers",
    "largest_image": _NO_GPU,
    "long_prompts": _NO_GPU,
}
_UNSET = {
    **_NOT_REHEARSED,
    "deadline": "The suite's deadline was set for GPUs",
    "reference_model": _NOT_REHEARSED["reference"],
    "drift_tolerance": "Drift gates at a twin's own limit",
}


def rehearsed(real: Outline) -> Outline:
    """Return the outline with the twin in the model's place, and with what that forces."""
    twin = Twin.standing_for(real.suite.spec.model)
    model_type = twin.model_type or real.model_type or ""
    stage = Stage(families.of(model_type), _default_graphs(real), _family_suite(model_type))
    of_the_suite: list[Adaptation] = []
    keys = _suites_keys(real, twin, stage, of_the_suite)

    adapted = {}
    for name, variant in real.suite.variants.items():
        adapted[name] = AdaptedVariant(variant, stage)
    variants = {name: each.variant for name, each in adapted.items()}
    of_variants = {}
    for name, its_suite in real.suite.of_variants.items():
        of_variants[name] = _suite_with(its_suite, keys, variants, {})
    suite = _suite_with(real.suite, keys, variants, of_variants)

    evals = _evals(real.evals, of_the_suite)
    evals_of = {name: _evals(its, of_the_suite) for name, its in real.evals_of.items()}
    skipped = _equal_to_an_earlier(list(real.variants), variants, evals, evals_of)

    adaptations: dict[Adaptation, list[str]] = {adaptation: [] for adaptation in of_the_suite}
    for name in real.variants:
        for adaptation in [*_of_its_suite(real, name), *adapted[name].adaptations]:
            adaptations.setdefault(adaptation, []).append(name)
    return replace(
        real,
        suite=suite,
        model=locate_model(suite),
        variants={name: variants[name] for name in real.variants if name not in skipped},
        evals=evals,
        evals_of=evals_of,
        probes=real.probes or _LEAST_PROBES,
        rehearsal=Rehearsal(real.suite.spec.model, adaptations, skipped),
    )


def _default_graphs(real: Outline) -> list[Phase]:
    """Name the graphs that SGLang would give the real model on a GPU, if no flag named one."""
    if real.uses_gpus is False:
        return []
    if all(Settings(variant.args).prefill_backend for variant in real.suite.variants.values()):
        return ["decode"]  # so the model's files need not be fetched
    try:
        model_traits = traits.read(
            real.model, real.engine(real.suite.variants[real.suite.baseline])
        )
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


def _suites_keys(
    real: Outline, twin: Twin, stage: Stage, adaptations: list[Adaptation]
) -> dict[str, Any]:
    """Return the keys that the rehearsal's suite has in place of the real one's, and note them."""
    spec = real.suite.spec
    keys: dict[str, Any] = {"model": twin.name, "known_answers": False}
    if twin.name != spec.model:
        adaptations.append(
            Adaptation(
                "model",
                spec.model,
                twin.name,
                "The twin is a tiny copy of the model, with random weights",
            )
        )
    for key, reason in _UNSET.items():
        keys[key] = None
        if getattr(spec, key) is not None:
            written = real.suite.document.data[key] or True
            adaptations.append(Adaptation(key, written, None, reason, key not in _NOT_REHEARSED))
    if not real.probes:
        adaptations.append(Adaptation("probes", "none", _LEAST_PROBES, _NO_SCORE))
    adaptations.append(Adaptation("each probe", "every request", "one of each kind", _NO_NOISE))

    is_from_transformers = not stage.family.layout
    if is_from_transformers and "oracle" not in real.suite.document.data:
        keys["oracle"] = "transformers"
        reason = "With no known answers, only transformers can show that the baseline is right"
        adaptations.append(Adaptation("oracle", None, "transformers", reason))
    if keys.get("oracle", spec.oracle) and stage.family_suite:
        gaps = stage.family_suite.spec.known_gaps
        keys["known_gaps"] = [
            *spec.known_gaps,
            *(gap for gap in gaps if gap not in spec.known_gaps),
        ]
    return keys


def _suite_with(
    suite: Suite, keys: dict[str, Any], variants: dict[str, Variant], of_variants: dict[str, Suite]
) -> Suite:
    """Return a suite with these keys and variants, and with graphgate's own CPU server."""
    server = suite.spec.server.model_copy(update={"command": None})
    spec = suite.spec.model_copy(update=keys | {"server": server})
    return replace(suite, spec=spec, variants=variants, of_variants=of_variants)


def _of_its_suite(real: Outline, name: str) -> list[Adaptation]:
    """Note the command, the model and the tolerance of its own that a variant loses."""
    adaptations = []
    spec = real.suite.of(name).spec
    if spec.server.command:
        adaptations.append(Adaptation.left_out("command", spec.server.command, _ON_THIS_CPU))
    if spec.model != real.suite.spec.model:
        reason = "The twins of two models could not be compared"
        adaptations.append(Adaptation.left_out("model", spec.model, reason))
    tolerance = real.variants[name].drift_tolerance
    if tolerance is not None:
        adaptations.append(
            Adaptation("drift_tolerance", tolerance, None, _UNSET["drift_tolerance"])
        )
    return adaptations


def _evals(evals: dict[str, EvalPlan], adaptations: list[Adaptation]) -> dict[str, EvalPlan]:
    """Cut each eval down to a few short replies whose score gates nothing, and note that."""
    few = {}
    for name, planned in evals.items():
        written = planned.spec
        examples = min(written.examples or _QUESTIONS, _QUESTIONS)
        cap = min(planned.sampling["max_tokens"], _CAP)
        for key, before, now, reason in (
            ("examples", written.examples or "all", examples, _FEW_QUESTIONS),
            ("max_tokens", planned.sampling["max_tokens"], cap, _FEW_QUESTIONS),
            ("threshold", written.threshold or None, None, _NO_SCORE),
        ):
            if before != now:
                adaptations.append(Adaptation(f"evals.{name}.{key}", before, now, reason))
        keys: dict[str, Any] = {"examples": examples, "max_tokens": cap, "threshold": None}
        keys |= dict.fromkeys(("max_truncated", "max_empty", "max_unparsed"))
        margin = None
        if written.scoring == "likelihood":  # its probabilities drift, as those of a probe do
            margin = DEFAULT_MARGIN
            keys["threshold"] = 0
        few[name] = replace(
            planned,
            spec=written.model_copy(update=keys),
            sampling=planned.sampling | {"max_tokens": cap},
            margin=margin,
        )
    return few


def _equal_to_an_earlier(
    names: list[str],
    variants: dict[str, Variant],
    evals: dict[str, EvalPlan],
    evals_of: dict[str, dict[str, EvalPlan]],
) -> dict[str, str]:
    """Find the variants that have nothing left of their own, each with the one that it equals."""
    distinct: dict[str, object] = {}
    equals = {}
    for name in names:
        variant = variants[name]
        proofs = variant.expect.model_dump(exclude={"settings"})
        asked = evals_of.get(name, evals)
        whole = (variant.args, variant.env, proofs, variant.regressions, asked)
        for earlier, its_whole in distinct.items():
            if whole == its_whole:
                equals[name] = earlier
        if name not in equals:
            distinct[name] = whole
    return equals
