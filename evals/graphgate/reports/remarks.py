"""A variant's findings and notes as a list of lines, in which each cause appears once."""

from dataclasses import dataclass, field

from graphgate.reports import phrases
from graphgate.store.result import Check, EvalResult, Finding, VariantResult

# Kinds of finding that need no line, and those that need one whatever their check's verdict.
_PLAIN = (
    "setting_held",
    "threshold_held",
    "yardstick",
    "cache_hit",
    "hit_not_reported",
    "within_gap",
)
_ALWAYS = ("no_worse", "not_compared", "few_cuts", "few_images", "refused")
_MOST_NAMES = 3


@dataclass
class _Cause:
    """A finding, and all the checks of one section that have one like it."""

    finding: Finding
    section: str
    checks: list[str] = field(default_factory=list)

    def sentence(self) -> str:
        first, *others = self.checks
        sentence = f"{self.section} {first}: {phrases.in_full('It', self.finding)}"
        if not others:
            return sentence
        return phrases.as_sentences(sentence, f"Also in {phrases.some(others, most=_MOST_NAMES)}")


def of(variant: VariantResult, but: Finding | None = None) -> list[tuple[str, str]]:
    """Return what is worth a line of its own, as a verdict and a sentence. `but` is left out."""
    verdicts: dict[str, str] = {}  # by sentence, so that none is said twice
    for finding in variant.findings:
        if finding.verdict != "note" and finding != but:
            verdicts[phrases.in_full("It", finding)] = finding.verdict

    causes: dict[tuple[object, ...], _Cause] = {}
    for section, name, check in variant.parts():
        for finding in check.findings:
            if finding == but or not _needs_a_line(finding, check):
                continue
            if finding.is_unfinished:
                if not variant.first("error"):  # or that has said why
                    verdicts[phrases.in_full("It", finding)] = finding.verdict
                continue
            cause = causes.setdefault(_likeness(finding, section, name), _Cause(finding, section))
            if name not in cause.checks:
                cause.checks.append(name)
    for cause in causes.values():
        verdicts[cause.sentence()] = cause.finding.verdict

    for note in _notes(variant):
        verdicts[note] = "note"
    return [(verdict, sentence) for sentence, verdict in verdicts.items()]


def _needs_a_line(finding: Finding, check: Check) -> bool:
    """Say whether a finding is what its check's verdict is due to, or is always told."""
    if finding.kind in _ALWAYS:
        return True
    return (
        finding.verdict == check.verdict and check.verdict != "skip" and finding.kind not in _PLAIN
    )


def _likeness(finding: Finding, section: str, name: str) -> tuple[object, ...]:
    """Return what findings must have in common to share a line.

    One fault makes many probes fail alike. Any other check has figures of its own.
    """
    if section == "probe":
        return finding.kind, finding.verdict, finding.side
    return finding.kind, finding.verdict, finding.side, name, phrases.in_full("", finding)


def _notes(variant: VariantResult) -> list[str]:
    """Return the remarks that no verdict goes with."""
    notes = []
    for name, scored in variant.evals.items():
        oddities = _oddities(scored)
        if oddities and not scored.is_only_rehearsed:
            notes.append(f"eval {name}: {', '.join(oddities)}")
    notes += variant.notes
    if variant.memory:
        notes += variant.memory.warnings
    return notes


def _oddities(scored: EvalResult) -> list[str]:
    """Count what went oddly in an eval, and has no column in its table."""
    counts = {"empty": scored.empty, "unparsed": scored.unparsed, "retries": scored.retries}
    oddities = []
    for what, count in counts.items():
        if count:
            oddities.append(f"{count} {what}")
    return oddities
