"""A verdict in words: the harm first, each cause once, and what to do next."""

from graphgate.reports import phrases, reach
from graphgate.reports.phrases import in_full, part, some, with_stop
from graphgate.store.result import Check, Comparison, EvalResult, Finding, Result, VariantResult

_SAID_BY_A_PASS = ("change_ran",)
_ISOLATE = "isolate"
_MOST_NAMES = 4
_LOOK = Finding(verdict="note", kind="look_at_the_report")
_ORIGINS = {
    "brought": "The change brought this: {} does not have it",
    "inherited": "The change did not bring this: {} already has it",
}


def describe(result: Result) -> Result:
    """Fills in every `reason`, and the variants' notes."""
    for name, variant in result.variants.items():
        for _, _, check in variant.parts():
            joint = "; " if check.verdict == "pass" else " "
            told = (in_full(name, found) for found in _most_telling(check))
            check.reason = joint.join(dict.fromkeys(told))  # two sides may give one sentence
        variant.notes += [in_full(name, own) for own in variant.findings if own.verdict == "note"]
        passes = variant.verdict == "pass"
        variant.reason = (
            reach.of_a_pass({name: variant}) if passes else " ".join(_account(result, name))
        )
    if first := culprit(result):
        result.reason = " ".join([result.variants[first].reason, *_the_others(result, first)])
    elif lead := _lead_of_the_run(result):
        result.reason = in_full("", lead)
    else:
        result.reason = reach.of_a_pass(result.variants, result.findings)
    return result


def _lead_of_the_run(result: Result) -> Finding | None:
    """Return the finding on the run as a whole that its verdict is due to, if there is one."""
    if result.verdict == "pass":
        return None
    return result.first(result.verdict)


def _most_telling(check: Check) -> list[Finding]:
    """A few, and one of each kind before a second of any."""
    firsts, repeats = list[Finding](), list[Finding]()
    for found in check.findings:
        if found.verdict == check.verdict:
            is_new = all(found.kind != other.kind for other in firsts)
            (firsts if is_new else repeats).append(found)
    return (firsts + repeats)[:3] + _causes(check)


def culprit(result: Result) -> str | None:
    """The variant that the verdict is most due to, unless it is due to the run as a whole."""
    if result.verdict == "pass" or _lead_of_the_run(result):
        return None

    def harm(name: str) -> tuple[bool, bool]:
        own = result.variants[name]
        return own.origin == "brought", bool(_losses(own) or own.lead("fail", own.evals.values()))

    names = [name for name, own in result.variants.items() if own.verdict == result.verdict]
    return max(names, key=harm) if result.verdict == "fail" else names[0]


def headline(result: Result, name: str | None) -> list[str]:
    """The verdict of a variant, or of the whole run: what is wrong, how sure, and what to do."""
    if not name:
        lead = _lead_of_the_run(result)
        advice = part(lead, "next") if lead else ""
        return [result.reason, *about_the_change(result), *([f"Next: {advice}"] if advice else [])]
    variant, lines = result.variants[name], _account(result, name)
    lead = variant.lead(variant.verdict)
    assert lead, "only a pass has nothing to show for it"
    if name == culprit(result):
        lines[0] = " ".join([lines[0], *_the_others(result, name)])
    is_flags_fault = variant.differs and variant.origin != "brought"
    if is_flags_fault and variant.verdict == "fail":
        lines.append(f"It differs from {result.baseline} in: {', '.join(variant.differs)}.")
        lines += [resolved_too(variant.resolved)] if variant.resolved else []
    calibrate = result.command("calibrate", "--variant", name)
    advice = part(lead, "next", calibrate=calibrate)
    if advice == _ISOLATE:
        advice = _finding_the_line(result, name)
        # One flag is named already.
        if (
            is_flags_fault
            and len(variant.differs) > 1
            and {"model", "command"}.isdisjoint(variant.differs)
        ):
            by_eval = ["--eval", lead.facts["name"]] if "name" in lead.facts else []
            advice = result.command(_ISOLATE, "--variant", name, *by_eval)
    lines += about_the_change(result) if name == culprit(result) else []
    return [*lines, f"Next: {advice or part(_LOOK, 'next')}"]


def _the_others(result: Result, first: str) -> list[str]:
    sentences = []
    for verdict, start in (("fail", "Also failed"), ("error", "No verdict")):
        names = [name for name, own in result.variants.items() if own.verdict == verdict]
        if names := [name for name in names if name != first]:
            sentences.append(f"{start}: {', '.join(names)}.")
    return sentences


def _causes(check: Check | None) -> list[Finding]:
    return [found for found in check.findings if found.verdict == "note"] if check else []


def about_the_change(result: Result) -> list[str]:
    """What it fixed, and what of it was not tested."""
    lines = []
    for found in result.findings:
        is_said = result.verdict == "pass" and found.kind in _SAID_BY_A_PASS
        if found != _lead_of_the_run(result) and part(found, "what") and not is_said:
            lines.append(in_full("", found))
    if result.guarded_by:
        lines.append(f"These GPU suites guard what is left: {', '.join(result.guarded_by)}.")
    elif result.guarded_by is not None:
        lines.append("No GPU suite guards what is left.")
    fixed = [name for name, variant in result.variants.items() if variant.origin == "fixed"]
    if fixed and result.against:
        names, ref = ", ".join(fixed), result.against.ref
        lines.insert(0, f"The change fixed {names}, which fails on {ref}.")
    return lines


def _account(result: Result, name: str) -> list[str]:
    variant = result.variants[name]
    lead = variant.lead(variant.verdict)
    assert lead, "only a pass has nothing to show for it"
    check = next((check for _, _, check in variant.parts() if lead in check.findings), None)
    what, lines = part(lead, "what"), [part(lead, "detail")]
    losses = _losses(variant) if variant.verdict == "fail" else []
    if losses:
        title, scored, comparison = losses[0]
        if scored is not check:  # so the lead is the evidence for a cause
            lines[0] = " ".join(with_stop(text) for text in (f"It {what}", lines[0]) if text)
        questions = "image questions" if scored.on_images else title
        what = f"answers {questions} worse than {comparison.against}"
        lines[:0] = [f"{title}: {_loss(comparison)}" for title, _, comparison in losses]
    lines += [part(cause, "detail") for cause in _causes(check)]
    lines += [_failed_probes(variant)] if variant.verdict == "fail" else []
    first = with_stop(f"{name} {what}")
    if lead.verdict == "fail" and check and _spares_text(variant, check):
        first += " Text is not affected."
    if result.against and variant.origin:
        lines.append(_ORIGINS[variant.origin].format(result.against.ref))
    return [first, *(with_stop(line) for line in lines if line)]


def _losses(variant: VariantResult) -> list[tuple[str, EvalResult, Comparison]]:
    """The evals on which it is worse by more than chance, the largest loss of score first."""
    losses = []
    for name, scored in variant.evals.items():
        failed = variant.lead("fail", [scored])
        comparison = scored.comparison_with(failed.side if failed else None)
        if not comparison or (comparison.partial and not failed):
            continue
        if comparison.interval[1] < 0 or (failed and failed.kind == "worse"):
            losses.append((phrases.title(name), scored, comparison))
    return sorted(losses, key=lambda loss: (not loss[2].scores, loss[2].difference))


def _failed_probes(variant: VariantResult) -> str:
    asked = {name: probe for name, probe in variant.probes.items() if probe.asked}
    failed = [name for name, probe in asked.items() if probe.verdict == "fail"]
    if len(asked) < 2 or not failed:
        return ""
    verb = "fails" if len(failed) == 1 else "fail"
    return f"{len(failed)} of {len(asked)} probes {verb}: {some(failed, most=_MOST_NAMES)}"


def alike(result: Result, name: str, first: str) -> str | None:
    """One line for a variant whose verdict has the same cause as that of the first."""
    ours, theirs = result.variants[name], result.variants[first]
    causes = set()
    for variant in (ours, theirs):
        lead = variant.lead(variant.verdict)
        lost_on = frozenset(title for title, _, _ in _losses(variant))
        causes.add((variant.verdict, variant.origin, lead and part(lead, "what"), lost_on))
    if len(causes) > 1:
        return None
    verb = "fails in the same way as" if ours.verdict == "fail" else "has no verdict, just like"
    lines = [f"{name} {verb} {first}"]
    if ours.verdict == "fail":
        lines += [f"{title}: {_loss(comparison)}" for title, _, comparison in _losses(ours)]
        lines.append(_failed_probes(ours))
    return " ".join(with_stop(line) for line in lines if line)


def _loss(comparison: Comparison) -> str:
    most, least = (-100 * bound for bound in comparison.interval)
    interval = f"95% interval of the loss: {least:.1f} to {most:.1f} points"
    if not comparison.scores:
        points = -100 * comparison.difference
        return f"the right option is {points:.1f} points less likely ({interval})"
    return f"{comparison.scores[1]:.1%} against {comparison.scores[0]:.1%} ({interval})"


def _spares_text(variant: VariantResult, check: Check) -> bool:
    """Only where text was asked too, and all of it came out clean."""
    on_text = [other for _, _, other in variant.parts() if other.on_images is False]
    for other in on_text:
        if other.verdict != "pass" or (isinstance(other, EvalResult) and other.is_worse):
            return False
    findings = [found for _, _, other in variant.parts() for found in other.findings]
    text_drifts = any(found.facts.get("text_drifts") for found in findings)
    return bool(check.on_images and on_text and not text_drifts)


def resolved_too(settings: dict[str, object]) -> str:
    """A flag may change other settings, and one of those may be the cause."""
    shown = [f"{flag} ({str(value)[:40]})" for flag, value in settings.items()]
    return f"SGLang also resolved these differently: {some(shown)}."


def _finding_the_line(result: Result, name: str) -> str:
    ours, theirs = result.engine, result.against
    if not (ours and theirs):
        return ""
    if result.fork:
        behind = f"{theirs.ref} has commits that this build lacks, and one may have fixed it"
        return f"{behind}. Rebase, or run with --against {result.fork[:12]}"
    if result.variants[name].origin != "brought":
        return ""
    places = result.fact("places") or []
    is_one_step = (result.commits or 0) + bool(ours.changes) <= 1  # or bisect can tell which commit
    if len(places) == 1 and is_one_step and not result.fact("parts"):
        return f"look at {places[0]}, the only changed code that ran"
    # The edits of another folder than the checkout are out of bisect's reach.
    is_in_reach = not ours.changes or "--engine" not in result.invocation.options
    if not (ours.commit and theirs.commit and is_in_reach) or theirs.changes:
        return ""
    ends = ["--good", theirs.commit[:12], "--bad", "." if ours.changes else ours.commit[:12]]
    return result.command("bisect", *ends, "--variant", name)
