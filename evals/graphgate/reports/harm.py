"""What is wrong with one variant that did not pass, told with the harm first."""

from dataclasses import dataclass

from graphgate.reports import phrases
from graphgate.reports.phrases import as_sentences, part, some, with_stop
from graphgate.store.result import Check, Comparison, EvalResult, Finding, Result, VariantResult

_MOST_NAMES = 4
_ORIGINS = {
    "brought": "The change brought this: {} does not have it",
    "inherited": "The change did not bring this: {} already has it",
}


@dataclass(frozen=True)
class ScoreLoss:
    """An eval on which a variant is worse than another side, by more than chance."""

    title: str
    scored: EvalResult
    comparison: Comparison

    def in_figures(self) -> str:
        """Give the eval's two scores, or its change in likelihood, and how sure that is."""
        lowest, highest = self.comparison.interval
        interval = f"95% interval of the loss: {-100 * highest:.1f} to {-100 * lowest:.1f} points"
        if self.comparison.scores:
            theirs, ours = self.comparison.scores
            return f"{self.title}: {ours:.1%} against {theirs:.1%} ({interval})"
        points = -100 * self.comparison.difference
        return f"{self.title}: the right option is {points:.1f} points less likely ({interval})"


def lead_of(variant: VariantResult) -> Finding:
    """Return the finding that the verdict of a variant with no pass is due to."""
    lead = variant.lead(variant.verdict)
    assert lead, "only a pass has nothing to show for it"
    return lead


def account(result: Result, name: str) -> list[str]:
    """Tell what is wrong with this variant in one sentence, and the evidence in those after it."""
    variant = result.variants[name]
    lead = lead_of(variant)
    check = _check_with(variant, lead)
    harm = part(lead, "what")
    evidence = part(lead, "detail")
    losses = score_losses(variant) if variant.verdict == "fail" else []
    if losses:  # worse answers are the harm, whatever was found first
        worst = losses[0]
        if worst.scored is not check:  # so the lead is the evidence for a cause
            evidence = as_sentences(f"It {harm}", evidence)
        questions = "image questions" if worst.scored.on_images else worst.title
        harm = f"answers {questions} worse than {worst.comparison.against}"

    first = with_stop(f"{name} {harm}")
    if lead.verdict == "fail" and check and _spares_text(variant, check):
        first += " Text is not affected."
    lines = [loss.in_figures() for loss in losses]
    lines.append(evidence)
    if check:
        for cause in likely_causes(check):
            lines.append(part(cause, "detail"))
    if variant.verdict == "fail":
        lines.append(failed_probes(variant))
    if result.against and variant.origin:
        lines.append(_ORIGINS[variant.origin].format(result.against.ref))
    return [first, *(with_stop(line) for line in lines if line)]


def _check_with(variant: VariantResult, lead: Finding) -> Check | None:
    """Return the check that has this finding. None if it is about the variant as a whole."""
    for check in variant.all_checks():
        if lead in check.findings:
            return check
    return None


def likely_causes(check: Check) -> list[Finding]:
    """Return the notes that may explain a check's verdict."""
    return [finding for finding in check.findings if finding.verdict == "note"]


def score_losses(variant: VariantResult) -> list[ScoreLoss]:
    """Return the variant's losses: those of a score before those of likelihood, largest first."""
    losses = []
    for name, scored in variant.evals.items():
        failure = scored.first("fail")
        comparison = scored.comparison
        if failure:
            comparison = scored.comparison_with(failure.side)
        if not comparison or (comparison.partial and not failure):
            continue
        if comparison.interval[1] < 0 or (failure and failure.kind == "worse"):
            losses.append(ScoreLoss(phrases.title(name), scored, comparison))
    losses.sort(key=lambda loss: (not loss.comparison.scores, loss.comparison.difference))
    return losses


def failed_probes(variant: VariantResult) -> str:
    """Count and name the probes that failed. It is empty if none did, or only one was asked."""
    asked = []
    failed = []
    for name, probe in variant.probes.items():
        if probe.asked:
            asked.append(name)
            if probe.verdict == "fail":
                failed.append(name)
    if len(asked) < 2 or not failed:
        return ""
    verb = "fails" if len(failed) == 1 else "fail"
    return f"{len(failed)} of {len(asked)} probes {verb}: {some(failed, most=_MOST_NAMES)}"


def _spares_text(variant: VariantResult, failed: Check) -> bool:
    """Say whether the failed check was on images, while text was asked too and came out clean."""
    has_asked_text = False
    for check in variant.all_checks():
        if any(finding.facts.get("text_drifts") for finding in check.findings):
            return False
        if check.on_images is False:
            has_asked_text = True
            if check.verdict != "pass" or (isinstance(check, EvalResult) and check.is_worse):
                return False
    return has_asked_text and bool(failed.on_images)
