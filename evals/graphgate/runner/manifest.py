"""What a run folder records about the run, before anything is launched."""

import contextlib
import os
import subprocess
from importlib import metadata

from graphgate import secrets
from graphgate.preflight import Checked
from graphgate.questions import upstream
from graphgate.questions.columns import SLOT, Question
from graphgate.store import records
from graphgate.store.records import Manifest, QuestionRecord, VariantRecord


def question_record(question: Question) -> QuestionRecord:
    return QuestionRecord(
        id=question.id,
        text=question.text.replace(SLOT, upstream.IMAGE_SLOT),
        expected=question.expected,
        subject=question.subject,
        images=[image.digest for image in question.images],
    )


def make_manifest(checked: Checked, fast: bool) -> Manifest:
    plan, suite, spec = checked.plan, checked.plan.suite, checked.plan.suite.spec
    engine = plan.engine(suite.variants[suite.baseline]) if plan.runs_installed_sglang else None
    settings = records.SuiteRecord(
        model=spec.model,
        launcher=secrets.hide_in(plan.launcher),
        baseline=suite.baseline,
        variants={
            name: VariantRecord(
                args=secrets.hide_in(variant.args),
                env=secrets.hide_in(variant.env),
                expect=variant.expect,
                regressions=list(variant.regressions),
                optional=variant.optional,
                drift_tolerance=variant.drift_tolerance,
            )
            for name, variant in suite.variants.items()
        },
        probes=plan.probes,
        known_answers=spec.known_answers,
        **spec.model_dump(
            include={"drift_tolerance", "false_alarm_budget", "largest_image", "long_prompts"}
        ),
        evals={name: checked.eval_record(name) for name in checked.questions},
        reference_hash=checked.reference.digest if checked.reference else None,
        versions={
            "sglang": engine.version if engine else None,
            "sglang_source": engine.source_hash if engine else None,
            "sgl_eval": upstream.VERSION,
        },
    )
    return Manifest(
        suite=suite.name,
        graphgate=metadata.version("graphgate"),
        settings=settings,
        steps={},
        fast=fast or spec.fast,
        # Counted over the whole suite, so that its shards share one budget between them.
        gates=suite.gates(plan.variants),
        commit=_commit(),
        base_url=secrets.hide(plan.base_url) if plan.base_url else None,
        weights_estimate=checked.weights_estimate,
        notes=[secrets.hide(note) for note in checked.notes],
    )


def _commit() -> str | None:
    """The commit of the checkout that graphgate is run in."""
    with contextlib.suppress(OSError):
        done = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True)
        if not done.returncode:
            return done.stdout.strip()
    return os.environ.get("GITHUB_SHA")
