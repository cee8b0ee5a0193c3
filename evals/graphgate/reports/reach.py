"""The line of a pass, which says how far the pass reaches, and names its warnings."""

from collections.abc import Iterable, Mapping, Sequence

from graphgate.reports import phrases
from graphgate.store.result import EvalResult, Finding, VariantResult

_MOST_WARNINGS = 3
_QUIET = ("within_gap",)  # a known gap is named once, and not for each probe


def of_a_pass(variants: Mapping[str, VariantResult], of_the_run: Sequence[Finding] = ()) -> str:
    """Say what a pass of these variants shows, with the findings about the run as a whole."""
    if not variants:
        return "Nothing in the change could alter an answer, so there is nothing to test."
    evals = _answered_evals(variants.values())
    sentences = [_gates_held(of_the_run)]
    sentences += _allowed_losses(evals)
    sentences += _losses_that_could_hide(evals)
    sentences += _allowed_drift(variants.values())
    warnings = _warnings(variants, of_the_run)
    if warnings:
        sentences.append(_listed(warnings))
    return " ".join(phrases.with_stop(sentence) for sentence in sentences)


def _gates_held(of_the_run: Sequence[Finding]) -> str:
    """Write the first sentence, with how much of the change ran."""
    clauses = ["every gate held"]
    shortfalls = []
    for finding in of_the_run:
        text = phrases.part(finding, "reach")
        if text and finding.verdict == "warn":
            shortfalls.append(text)
        elif text:
            clauses.append(f"and {text}")
    if shortfalls:
        clauses.append(f"but {', and '.join(shortfalls)}")
    return ", ".join(clauses)


def _answered_evals(variants: Iterable[VariantResult]) -> dict[str, list[EvalResult]]:
    """Gather the variants' results of each eval, by its title."""
    by_title: dict[str, list[EvalResult]] = {}
    for variant in variants:
        for name, result in variant.evals.items():
            if result.answered and result.verdict != "skip":
                by_title.setdefault(phrases.title(name), []).append(result)
    return by_title


def _allowed_losses(evals: dict[str, list[EvalResult]]) -> list[str]:
    """Write a sentence for each score that is worse than the other side's, and still passes."""
    sentences = []
    for title, results in evals.items():
        for result in results:
            comparison = result.comparison
            if result.is_worse and comparison and not comparison.partial:
                loss = f"{-100 * comparison.difference:.1f} points worse than {comparison.against}"
                sentences.append(f"A variant is {loss} on {title}, as is allowed")
    return sentences


def _losses_that_could_hide(evals: dict[str, list[EvalResult]]) -> list[str]:
    """Say how large a loss on each eval could have passed."""
    losses = []
    thresholds = []
    blind = []
    for title, results in evals.items():
        visible_loss = max(result.visible_loss or 0 for result in results)
        threshold = min(result.threshold or 0 for result in results)
        if visible_loss:
            losses.append(f"{100 * visible_loss:.1f} points on {title}")
        elif threshold:
            thresholds.append(f"{100 * threshold:g}% on {title}")
        elif any(result.scoring == "answer" for result in results):
            blind.append(title)
    sentences = []
    if losses:
        sides = " and ".join(_sides_that_show_a_loss(evals))
        amounts = ", or ".join(losses)
        sentences.append(f"Against {sides}, it could have missed a loss of under {amounts}")
    if thresholds:
        sentences.append(f"Only a score under {', or '.join(thresholds)} would have failed")
    if blind:
        sentences.append(f"No loss on {' or '.join(blind)} was sure to show")
    return sentences


def _sides_that_show_a_loss(evals: dict[str, list[EvalResult]]) -> list[str]:
    """Name the sides of each eval whose comparisons would show a large enough loss."""
    sides = []
    for results in evals.values():
        for result in results:
            if result.visible_loss:
                for comparison in result.comparisons():
                    sides.append(comparison.against)
    return list(dict.fromkeys(sides))


def _allowed_drift(variants: Iterable[VariantResult]) -> list[str]:
    """Say how far the probes' replies could have drifted, if any were asked."""
    limits = []
    has_asked = False
    sides = []
    for variant in variants:
        for probe in variant.probes.values():
            if probe.asked:
                has_asked = True
            if probe.drift and probe.drift_gates and variant.probes_against:
                limits += probe.limits
                sides.append(variant.probes_against)
    if limits:
        named = " and ".join(dict.fromkeys(sides))
        return [f"The probes allow a drift of {_range_of(limits)} nats from {named}"]
    if has_asked:
        return ["The probes could not fail on drift from another server"]
    return []


def _range_of(limits: list[float]) -> str:
    lowest = phrases.nats(min(limits))
    highest = phrases.nats(max(limits))
    if lowest == highest:
        return lowest
    return f"{lowest} to {highest}"


def _warnings(variants: Mapping[str, VariantResult], of_the_run: Sequence[Finding]) -> list[str]:
    """Put the first warning of each kind into words."""
    with_subjects = []
    for finding in of_the_run:
        if not phrases.part(finding, "reach"):  # the first sentence has those
            with_subjects.append(("", finding))
    for name, variant in variants.items():
        findings = list(variant.findings)
        for _, _, check in variant.parts():
            findings += check.findings
        for finding in findings:
            with_subjects.append((name, finding))
    by_kind: dict[str, str] = {}
    for subject, finding in with_subjects:
        if finding.verdict == "warn" and finding.kind not in _QUIET:
            by_kind.setdefault(finding.kind, _in_short(subject, finding))
    return list(by_kind.values())


def _in_short(subject: str, warning: Finding) -> str:
    what = phrases.part(warning, "what")
    if what:
        return f"{subject} {what}".strip(" :.")
    return f"{subject}: {phrases.part(warning, 'detail')}".strip(" :.")


def _listed(warnings: list[str]) -> str:
    """Write the sentence that counts the warnings, and gives the first few."""
    if len(warnings) == 1:
        return f"Warning: {warnings[0]}"
    shown = warnings[:_MOST_WARNINGS]
    if len(warnings) > _MOST_WARNINGS:
        shown.append("and more")
    return f"{len(warnings)} warnings: {'; '.join(shown)}"
