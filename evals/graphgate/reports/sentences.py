"""A verdict in words: the harm first, each cause once, and what to do next."""

from graphgate.reports import advice, harm, reach, rehearsal
from graphgate.reports.phrases import as_sentences, in_full, part, some
from graphgate.store.result import Check, Finding, Result, VariantResult

_SAID_BY_A_PASS = ("change_ran",)  # kinds of finding that the line of a pass already gives
_MOST_FINDINGS = 3  # in a check's reason
_LONGEST_VALUE = 40  # characters


def describe(result: Result) -> Result:
    """Fill in every `reason`, and the variants' notes. Return the same result."""
    for name, variant in result.variants.items():
        for check in variant.all_checks():
            check.reason = _reason_of_check(name, check)
        for finding in variant.findings:
            if finding.verdict == "note":
                variant.notes.append(in_full(name, finding))
        if variant.verdict == "pass":
            variant.reason = reach.of_a_pass({name: variant})
        elif variant.verdict == "skip":
            variant.reason = in_full(name, variant.findings[0])
        else:
            variant.reason = " ".join(harm.account(result, name))

    first = culprit(result)
    lead = _lead_of_the_run(result)
    if first:
        result.reason = " ".join([result.variants[first].reason, *_the_others(result, first)])
    elif lead:
        result.reason = in_full("", lead)
    else:
        result.reason = reach.of_a_pass(result.variants, result.findings)
        if result.twin_of:
            result.reason = f"On the twin, {result.reason}"
    return result


def _reason_of_check(variant_name: str, check: Check) -> str:
    """Tell a few findings that have the check's verdict, and then its likely causes.

    One finding of each kind comes before a second of any.
    """
    firsts: dict[str, Finding] = {}
    repeats = []
    for finding in check.findings:
        if finding.verdict != check.verdict:
            continue
        if finding.kind in firsts:
            repeats.append(finding)
        else:
            firsts[finding.kind] = finding
    most_telling = [*firsts.values(), *repeats][:_MOST_FINDINGS]

    sentences = []
    for finding in most_telling + harm.likely_causes(check):
        sentence = in_full(variant_name, finding)
        if sentence not in sentences:  # two sides may give the same one
            sentences.append(sentence)
    joint = "; " if check.verdict == "pass" else " "
    return joint.join(sentences)


def _lead_of_the_run(result: Result) -> Finding | None:
    """Return the finding on the run as a whole that its verdict is due to, if there is one."""
    if result.verdict == "pass":
        return None
    return result.first(result.verdict)


def culprit(result: Result) -> str | None:
    """Return the variant that the verdict is most due to, unless it is due to the whole run."""
    if result.verdict == "pass" or _lead_of_the_run(result):
        return None
    names = _with_verdict(result, result.verdict)
    if result.verdict == "fail":
        return max(names, key=lambda name: _urgency(result.variants[name]))
    return names[0]


def _urgency(variant: VariantResult) -> tuple[bool, bool]:
    """Rank a failed variant: a fault that the change brought first, and then worse answers."""
    has_failed_an_eval = variant.lead("fail", variant.evals.values()) is not None
    return variant.origin == "brought", has_failed_an_eval or bool(harm.score_losses(variant))


def _with_verdict(result: Result, verdict: str) -> list[str]:
    """Return the names of the variants that have this verdict."""
    names = []
    for name, variant in result.variants.items():
        if variant.verdict == verdict:
            names.append(name)
    return names


def headline(result: Result, name: str | None) -> list[str]:
    """Give the verdict of a variant, or of the whole run: what is wrong, how sure, what to do."""
    if not name:
        lines = [result.reason, *about_the_change(result), *rehearsal.whose_verdict(result)]
        lead = _lead_of_the_run(result)
        if lead and part(lead, "next"):
            lines.append(f"Next: {part(lead, 'next')}")
        return lines

    variant = result.variants[name]
    speaks_for_the_run = name == culprit(result)
    lines = harm.account(result, name)
    if speaks_for_the_run:
        lines[0] = " ".join([lines[0], *_the_others(result, name)])
    if variant.verdict == "fail" and advice.may_be_due_to_flags(variant):
        lines.append(f"It differs from {result.baseline} in: {', '.join(variant.differs)}.")
        if variant.resolved:
            lines.append(resolved_too(variant.resolved))
    if speaks_for_the_run:
        lines += about_the_change(result) + rehearsal.whose_verdict(result)
    lines.append(f"Next: {advice.next_step(result, name)}")
    return lines


def _the_others(result: Result, first: str) -> list[str]:
    """Name the variants beside the first that failed, and those that have no verdict."""
    sentences = []
    for verdict, start in (("fail", "Also failed"), ("error", "No verdict")):
        names = [name for name in _with_verdict(result, verdict) if name != first]
        if names:
            sentences.append(f"{start}: {', '.join(names)}.")
    return sentences


def about_the_change(result: Result) -> list[str]:
    """Tell what the change fixed, and what of it was not tested."""
    lines = []
    fixed = []
    for name, variant in result.variants.items():
        if variant.origin == "fixed":
            fixed.append(name)
    if fixed and result.against:
        lines.append(f"The change fixed {', '.join(fixed)}, which fails on {result.against.ref}.")
    for finding in result.findings:
        is_said_by_the_pass = result.verdict == "pass" and finding.kind in _SAID_BY_A_PASS
        is_said = is_said_by_the_pass or finding == _lead_of_the_run(result)
        if part(finding, "what") and not is_said:
            lines.append(in_full("", finding))
    if result.guarded_by:
        lines.append(f"These GPU suites guard what is left: {', '.join(result.guarded_by)}.")
    elif result.guarded_by is not None:
        lines.append("No GPU suite guards what is left.")
    return lines


def alike(result: Result, name: str, first: str) -> str | None:
    """Give one line for a variant whose verdict has the same cause as the first's, or else None."""
    variant = result.variants[name]
    if _cause(variant) != _cause(result.variants[first]):
        return None
    if variant.verdict != "fail":
        return f"{name} has no verdict, just like {first}."
    losses = [loss.in_figures() for loss in harm.score_losses(variant)]
    return as_sentences(
        f"{name} fails in the same way as {first}", *losses, harm.failed_probes(variant)
    )


def _cause(variant: VariantResult) -> tuple[object, ...]:
    """Return all that two variants must have in common, to be told as one."""
    what = part(harm.lead_of(variant), "what")
    lost_on = {loss.title for loss in harm.score_losses(variant)}
    return variant.verdict, variant.origin, what, lost_on


def resolved_too(settings: dict[str, object]) -> str:
    """Name the other settings that a variant's flags changed, as one of those may be the cause."""
    shown = [f"{flag} ({str(value)[:_LONGEST_VALUE]})" for flag, value in settings.items()]
    return f"SGLang also resolved these differently: {some(shown)}."
