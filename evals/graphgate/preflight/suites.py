"""Checks that a suite makes sense as a whole, whatever would serve it."""

from yarl import URL

from graphgate.common import secrets
from graphgate.errors import Problem
from graphgate.plan.outline import Outline
from graphgate.preflight.remarks import Remarks
from graphgate.steps import all_steps


def problems_of_steps(outline: Outline) -> list[Problem]:
    """Ask each step what is wrong with its keys in the suite, such as an unknown probe."""
    problems = []
    for step in all_steps():
        problems += step.problems(outline)
    return problems


def check_eval_names(outline: Outline, remarks: Remarks) -> None:
    """Refuse an eval that has the name of a step, as run.json lists both side by side."""
    taken = {step.name for step in all_steps()}
    for part in outline.parts():
        for name in part.evals:
            if name in taken:
                message = f"`{name}` is the name of another kind of check"
                place = part.suite.place("evals", name)
                remarks.problems.append(Problem(message, place, "rename the eval"))


def check_that_it_can_fail(outline: Outline, remarks: Remarks) -> None:
    """Refuse a suite that checks nothing, or whose probes could only warn."""
    suite = outline.suite
    if not remarks.problems and not _checks_something(outline):
        message = "this suite would check nothing"
        fix = "add an eval, or turn the probes on"
        remarks.problems.append(Problem(message, suite.place("probes"), fix))
    if not outline.probes:
        return
    if suite.spec.oracle:
        message = "with drift that only warns, the oracle could fail nothing"
    elif not outline.known_answers:
        message = "with no known answers, and drift that only warns, no probe could fail"
    else:
        return
    for variant in outline.variants.values():
        tolerance = variant.drift_tolerance or suite.spec.drift_tolerance
        if tolerance == "warn":
            place = variant.places.get("drift_tolerance", suite.place("drift_tolerance"))
            remarks.problems.append(Problem(message, place, "give `drift_tolerance` a number"))


def _checks_something(outline: Outline) -> bool:
    for part in outline.parts():
        baseline = part.suite.variants[part.suite.baseline]
        for step in all_steps():
            if not step.supporting and step.planned(part, baseline):
                return True
    return False


def check_url(outline: Outline, remarks: Remarks) -> None:
    """Refuse a --base-url that is no HTTP address."""
    base_url = outline.base_url
    if base_url is None:
        return
    secrets.learn(base_url)
    if not _is_url(base_url):
        fix = "write it as http://127.0.0.1:30000"
        remarks.problems.append(Problem(f"`{secrets.hide(base_url)}` is not a URL", fix=fix))


def _is_url(text: str) -> bool:
    try:
        url = URL(text)
        return url.scheme in ("http", "https") and bool(url.host)
    except ValueError:
        return False
