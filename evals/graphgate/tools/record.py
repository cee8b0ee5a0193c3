"""Makes a reference from several runs of the baseline."""

import dataclasses
import datetime
from pathlib import Path

from graphgate import files
from graphgate.errors import GraphgateError, InputError, Place, Problem
from graphgate.judge.results import Result
from graphgate.preflight import Checked, preflight, risk
from graphgate.probes import measures
from graphgate.runner.run import Run
from graphgate.store import jsonfiles
from graphgate.store.records import FEATURES, PROBES
from graphgate.store.reference import Reference, ReferenceEval
from graphgate.suite.load import read_suite


def record(
    suite: str, repeats: int, to: Path, out: Path, base_url: str | None, resume: bool
) -> list[str]:
    """One launch asks every eval `repeats` times. Returns what the thresholds do on it."""
    baseline = read_suite(suite)[0].baseline
    checked = preflight(suite, variants=[baseline], base_url=base_url, use_reference=False)
    _check_target(to)
    plan = checked.plan
    copies = {f"{name}.{n}": name for n in range(1, repeats + 1) for name in plan.evals}
    ungated = {"threshold": 0, "max_truncated": None, "max_empty": None, "max_unparsed": None}
    evals = {
        copy: dataclasses.replace(
            plan.evals[name], spec=plan.evals[name].spec.model_copy(update=ungated)
        )
        for copy, name in copies.items()
    }
    questions = {copy: checked.questions[name] for copy, name in copies.items()}
    run = Run(Checked(dataclasses.replace(plan, evals=evals), questions, notes=checked.notes), out)
    run.manifest.fast = False
    usual = run.usual_steps(plan.variants[baseline])
    result = run.execute(
        {baseline: [s for s in usual if s in (FEATURES, PROBES, *evals)]}, resume=resume
    )
    if result.verdict != "pass":
        again = f"`--resume --out {out}` goes on from here"
        raise GraphgateError(f"no reference was written: {result.reason}; {again}")
    folder = run.folder.variant(baseline)
    reference = Reference(
        model=plan.suite.spec.model,
        repeats=repeats,
        provenance=_provenance(run, result),
        evals={},
        probes=measures.as_baseline(baseline, folder.probe_replies()) if plan.probes else None,
    )
    for name in plan.evals:
        about = checked.eval_record(name)
        runs = [folder.answers(copy) for copy, original in copies.items() if original == name]
        reference.evals[name] = ReferenceEval(
            **about.model_dump(include={"content_hash", "protocol", "sampling"}),
            questions={
                key: (sum(r[key].correct for r in runs), [r[key].completion_tokens for r in runs])
                for key in about.ids
            },
        )
    files.write_atomic(to, reference.text())
    return risk.describe(plan.suite, reference)


def _check_target(to: Path) -> None:
    """Before the GPU time is spent, not after."""
    if to.exists():
        jsonfiles.read(Reference, to, "a reference, so it will not be replaced")
    try:
        files.write_atomic(trial := to.with_name(f"{to.name}.trial"), "")
        trial.unlink()
    except OSError as error:
        raise InputError(Problem(f"can't be written: {error.strerror}", Place(to))) from error


def _provenance(run: Run, result: Result) -> dict[str, object]:
    baseline = run.manifest.settings.variants[result.baseline]
    return {
        "recorded": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "suite": Path(result.suite).name,
        "variant": result.baseline,
        "args": baseline.args,
        "commit": result.commit,
        "versions": result.versions | {"graphgate": run.manifest.graphgate},
    }
