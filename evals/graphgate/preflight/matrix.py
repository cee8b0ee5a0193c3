"""Reads a suite with the variants that its `matrix:` adds, as far as SGLang accepts them."""

import functools
from dataclasses import replace

from graphgate.errors import Problem
from graphgate.plan.builds import Builds
from graphgate.plan.making import make_outline
from graphgate.plan.outline import Outline
from graphgate.plan.request import Request
from graphgate.preflight import server_flags
from graphgate.suite import matrix
from graphgate.suite.load import Suite, Variant, read_suite


def read_with_matrix(
    request: Request, builds: Builds, version: str | None = None
) -> tuple[Suite, list[Problem], list[str]]:
    """Return the suite, its problems, and notes. With a `version`, for that release of SGLang."""
    suite, problems = read_suite(request.suite_to_read, request.all_overrides)
    if not request.suite:
        suite = replace(suite, name=suite.path.stem)
    if problems or not suite.spec.matrix:
        return suite, problems, []
    outline = make_outline(Request(request.suite), suite, [], builds).of(suite.baseline)
    if not version:
        engine = outline.engine(suite.variants[suite.baseline])
        version = engine.version if engine else None
    return matrix.expanded(suite, functools.partial(_refusals, outline, version))


def _refusals(outline: Outline, version: str | None, variant: Variant) -> set[str]:
    """Give the reasons for which this release of SGLang would not launch a variant."""
    if not outline.runs_installed_sglang:
        return set()
    broken = server_flags.broken_rules(outline, variant, version)
    reasons = [fault.message for fault in broken.faults]
    reasons += broken.doubts
    reasons += broken.limits
    for lack in server_flags.lacking(variant, version):
        reasons.append(f"{version} {lack}")
    return {reason.removeprefix(f"{variant.name}: ") for reason in reasons}
