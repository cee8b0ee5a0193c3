"""Makes the outline of a suite: chooses the variants and evals that a request asks for."""

from collections.abc import Sequence

from graphgate.errors import Problem, suggest
from graphgate.plan.builds import Builds
from graphgate.plan.evals import plan_evals
from graphgate.plan.outline import Outline, locate_model
from graphgate.plan.request import Request
from graphgate.suite.load import Suite, eval_name


def make_outline(
    request: Request, suite: Suite, problems: list[Problem], builds: Builds | None = None
) -> Outline:
    """Outline as much as is sound, and add what is wrong with the rest to `problems`."""
    variants = _choose_variants(request, suite, problems)
    wanted_evals = _choose_evals(request, suite, variants, problems)
    evals = plan_evals(suite, _evals_to_ask(suite, wanted_evals), problems)
    evals_of = {}
    for name, its_suite in suite.of_variants.items():
        evals_of[name] = plan_evals(its_suite, _evals_to_ask(its_suite, wanted_evals), problems)
    return Outline(
        request=request,
        suite=suite,
        model=locate_model(suite),
        variants={name: suite.variants[name] for name in variants},
        evals=evals,
        evals_of=evals_of,
        probes=_probes_as_written(suite),
        builds=builds or Builds(),
        packages=None,
    )


def _choose_variants(request: Request, suite: Suite, problems: list[Problem]) -> list[str]:
    """Name the variants to run, with the baseline first."""
    if request.variants:
        _check_names(request.variants, list(suite.variants), "variant", problems)
        names = [name for name in suite.variants if name in request.variants]
    elif request.base_url:
        names = [suite.baseline]
    else:
        names = [name for name, variant in suite.variants.items() if not variant.optional]
        if not names:
            place = suite.place("variants")
            problems.append(Problem("every variant is optional", place, "name one"))
    if request.base_url and len(names) > 1:
        problems.append(Problem("a running server is one variant", fix="give one --variant"))
    return sorted(names, key=lambda name: name != suite.baseline)


def _choose_evals(
    request: Request, suite: Suite, variants: list[str], problems: list[Problem]
) -> list[str] | None:
    """Name the evals that --eval asks for. None stands for all."""
    if not request.evals:
        return None
    available = dict(suite.spec.evals)
    for variant in variants:
        available |= suite.of(variant).spec.evals
    wanted = []
    for written in request.evals:
        name = eval_name(written)
        if name != "none" or name in available:
            wanted.append(name)
    _check_names(wanted, list(available), "eval", problems)
    return wanted


def _evals_to_ask(suite: Suite, wanted: list[str] | None) -> list[str]:
    return [name for name in suite.spec.evals if wanted is None or name in wanted]


def _check_names(
    asked: Sequence[str], known: list[str], kind: str, problems: list[Problem]
) -> None:
    for name in asked:
        if name not in known:
            problems.append(Problem(f"the suite has no {kind} `{name}`", fix=suggest(name, known)))


def _probes_as_written(suite: Suite) -> list[str]:
    """Return the suite's `probes` in their usual spelling. Their step knows which there are."""
    names = [name.lower().replace("_", "-") for name in suite.spec.probes]
    return [] if names == ["none"] else names
