"""What to do next about a variant that did not pass."""

from graphgate.reports import harm
from graphgate.reports.phrases import part
from graphgate.store.result import Finding, Result, VariantResult

_ISOLATE = "isolate"  # as a finding's `next`, it asks for the best way to narrow the fault down
_BEYOND_THE_LINES = ("not_covered", "change_not_checked")  # the change has such parts too


def next_step(result: Result, name: str) -> str:
    """Return the command to run, or the thing to look at."""
    lead = harm.lead_of(result.variants[name])
    advice = part(lead, "next", calibrate=result.command("calibrate", "--variant", name))
    if advice == _ISOLATE:
        advice = _narrowing_down(result, name, lead)
    if advice:
        return advice
    return part(Finding(verdict="note", kind="look_at_the_report"), "next")


def may_be_due_to_flags(variant: VariantResult) -> bool:
    """Say whether the cause may be what the variant has unlike the baseline, and not the change."""
    return bool(variant.differs) and variant.origin != "brought"


def _narrowing_down(result: Result, name: str, lead: Finding) -> str:
    """Say how to find the flag or the line that is at fault. It is empty if there is no way."""
    variant = result.variants[name]
    # A single flag has been named already, and `isolate` can't try half a model or a command.
    has_several_flags = len(variant.differs) > 1 and {"model", "command"}.isdisjoint(
        variant.differs
    )
    if not (may_be_due_to_flags(variant) and has_several_flags):
        return _finding_the_line(result, name)
    for eval_name, scored in variant.evals.items():
        if lead in scored.findings:
            return result.command(_ISOLATE, "--variant", name, "--eval", eval_name)
    return result.command(_ISOLATE, "--variant", name)


def _finding_the_line(result: Result, name: str) -> str:
    """Say how to find the line of the change that is at fault. It is empty if there is no way."""
    ours = result.engine
    theirs = result.against
    if not (ours and theirs):
        return ""
    if result.fork:
        behind = f"{theirs.ref} has commits that this build lacks, and one may have fixed it"
        return f"{behind}. Rebase, or run with --against {result.fork[:12]}"
    if result.variants[name].origin != "brought":
        return ""

    steps = result.commits or 0
    if ours.changes:
        steps += 1
    has_other_parts = any(finding.kind in _BEYOND_THE_LINES for finding in result.findings)
    # With several steps, bisect can also tell which commit it was.
    if len(result.places_that_ran) == 1 and steps <= 1 and not has_other_parts:
        return f"look at {result.places_that_ran[0]}, the only changed code that ran"

    # The edits of another folder than the checkout are out of bisect's reach.
    is_out_of_reach = ours.changes and "--engine" in result.invocation.options
    if is_out_of_reach or theirs.changes or not (ours.commit and theirs.commit):
        return ""
    bad = "." if ours.changes else ours.commit[:12]
    return result.command("bisect", "--good", theirs.commit[:12], "--bad", bad, "--variant", name)
