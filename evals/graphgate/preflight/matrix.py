"""Reads a suite with the variants that its `matrix:` adds, as far as SGLang accepts them."""

from dataclasses import replace

from graphgate.errors import Problem
from graphgate.plan import make_plan
from graphgate.plan.builds import Builds
from graphgate.plan.request import Request
from graphgate.preflight import server_flags
from graphgate.suite import matrix
from graphgate.suite.load import Suite, Variant, read_suite


def read_with_matrix(
    request: Request, builds: Builds, version: str | None = None
) -> tuple[Suite, list[Problem], list[str]]:
    """The suite, its problems, and notes. With a `version`, for that release of SGLang."""
    suite, problems = read_suite(request.suite_to_read, request.all_overrides)
    suite = suite if request.suite else replace(suite, name=suite.path.stem)
    if problems or not suite.spec.matrix:
        return suite, problems, []
    plan = make_plan(Request(request.suite), suite, []).of(suite.baseline)
    plan.builds = builds
    if not version and (engine := plan.engine(suite.variants[suite.baseline])):
        version = engine.version

    def refusals(variant: Variant) -> set[str]:
        if not plan.runs_installed_sglang:
            return set()
        faults, doubts, limits = server_flags.broken_rules(plan, variant, version)
        found = [*(fault.message for fault in faults), *doubts, *limits]
        found += [f"{version} {lack}" for lack in server_flags.lacking(variant, version)]
        return {reason.removeprefix(f"{variant.name}: ") for reason in found}

    return matrix.expanded(suite, refusals)
