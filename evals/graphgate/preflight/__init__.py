"""Everything that can be found wrong before a launch, all at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from yarl import URL

from graphgate import secrets
from graphgate.errors import InputError, Problem
from graphgate.plan import Plan, make_plan
from graphgate.preflight import machine, registered, server_flags
from graphgate.questions import drawn, load
from graphgate.questions.load import QuestionSet
from graphgate.store import jsonfiles
from graphgate.store.records import EvalRecord
from graphgate.store.reference import Reference
from graphgate.suite.load import read_suite
from graphgate.suite.schema import LargestImage


@dataclass
class Checked:
    """A plan that passed, with its questions loaded."""

    plan: Plan
    questions: dict[str, QuestionSet] = field(default_factory=dict)
    reference: Reference | None = None
    weights_estimate: int | None = None
    notes: list[str] = field(default_factory=list)

    def eval_record(self, name: str) -> EvalRecord:
        planned, chosen = self.plan.evals[name], self.questions[name]
        limits = {k: getattr(planned.spec, f"max_{k}") for k in ("truncated", "empty", "unparsed")}
        return EvalRecord(
            ids=[question.id for question in chosen.questions],
            content_hash=chosen.content_hash,
            protocol=chosen.protocol,
            sampling=planned.sampling,
            threshold=planned.spec.threshold,
            limits={kind: limit for kind, limit in limits.items() if limit is not None},
            concurrency=planned.spec.concurrency,
            lost_images=sum(question.lost_images for question in chosen.questions),
        )


def preflight(
    suite: str | Path,
    *,
    variants: Sequence[str] = (),
    evals: Sequence[str] = (),
    base_url: str | None = None,
    reference: Path | None = None,
    use_reference: bool = True,
    with_evals: bool = True,
    with_largest_image: bool = False,
    to_run: bool = True,
) -> Checked:
    """Raises InputError with every problem found.

    Unless `to_run`, nothing is downloaded, optional variants are checked too, and a lack of GPUs
    is only a note. The tools that ask no eval turn `with_evals` off, and load no questions.
    """
    loaded, problems = read_suite(suite)
    if with_largest_image and not loaded.spec.largest_image:
        loaded = replace(
            loaded, spec=loaded.spec.model_copy(update={"largest_image": LargestImage()})
        )
    if not (variants or to_run):
        variants = list(loaded.variants)
    checked = Checked(plan := make_plan(loaded, problems, variants, evals, base_url))
    spec = loaded.spec
    if not (problems or plan.evals or plan.probes or spec.largest_image or spec.long_prompts):
        fix = "add an eval, or turn the probes on"
        problems.append(Problem("this suite would check nothing", loaded.place("probes"), fix))
    if plan.probes and not spec.known_answers:
        _check_drift_gates(plan, problems)
    if base_url is not None:
        _check_url(base_url, problems)
    with registered.checking(plan, problems, every_file=not to_run):
        server_flags.check(plan, problems, checked.notes, to_run=to_run)
        checked.weights_estimate = machine.check(plan, problems, checked.notes, to_run=to_run)
    if with_evals:
        _load_questions(checked, problems, download=to_run and not problems)
    if with_evals and use_reference and (reference or spec.reference):
        path = reference or loaded.path_of(spec.reference or "", "reference")
        _load_reference(checked, path, problems)
    if problems:
        raise InputError(*problems)
    return checked


def _check_drift_gates(plan: Plan, problems: list[Problem]) -> None:
    for variant in plan.variants.values():
        if (variant.drift_tolerance or plan.suite.spec.drift_tolerance) == "warn":
            message = "with no known answers, and drift that only warns, no probe could fail"
            place = variant.places.get("drift_tolerance", plan.suite.place("drift_tolerance"))
            problems.append(Problem(message, place, "give `drift_tolerance` a number"))


def _check_url(base_url: str, problems: list[Problem]) -> None:
    secrets.learn(base_url)
    try:
        sound = URL(base_url).scheme in ("http", "https") and URL(base_url).host
    except ValueError:
        sound = None
    if not sound:
        fix = "write it as http://127.0.0.1:30000"
        problems.append(Problem(f"`{secrets.hide(base_url)}` is not a URL", fix=fix))


def _load_questions(checked: Checked, problems: list[Problem], download: bool) -> None:
    for name, planned in checked.plan.evals.items():
        if not (planned.data or download or name == drawn.NAME):
            checked.notes.append(f"{name}: not checked, as its questions are downloaded by `run`")
            continue
        try:
            place = checked.plan.suite.place("evals", name)
            checked.questions[name] = load.load(name, planned.spec, planned.data, place)
        except InputError as error:
            problems += error.problems
            continue
        record = checked.eval_record(name)
        if record.lost_images:
            checked.notes.append(
                f"{name}: {record.lost_images} of {len(record.ids)} questions lose images "
                "under protocol sgl-eval"
            )


def _load_reference(checked: Checked, path: Path, problems: list[Problem]) -> None:
    try:
        reference = jsonfiles.read(Reference, path, "a reference")
    except InputError as error:
        problems += error.problems
        return
    model = checked.plan.suite.spec.model
    found = [f"the model was {reference.model}, and is {model}"] if reference.model != model else []
    for name in checked.plan.evals:
        if name not in reference.evals:
            found.append(f"it has no {name}")
        elif name in checked.questions:
            differences = reference.evals[name].differences(checked.eval_record(name))
            found += [f"{name}: {difference}" for difference in differences]
    fix = "make a new one with `graphgate record`"
    problems += [Problem(f"the reference {path} does not fit: {why}", fix=fix) for why in found]
    checked.reference = reference
    if not found:
        from graphgate.preflight import risk  # it loads SciPy, which nothing else here needs

        checked.notes += risk.describe(checked.plan.suite, reference)
