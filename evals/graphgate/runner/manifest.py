"""What a run folder records about the run, before anything is launched."""

import os
from importlib import metadata
from pathlib import Path
from typing import Any

from graphgate.common import secrets
from graphgate.common.git import Repository
from graphgate.engine import builds
from graphgate.engine.installed import Installed
from graphgate.launch import gpus
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.plan.request import Request
from graphgate.questions import upstream
from graphgate.runner import fingerprints
from graphgate.steps import Names, all_steps
from graphgate.store.records import EvalRecord, Manifest, SuiteRecord, VariantRecord
from graphgate.suite.load import Variant

# The models, and the kernels of their layers. Those that sample, draft or fill caches are not here.
_OF_A_MODEL = (
    "srt/models/",
    "kernels/ops/activation/",
    "kernels/ops/attention/",
    "kernels/ops/gemm/",
    "kernels/ops/layernorm/",
    "kernels/ops/moe/",
)


def make_manifest(plan: Plan, names: Names, for_comparison: bool, borrowed: bool) -> Manifest:
    """Describe a run of the plan that is to ask each variant the steps in `names`."""
    suite = plan.suite
    build = plan.builds.engine
    engine = _engine_of_baseline(plan)
    about = _about_the_builds(plan.builds)
    if build and for_comparison:  # it does not belong to the checkout in which graphgate is run
        about["commit"] = build.record.commit
    if engine and not build:
        about["engine"] = builds.describe(engine)
    if plan.rehearsal:
        about["twin_of"] = secrets.hide(plan.rehearsal.model)
        about["not_rehearsed"] = plan.rehearsal.not_rehearsed
        about["skipped"] = plan.rehearsal.skipped
    elif plan.base_url:
        about["base_url"] = secrets.hide(plan.base_url)
    else:
        about["hardware"] = gpus.describe()[1:]
    return Manifest(
        **about,
        suite=suite.name,
        invocation=plan.request.invocation(suite),
        settings=settings_of(plan),
        steps=names,
        evals_of={name: list(suite.of(name).spec.evals) for name in suite.variants},
        fast=(plan.request.fast or suite.spec.fast) and not for_comparison,
        # Counted over the whole suite, so that its shards share one budget between them.
        gates=suite.gates(plan.variants),
        compared=plan.compared,
        servers=fingerprints.take(plan),
        borrowed=borrowed,
        for_comparison=for_comparison,
        only_models=_differ_only_in_models(plan.builds),
        weights_estimate=plan.weights_estimate,
        notes=[secrets.hide(note) for note in plan.notes],
    )


def with_no_server(request: Request, both: Builds) -> Manifest:
    """Describe a run with no suite, for which no twin was worth launching or none could be."""
    settings = SuiteRecord(
        model="",
        launcher=[],
        baseline="none",
        variants={},
        evals={},
        false_alarm_budget=0,
        reference_hash=None,
        versions={"sglang": both.engine and both.engine.record.version},
    )
    about = _about_the_builds(both) | {"invocation": request.invocation(None)}
    return Manifest(**about, suite="", settings=settings, steps={}, only_the_change=True)


def _about_the_builds(both: Builds) -> dict[str, Any]:
    """Return the manifest's fields that say which code was tested, and by which graphgate."""
    about: dict[str, Any] = {
        "graphgate": metadata.version("graphgate"),
        "commit": Repository(Path.cwd()).commit("HEAD") or os.environ.get("GITHUB_SHA"),
        "against": both.other_record,
        "fork": both.fork,
        "commits": both.commits,
    }
    if both.engine:
        about["engine"] = both.engine.record
    if both.change:
        about["change"] = both.change.digest
    return about


def _differ_only_in_models(both: Builds) -> bool:
    """Say whether every file in which the builds are known to differ is a model's or a layer's."""
    if not (both.difference and both.difference.files):
        return False
    return all(name.startswith(_OF_A_MODEL) for name in both.difference.files)


def _engine_of_baseline(plan: Plan) -> Installed | None:
    """Find the SGLang that the baseline runs, if it is one that can be read from here."""
    if not plan.runs_installed_sglang:
        return None
    return plan.engine(plan.suite.variants[plan.suite.baseline])


def settings_of(plan: Plan) -> SuiteRecord:
    """Return the settings that a resumed run, or another shard, must share with this plan."""
    suite = plan.suite
    spec = suite.spec
    versions = {"sglang": None, "sglang_source": None, "sgl_eval": upstream.VERSION}
    engine = _engine_of_baseline(plan)
    if engine:
        versions |= {"sglang": engine.version, "sglang_source": engine.source_hash}
    of_steps: dict[str, Any] = {}
    for step in all_steps():
        of_steps |= step.settings(plan)
    return SuiteRecord(
        model=secrets.hide(spec.model),
        launcher=secrets.hide_in(plan.launcher),
        baseline=suite.baseline,
        variants={name: _variant_record(plan, variant) for name, variant in suite.variants.items()},
        evals=_eval_records(plan),
        false_alarm_budget=spec.false_alarm_budget,
        reference_hash=plan.reference.digest if plan.reference else None,
        versions=versions,
        oracle=spec.oracle,
        known_gaps=spec.known_gaps or None,
        **of_steps,
    )


def _eval_records(plan: Plan) -> dict[str, EvalRecord]:
    return {name: plan.eval_record(name) for name in plan.evals if name in plan.questions}


def _variant_record(plan: Plan, variant: Variant) -> VariantRecord:
    """Describe a variant. It has a model, a launcher and evals only where they are its own."""
    record = VariantRecord(
        args=secrets.hide_in(variant.args),
        env=secrets.hide_in(variant.env),
        expect=secrets.hide_in(variant.expect.model_dump()),
        regressions=list(variant.regressions),
        optional=variant.optional,
        drift_tolerance=variant.drift_tolerance,
        known_gaps=list(variant.known_gaps) or None,
    )
    variant_plan = plan.of(variant.name)
    if variant_plan.suite.spec.model != plan.suite.spec.model:
        record.model = secrets.hide(variant_plan.suite.spec.model)
    if variant_plan.launcher != plan.launcher:
        record.launcher = list(secrets.hide_in(variant_plan.launcher))
    if variant_plan is not plan and variant.name in plan.variants:
        record.evals = _eval_records(variant_plan)
    return record
