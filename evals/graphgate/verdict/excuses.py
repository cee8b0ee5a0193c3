"""What a fault on the other build excuses on ours: that same fault, and nothing else."""

import math
from collections.abc import Iterable, Mapping
from enum import IntEnum

from graphgate.steps.step import Judgement
from graphgate.store.result import Finding, finding

# Two launches measure one fault a little differently.
_SAME_SIZE = {"rel_tol": 0.02, "abs_tol": 0.001}


class Health(IntEnum):
    HEALTHY = 0
    KNOWN_GAP = 1
    FAILING = 2


def health(findings: Iterable[Finding], aspect: str) -> Health:
    """Say how broken these findings show a server to be, in one aspect of its replies."""
    relevant = [one for one in findings if one.aspect == aspect]
    if any(one.verdict == "fail" for one in relevant):
        return Health.FAILING
    if any(one.facts.get("is_known") for one in relevant):
        return Health.KNOWN_GAP
    return Health.HEALTHY


def excuse_fixes(
    comparison: Judgement,
    ours: Judgement,
    theirs: list[Finding],
    theirs_elsewhere: list[Finding],
    other_build: str,
) -> None:
    """Pass each difference from the other build that comes of mending that build's fault.

    A difference can't tell which of two builds is wrong. `ours` and `theirs` can: they are what
    each build's own baseline, oracle and known answers say of this check. A fault on another check
    counts only if ours is wholly healthy, as a known gap could hide a new fault.
    """
    if ours.verdict == "error":
        return
    for index, difference in enumerate(comparison.findings):
        our_health = health(ours.findings, difference.aspect)
        counted = theirs + theirs_elsewhere if our_health == Health.HEALTHY else theirs
        if our_health < health(counted, difference.aspect) and difference.facts.get("either_side"):
            excused = finding("pass", "unlike_a_broken_build", against=other_build)
            comparison.findings[index] = excused


def excuse_shared_faults(
    ours: Mapping[str, Judgement], theirs: Mapping[str, Judgement], other_build: str
) -> None:
    """Turn each fail that the other build has too, on the same check, into a warning."""
    for name, check in ours.items():
        their_findings = theirs[name].findings if name in theirs else []
        kept = []
        for one in check.findings:
            if not (one.verdict == "fail" and is_among(one, their_findings)):
                kept.append(one)
        if len(kept) < len(check.findings):
            check.findings = [*kept, finding("warn", "fails_alike", against=other_build)]


def is_among(fault: Finding, others: Iterable[Finding]) -> bool:
    """Say whether one of the others is the same fault, on the same requests and of its size."""
    for other in others:
        is_same_kind = (fault.verdict, fault.kind) == (other.verdict, other.kind)
        if is_same_kind and _have_the_same_facts(fault, other):
            return True
    return False


def _have_the_same_facts(first: Finding, second: Finding) -> bool:
    for name in first.facts | second.facts:
        one = first.facts.get(name)
        other = second.facts.get(name)
        if isinstance(one, float) and isinstance(other, float):
            if not math.isclose(one, other, **_SAME_SIZE):
                return False
        elif one != other:
            return False
    return True
