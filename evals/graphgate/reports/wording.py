"""The figures and sentences that the reports share."""

import re
import shlex
from collections import Counter, deque
from collections.abc import Iterable
from pathlib import Path

from graphgate.engine.builds import BuildRecord
from graphgate.store.records import Chosen
from graphgate.store.result import (
    RANKING,
    Check,
    Comparison,
    EvalResult,
    Group,
    ProbeResult,
    Result,
)

EVAL_COLUMNS = ("variant", "eval", "score", "right", "95% interval", "truncated", "tokens", "time")
_LOG_LINES = 60
_LONGEST_LOG_LINE = 400  # characters
_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]"
)


def visible(text: str) -> str:
    """Spell out control characters, as XML can't hold them and a terminal would obey them."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def score(scored: EvalResult) -> str:
    """Format an eval's score. A partial run has only bounds, as easy answers finish first."""
    if scored.scoring == "likelihood":
        return "-"  # it measures change, and is not the benchmark's score
    if scored.score is None:
        return span(scored.bounds)
    return f"{scored.score:.1%}"


def span(bounds: tuple[float, float] | None) -> str:
    """Format a range of scores."""
    if not bounds:
        return "-"
    return f"{bounds[0]:.1%} to {bounds[1]:.1%}"


def eval_row(variant: str, name: str, scored: EvalResult) -> list[str]:
    """Return an eval's cells under EVAL_COLUMNS."""
    right = f"{scored.correct}/{scored.answered}"
    truncated = str(scored.truncated)
    if scored.scoring == "likelihood":
        right = f"{scored.answered} of {scored.planned} asked"
        truncated = "-"
    elif scored.answered < scored.planned:
        right += f" of {scored.planned}"
    cost = [f"{scored.completion_tokens:,}", f"{scored.seconds:.0f} s"]
    if scored.is_only_rehearsed:
        asked = f"{scored.answered} of {scored.planned} asked"
        return [variant, name, "not gated", asked, "-", "-", *cost]
    return [variant, name, score(scored), right, span(scored.interval), truncated, *cost]


def difference(comparison: Comparison | None) -> str:
    """Format the points gained or lost, with their interval and whatever else was measured."""
    if not comparison:
        return "-"
    low, high = comparison.interval
    text = f"{100 * comparison.difference:+z.1f} ({100 * low:+z.1f} to {100 * high:+z.1f})"
    if comparison.divergence is not None:
        text += f", divergence {comparison.divergence:.3f} nats, {comparison.flips:.1%} flips"
    if comparison.models and comparison.kept is not None:
        theirs, ours = comparison.models
        text += f", {ours} keeps {comparison.kept:.1%} of what {theirs} gets"
    if comparison.partial:
        text += f", on {comparison.questions} only"
    return text


def fair(scored: EvalResult) -> list[Comparison]:
    """Return the comparisons that are worth showing.

    The answers of a side that was cut short are the easy ones. They show no gain, and a loss only
    where the eval has failed.
    """
    comparisons = []
    for comparison in scored.comparisons():
        shows_the_fail = scored.verdict == "fail" and comparison.difference < 0
        if shows_the_fail or not comparison.partial:
            comparisons.append(comparison)
    return comparisons


def differences(scored: EvalResult) -> str:
    """Format the points gained or lost against each side."""
    by_side = [f"{comparison.against}: {difference(comparison)}" for comparison in fair(scored)]
    return "; ".join(by_side) or "-"


def breakdown(comparison: Comparison) -> dict[tuple[str, ...], list[list[str]]]:
    """Return three tables, by their headers: the change by subject, by images, and by question."""
    moved = []
    for question, theirs, ours in comparison.moved:
        moved.append([question, f"{theirs:.1%}", f"{ours:.1%}"])
    return {
        ("subject", "questions", "points"): _worst_first(comparison.by_subject),
        ("images", "questions", "points"): _worst_first(comparison.by_images),
        ("moved most", f"right option, in {comparison.against}", "here"): moved,
    }


def _worst_first(groups: dict[str, Group]) -> list[list[str]]:
    rows = []
    for name, group in sorted(groups.items(), key=lambda item: item[1].difference):
        rows.append([name, str(group.questions), f"{100 * group.difference:+z.1f}"])
    return rows


def tally(checks: Iterable[Check]) -> str:
    """Count the checks by verdict, as in `1 fail, 6 pass`."""
    counts = Counter(check.verdict for check in checks)
    counted = []
    for verdict in RANKING:
        if counts[verdict]:
            counted.append(f"{counts[verdict]} {verdict}")
    return ", ".join(counted) or "-"


def build(record: BuildRecord) -> str:
    """Name a build of SGLang, with all that tells it from another."""
    about = [f"SGLang {record.version or 'of unknown version'}"]
    if record.commit:
        about.append(f"commit {record.commit}")
    if record.changes:
        about.append(f"uncommitted changes {record.changes}")
    return f"{record.ref} ({', '.join(about)})"


def chosen(run: Chosen) -> str:
    """Name a run that was chosen for a change, and say why."""
    return f"{run.suite} with {run.model} ({', '.join(run.variants)}), {run.why}"


def sides(result: Result) -> list[str]:
    """Return the lines that name a run's builds, its chosen twins, and its models if several."""
    lines = []
    if result.engine:
        lines.append(f"Tested: {build(result.engine)}")
    if result.against:
        lines.append(f"Against: {build(result.against)}")
    for run in result.chosen:
        lines.append(f"Chosen: {chosen(run)}")

    models = []
    for name, variant in result.variants.items():
        if variant.model:
            models.append((name, variant.model))
    if result.reference_model:
        models.append(("the reference", result.reference_model))
    if any(model != result.model for _, model in models):
        lines.append("Models: " + "; ".join(f"{name}: {model}" for name, model in models))
    return lines


def log_tail(log: Path) -> list[str]:
    """Return the last lines of a log that are not blank."""
    if not log.is_file():
        return []
    tail: deque[str] = deque(maxlen=_LOG_LINES)
    with log.open(errors="replace") as file:
        for line in file:
            if line.strip():
                tail.append(line.rstrip()[:_LONGEST_LOG_LINE])
    return list(tail)


def notes(result: Result) -> list[str]:
    """Return the remarks on the run as a whole that no verdict goes with."""
    lines = list(result.notes)
    if result.fields_never_sent:
        fields = ", ".join(result.fields_never_sent)
        lines.append(f"The server describes these fields, and no chat request had them: {fields}.")
    return lines


def curl_command(probe: ProbeResult) -> str:
    """Return the command that sends a failed probe's requests again, from the run folder."""
    if probe.script:
        return f"sh {shlex.quote(probe.script)}"
    files = shlex.quote(probe.requests[0])
    if len(probe.requests) > 1:  # then they are a whole scene, which is the start of each name
        scene, _, _ = probe.requests[0].rpartition("-")
        files = f"{shlex.quote(scene)}-*.json"
    send = 'curl -s "$URL/v1/chat/completions" -H "Content-Type: application/json" -d "@$f"'
    return f"for f in {files}; do {send}; done"
