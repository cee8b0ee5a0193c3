"""What a fault on the other build excuses on ours: that same fault, and nothing else."""

from collections.abc import Iterable
from enum import IntEnum

from graphgate.steps.step import Judgement
from graphgate.store.result import Finding


class Health(IntEnum):
    """How broken a server is. A larger value is worse."""

    HEALTHY = 0
    KNOWN_GAP = 1  # it has only a fault that SGLang is known to have
    FAILING = 2


def health(findings: Iterable[Finding], aspect: str) -> Health:
    """Say how broken these findings show a server to be, in one aspect of its replies."""
    worst = Health.HEALTHY
    for finding in findings:
        if finding.aspect != aspect:
            continue
        if finding.verdict == "fail":
            return Health.FAILING
        if finding.is_known_gap:
            worst = Health.KNOWN_GAP
    return worst


def excuse_fixes(
    comparison: Judgement,
    ours: Judgement,
    theirs: list[Finding],
    theirs_elsewhere: list[Finding],
    label: str,
) -> None:
    """Pass each difference from the other build that comes of mending that build's fault.

    A difference can't tell which of two builds is wrong. `ours` and `theirs` can: they are what
    each build's own baseline, oracle and known answers say of this check. A fault on another check
    counts only if ours is wholly healthy, as a known gap could hide a new fault.
    """
    if ours.verdict == "error":
        return
    for index, difference in enumerate(comparison.findings):
        if not difference.may_be_either_side:
            continue
        our_health = health(ours.findings, difference.aspect)
        their_health = health(theirs, difference.aspect)
        if our_health == Health.HEALTHY:
            their_health = max(their_health, health(theirs_elsewhere, difference.aspect))
        if our_health < their_health:
            comparison.findings[index] = Finding(
                verdict="pass", kind="unlike_a_broken_build", side="build", facts={"against": label}
            )


def excuse_shared_faults(ours: Judgement, theirs: list[Finding], label: str) -> None:
    """Replace the fails of one check that the other build has too with one warning."""
    kept = [finding for finding in ours.findings if not _is_shared_fault(finding, theirs)]
    if len(kept) == len(ours.findings):
        return
    warning = Finding(
        verdict="warn",
        kind="fails_alike",
        side="build",
        is_inherited=True,
        facts={"against": label},
    )
    ours.findings = [*kept, warning]


def _is_shared_fault(finding: Finding, theirs: list[Finding]) -> bool:
    return finding.verdict == "fail" and any(finding.is_same_fault(other) for other in theirs)
