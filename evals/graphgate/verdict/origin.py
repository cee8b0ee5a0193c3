"""Where a variant's fault comes from: the change under test, or the build before it."""

from graphgate.store.result import Check, Finding, Origin, VariantResult


def of_fault(ours: VariantResult, theirs: VariantResult) -> Origin | None:
    """Say whether the change brought the variant's fault, inherited it, or fixed it.

    `theirs` is the same variant on the other build. None means no fault, or no way to tell.
    """
    if ours.verdict == "error":
        if ours.lead("error") in theirs.findings:
            return "inherited"
        return None
    if ours.crash:
        return "brought"

    their_checks = {(section, name): check for section, name, check in theirs.parts()}
    origins = set()
    for section, name, check in ours.parts():
        for finding in check.findings:
            origins.add(_of_finding(finding, their_checks.get((section, name))))
    if "brought" in origins:
        return "brought"
    if "inherited" in origins:
        return "inherited"
    if ours.verdict == "pass" and theirs.verdict == "fail":
        return "fixed"
    return None


def _of_finding(finding: Finding, their_check: Check | None) -> Origin | None:
    """Say where one finding's fault comes from, given the same check on the other build."""
    if finding.is_inherited:
        return "inherited"
    if finding.verdict != "fail":
        return None
    if finding.side == "build":
        return "brought"
    if not their_check or their_check.verdict in ("error", "skip"):
        return None
    # Only the kind is compared, as on a GPU the size of a fault differs with every launch.
    for earlier in their_check.findings:
        if earlier.verdict == "fail" and earlier.kind == finding.kind:
            return "inherited"
    return "brought"
