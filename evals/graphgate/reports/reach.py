"""The line of a pass, which says how far the pass reaches, and names its warnings."""

from collections.abc import Iterator, Mapping, Sequence

from graphgate.reports import phrases
from graphgate.store.result import EvalResult, Finding, VariantResult

_MOST_WARNINGS = 3
_QUIET = ("within_gap",)  # a known gap is named once, and not for each probe


def of_a_pass(variants: Mapping[str, VariantResult], of_the_run: Sequence[Finding] = ()) -> str:
    """Say what a pass of these variants shows, with the findings about the run as a whole."""
    if not variants:
        return "Nothing in the change could alter an answer, so there is nothing to test."
    reached, unreached = list[str](), list[str]()
    for found in of_the_run:
        if text := phrases.part(found, "reach"):
            (unreached if found.verdict == "warn" else reached).append(text)
    parts = ["every gate held", *(f"and {text}" for text in reached)]
    parts += [f"but {', and '.join(unreached)}"] if unreached else []
    sentences = [", ".join(parts), *_of_evals(variants), *_of_probes(variants)]
    if warnings := _warnings(variants, of_the_run):
        title = "Warning" if len(warnings) == 1 else f"{len(warnings)} warnings"
        more = ["and more"] if warnings[_MOST_WARNINGS:] else []
        sentences.append(f"{title}: {'; '.join(warnings[:_MOST_WARNINGS] + more)}")
    return " ".join(map(phrases.with_stop, sentences))


def _of_evals(variants: Mapping[str, VariantResult]) -> Iterator[str]:
    by_name: dict[str, list[EvalResult]] = {}
    for variant in variants.values():
        for name, scored in variant.evals.items():
            if scored.answered and scored.verdict != "skip":
                by_name.setdefault(phrases.title(name), []).append(scored)
    losses, thresholds, blind, sides = [], [], [], dict[str, None]()
    for title, results in by_name.items():
        for scored in results:
            if scored.is_worse and scored.comparison and not scored.comparison.partial:
                loss, side = -100 * scored.comparison.difference, scored.comparison.against
                yield f"A variant is {loss:.1f} points worse than {side} on {title}, as is allowed"
            sides |= {one.against: None for one in scored.comparisons() if scored.visible_loss}
        if visible := [scored.visible_loss for scored in results if scored.visible_loss]:
            losses.append(f"{100 * max(visible):.1f} points on {title}")
        elif threshold := min(scored.threshold or 0 for scored in results):
            thresholds.append(f"{100 * threshold:g}% on {title}")
        elif any(scored.scoring == "answer" for scored in results):
            blind.append(title)
    if losses:
        against = " and ".join(sides)
        yield f"Against {against}, it could have missed a loss of under {', or '.join(losses)}"
    if thresholds:
        yield f"Only a score under {', or '.join(thresholds)} would have failed"
    if blind:
        yield f"No loss on {' or '.join(blind)} was sure to show"


def _of_probes(variants: Mapping[str, VariantResult]) -> Iterator[str]:
    limits, has_asked, side = [], False, ""
    for variant in variants.values():
        for probe in variant.probes.values():
            has_asked |= bool(probe.asked)
            if probe.drift and probe.drift_gates and variant.probes_against:
                limits += probe.limits
                side = variant.probes_against
    if limits:
        low, high = phrases.nats(min(limits)), phrases.nats(max(limits))
        limit = low if low == high else f"{low} to {high}"
        yield f"The probes allow a drift of {limit} nats from {side}"
    elif has_asked:
        yield "The probes could not fail on drift from another server"


def _warnings(variants: Mapping[str, VariantResult], of_the_run: Sequence[Finding]) -> list[str]:
    """One of each kind."""
    found = [("", one) for one in of_the_run if not phrases.part(one, "reach")]
    for name, variant in variants.items():
        for check in [variant, *(check for _, _, check in variant.parts())]:
            found += [(name, one) for one in check.findings]
    named: dict[str, str] = {}
    for name, one in found:
        if one.verdict == "warn" and one.kind not in _QUIET:
            what = phrases.part(one, "what")
            said = f"{name} {what}" if what else f"{name}: {phrases.part(one, 'detail')}"
            named.setdefault(one.kind, said.strip(" :."))
    return list(named.values())
