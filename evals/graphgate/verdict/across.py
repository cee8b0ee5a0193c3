"""Joins a variant's outcome against its baseline with that against itself on another build."""

from collections.abc import Iterator

from graphgate.engine import flags
from graphgate.steps.step import Outcome
from graphgate.store.records import Manifest
from graphgate.store.result import Check, Finding, VariantResult, finding
from graphgate.store.variant_folder import VariantFolder

# Causes of no verdict that lie in the server, and not in how the run went.
_OF_THE_BUILD = ("blind", "nothing_read", "lost_images", "server_error")


def doubts(manifest: Manifest) -> Iterator[Finding]:
    """About the two builds themselves."""
    ours, theirs = manifest.engine, manifest.against
    if not (ours and theirs):
        return
    is_same_code = ours.code is not None and ours.code == theirs.code
    if parts := ours.not_covered(theirs):
        yield finding("error" if is_same_code else "warn", "not_covered", parts=parts)
    elif is_same_code:
        yield finding("warn", "same_code", against=theirs.ref)


def why_not_compared(corner: VariantFolder) -> Finding | None:
    """Only the baseline can stand in for a variant that the other build did not run."""
    assert corner.manifest.against
    facts = {"against": corner.manifest.against.ref}
    theirs = corner.on_other_build()
    is_meant = corner.name in corner.manifest.compared
    if is_meant and (not theirs or not theirs.state_file.exists() or theirs.lost_lines()):
        return finding("error", "file_lost", file=f"the replies of {corner.name}, in against/")
    if not is_meant and tuple(corner.variant.launcher or flags.LAUNCHER) not in flags.LAUNCHERS:
        return finding("warn", "own_environment", **facts)
    if theirs and not theirs.state.error and (theirs.state.stopped or _has_replies(theirs)):
        return None
    baseline = corner.baseline()
    is_covered = baseline and baseline.name in corner.manifest.compared
    why = theirs.state.error or "its regressions are red" if theirs else None
    return finding("warn" if is_covered else "error", "not_on_other_build", **facts, why=why)


def _has_replies(corner: VariantFolder) -> bool:
    return bool(set(corner.state.done) & set(corner.listed))


def join(own: Outcome, across: Outcome, theirs: dict[str, Check], is_vouched: bool) -> Outcome:
    """`theirs` has the other build's own verdicts on these checks.

    Drift does not tell which side is wrong. It is the other build, if that fails by itself and
    this one does not. With `is_vouched`, the variant has failed there, and here it has a baseline.
    """
    for name, check in own.checks.items():
        there = theirs.get(name)
        was_broken = is_vouched or (there and there.verdict == "fail")
        other = across.checks[name]
        if was_broken and check.verdict in ("pass", "warn"):
            kept = [found for found in other.findings if not found.facts.get("either_side")]
            other = other.model_copy(update={"findings": kept, "verdict": "pass"})
        own.checks[name] = check.joined(other)
    own.findings += [found for found in across.findings if found not in own.findings]
    own.fields = across.fields | {key: value for key, value in own.fields.items() if value}
    return own


def origin(ours: VariantResult, theirs: VariantResult, label: str) -> str | None:
    """Whether the change brought the variant's fault, inherited it, or fixed it."""
    failed = {(kind, name): check for kind, name, check in ours.parts() if check.verdict == "fail"}
    before = {(kind, name): check.verdict for kind, name, check in theirs.parts()}
    if not failed:
        lead = ours.lead("error")
        if lead and lead.kind in _OF_THE_BUILD and lead in theirs.findings:
            return "inherited"
        return "fixed" if (theirs.verdict, ours.verdict) == ("fail", "pass") else None
    for key, check in failed.items():
        is_worse = any(
            f.verdict == "fail" and f.facts.get("against") == label for f in check.findings
        )
        if is_worse or before.get(key) in ("pass", "warn"):
            return "brought"
    return "inherited" if any(before.get(key) == "fail" for key in failed) else None
