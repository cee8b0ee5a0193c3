"""With no suite, a pass means "push". So all that could alter an answer must have been tested."""

from graphgate.store.records import Manifest, Scope
from graphgate.store.result import Finding, finding
from graphgate.verdict import changed_lines
from graphgate.verdict.changed_lines import Reach


def findings(manifest: Manifest, reached: Reach, *, all_pass: bool) -> list[Finding]:
    """Judge the reach of a run with no suite. If a variant has not passed, this only adds to it."""
    scope = manifest.scope or Scope()
    against = manifest.against.ref if manifest.against else None
    if scope.is_empty:
        return [finding("error", "no_change", against=against)]
    if scope.broken:
        return [finding("fail", "change_breaks", **one.model_dump()) for one in scope.broken]
    unchecked = scope.unchecked_in(reached.change)
    outside = _outside_the_package(manifest, scope)
    told = changed_lines.account(reached, unchecked)
    if outside:
        told = [one for one in told if one.kind != "no_line_changed"]
        told.append(finding("warn", "not_covered", parts=outside))
    has_untested_lines = bool(reached.untested() or reached.change.why_unknown)
    needed = [one for one in scope.omitted if one.is_needed]
    for one in scope.omitted if has_untested_lines else needed:
        told.append(finding("warn", "not_run_on", **one.model_dump(exclude={"is_needed"})))
    if all_pass and (has_untested_lines or needed or unchecked or outside):
        only_outside = not (has_untested_lines or needed or unchecked)
        facts = {"command": scope.next_command, "only_outside": only_outside}
        told.insert(0, finding("error", "change_untested", **facts))
    return told


def _outside_the_package(manifest: Manifest, scope: Scope) -> list[str]:
    """Return the changed files that git named, or else the compiled parts that the builds list."""
    if scope.outside is not None:
        return scope.outside
    if manifest.engine and manifest.against:
        return manifest.engine.not_covered(manifest.against)
    return []
