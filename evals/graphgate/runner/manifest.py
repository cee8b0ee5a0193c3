"""What a run folder records about the run, before anything is launched."""

import functools
import itertools
import os
import sys
from datetime import UTC, datetime
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from graphgate.common import secrets
from graphgate.common.git import Repository
from graphgate.engine import builds, flags, installed
from graphgate.launch import gpus
from graphgate.plan import Plan
from graphgate.questions import upstream
from graphgate.steps.step import Step
from graphgate.store.records import EvalRecord, Manifest, SuiteRecord, VariantRecord
from graphgate.suite.load import Variant


def make_manifest(plan: Plan, steps: list[Step], fast: bool) -> Manifest:
    suite, spec = plan.suite, plan.suite.spec
    engine = plan.engine(suite.variants[suite.baseline]) if plan.runs_installed_sglang else None
    of_steps: dict[str, Any] = {}
    for step in steps:
        of_steps |= step.settings(plan)
    settings = SuiteRecord(
        model=secrets.hide(spec.model),
        launcher=secrets.hide_in(plan.launcher),
        baseline=suite.baseline,
        variants={name: _variant_record(plan, variant) for name, variant in suite.variants.items()},
        evals=_eval_records(plan),
        false_alarm_budget=spec.false_alarm_budget,
        reference_hash=plan.reference.digest if plan.reference else None,
        versions={
            "sglang": engine.version if engine else None,
            "sglang_source": engine.source_hash if engine else None,
            "sgl_eval": upstream.VERSION,
        },
        **of_steps,
    )
    return Manifest(
        suite=suite.name,
        graphgate=metadata.version("graphgate"),
        settings=settings,
        steps={},
        fast=fast or spec.fast,
        # Counted over the whole suite, so that its shards share one budget between them.
        gates=suite.gates(plan.variants),
        started=datetime.now(UTC).replace(microsecond=0),
        hardware=[] if plan.base_url else gpus.describe()[1:],
        commit=_commit(),
        engine=plan.build.record if plan.build else builds.describe(engine) if engine else None,
        base_url=secrets.hide(plan.base_url) if plan.base_url else None,
        servers={} if plan.base_url else _code_hashes(plan),
        weights_estimate=plan.weights_estimate,
        notes=[secrets.hide(note) for note in plan.notes],
    )


def _eval_records(plan: Plan) -> dict[str, EvalRecord]:
    return {name: plan.eval_record(name) for name in plan.evals if name in plan.questions}


def _variant_record(plan: Plan, variant: Variant) -> VariantRecord:
    own = plan.of(variant.name)
    model = own.suite.spec.model
    return VariantRecord(
        model=secrets.hide(model) if model != plan.suite.spec.model else None,
        launcher=secrets.hide_in(own.launcher) if own.launcher != plan.launcher else None,
        evals=_eval_records(own) if own is not plan and variant.name in plan.variants else None,
        args=secrets.hide_in(variant.args),
        env=secrets.hide_in(variant.env),
        expect=secrets.hide_in(variant.expect.model_dump()),
        regressions=list(variant.regressions),
        optional=variant.optional,
        drift_tolerance=variant.drift_tolerance,
    )


def _code_hashes(plan: Plan) -> dict[str, dict[str, Any]]:
    """Of what each server would run, as far as it is on this machine.

    That is SGLang, the variant's own PYTHONPATH, and the scripts or modules that its command names.
    """
    hash_of, found = functools.cache(installed.hash_sources), {}
    for name, variant in plan.variants.items():
        engine, named = plan.engine(variant), _named_by_command(plan.of(name))
        paths = [*named, *plan.python_path(variant), *([engine.package] if engine else [])]
        found[name] = {"code": hash_of(*paths)}
    return found


def _named_by_command(plan: Plan) -> list[Path]:
    named = []
    for before, word in itertools.pairwise(("", *plan.launcher)):
        if before == "-m" and word != flags.LAUNCHER[-1]:
            named += _package_of(word, [str(plan.working_folder), *sys.path])
        if os.path.isfile(plan.working_folder / word):  # noqa: PTH113 - it takes any word
            named.append(plan.working_folder / word)
    return named


def _package_of(module: str, search_path: list[str]) -> list[Path]:
    spec = PathFinder.find_spec(module.partition(".")[0], search_path)
    if not spec:
        return []
    return [Path(path) for path in spec.submodule_search_locations or [str(spec.origin)]]


def _commit() -> str | None:
    """The commit of the checkout that graphgate is run in."""
    return Repository(Path.cwd()).commit("HEAD") or os.environ.get("GITHUB_SHA")
