"""With no suite, a pass means "push". So all that could alter an answer must have been tested."""

from graphgate.change.evidence.demands import Demand
from graphgate.store.records import Manifest, Scope
from graphgate.store.result import Finding, finding
from graphgate.verdict import changed_lines, gaps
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
    untested = gaps.findings(lines, scope.leads) if lines.is_recorded and all_pass else []
    account = []
    changed_inside = lines.change.why_unknown or lines.change.files or unchecked
    if changed_inside or not outside:  # "no line changed" would mislead beside such a file
        account += changed_lines.account(lines, unchecked, counts_lines=not untested)
    if untested:  # these say more than a count of the lines
        account = [*untested, *_what_was_tested(manifest, lines), *account]
    elif all_pass and manifest.demands and not lines.gaps():
        account += _what_was_shown(manifest.demands)
    if outside:
        account.append(finding("warn", "not_covered", parts=outside))

    has_gaps = bool(lines.gaps() or lines.change.why_unknown)
    omissions = _omissions(scope, also_guesses=has_gaps)
    account += omissions
    is_untested_inside = bool(has_gaps or omissions or unchecked)
    if all_pass and (is_untested_inside or outside):
        lead = finding(
            "error",
            "change_untested",
            command=scope.next_command,
            only_outside=not is_untested_inside,
            for_a_vendor={lead.obstacle for lead in scope.leads} == {"vendor"},
        )
        return [lead, *account]
    return account


def _what_was_tested(manifest: Manifest, lines: LinesRun) -> list[Finding]:
    """Count the changed lines with no gap, and name the twins and the knobs that were tried."""
    with_gaps = {(gap.file, gap.line) for gap in lines.gaps() if not gap.is_removed}
    tested = 0
    for name in lines.change.files:
        tested += sum((name, line) not in with_gaps for line in lines.ran(name))
    with_answers = [each for each in manifest.chosen if len(each.left_out) < len(each.variants)]
    models = list(dict.fromkeys(chosen.model for chosen in with_answers))
    turned = [chosen.turned for chosen in manifest.chosen if chosen.turned]
    if not models and (manifest.chosen or (manifest.scope and manifest.scope.omitted)):
        return []  # the omissions say why
    return [finding("note", "rest_tested", tested=tested, models=models, turned=turned)]


def _what_was_shown(demands: list[Demand]) -> list[Finding]:
    """Count the conditions that went both ways, for the line of a pass."""
    went: dict[str, set[object]] = {"true": set(), "false": set()}
    for demand in demands:
        if demand.way in went and not demand.is_removed:
            went[demand.way].add((demand.file, demand.span))
    conditions = went["true"] & went["false"]
    if not conditions:
        return []
    return [finding("note", "conditions_tested", count=len(conditions))]


def _breakages(scope: Scope) -> list[Finding]:
    """Fail each line that the change has left broken."""
    breakages = []
    for broken in scope.broken:
        breakage = finding(
            "fail",
            "change_breaks",
            file=broken.file,
            line=broken.line,
            name=broken.name,
            error=broken.error,
            call=broken.call,
            attribute=broken.attribute,
        )
        breakages.append(breakage)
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
