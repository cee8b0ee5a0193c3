"""With no suite, a pass means "push". So all that could alter an answer must have been tested."""

from graphgate.store.records import Manifest, Scope
from graphgate.store.result import Finding, finding
from graphgate.verdict import changed_lines
from graphgate.verdict.changed_lines import LinesRun


def findings(manifest: Manifest, lines: LinesRun, *, all_pass: bool) -> list[Finding]:
    """Judge the reach of a run with no suite. If a variant has not passed, this only adds to it."""
    scope = manifest.scope or Scope()
    if scope.is_empty:
        against = manifest.against.ref if manifest.against else None
        return [finding("error", "no_change", against=against)]
    if scope.broken:
        return _breakages(scope)

    unchecked = scope.unchecked_in(lines.change)
    outside = _outside_the_package(manifest, scope)
    account = []
    changed_inside = lines.change.why_unknown or lines.change.files or unchecked
    if changed_inside or not outside:  # "no line changed" would mislead beside such a file
        account += changed_lines.account(lines, unchecked)
    if outside:
        account.append(finding("warn", "not_covered", parts=outside))

    has_untested_lines = bool(lines.untested() or lines.change.why_unknown)
    omissions = _omissions(scope, also_guesses=has_untested_lines)
    account += omissions
    is_untested_inside = bool(has_untested_lines or omissions or unchecked)
    if all_pass and (is_untested_inside or outside):
        lead = finding(
            "error",
            "change_untested",
            command=scope.next_command,
            only_outside=not is_untested_inside,
        )
        return [lead, *account]
    return account


def _breakages(scope: Scope) -> list[Finding]:
    """Fail each line that the change has left broken."""
    breakages = []
    for broken in scope.broken:
        facts = {"file": broken.file, "line": broken.line}
        breakages.append(
            finding("fail", "change_breaks", **facts, name=broken.name, error=broken.error)
        )
    return breakages


def _omissions(scope: Scope, *, also_guesses: bool) -> list[Finding]:
    """Name the chosen variants that could not run. A guess matters only if lines are left."""
    omissions = []
    for omitted in scope.omitted:
        if omitted.is_needed or also_guesses:
            facts = {"twin": omitted.twin, "variants": omitted.variants, "why": omitted.why}
            omissions.append(finding("warn", "not_run_on", **facts))
    return omissions


def _outside_the_package(manifest: Manifest, scope: Scope) -> list[str]:
    """Return the changed files that git named, or else the compiled parts that the builds list."""
    if scope.outside is not None:
        return scope.outside
    if manifest.engine and manifest.against:
        return manifest.engine.not_covered(manifest.against)
    return []
