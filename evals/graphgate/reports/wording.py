"""The figures and sentences that the reports share."""

import re
import shlex
from collections import Counter, deque
from collections.abc import Iterable
from pathlib import Path

from graphgate.engine.builds import BuildRecord
from graphgate.reports import phrases
from graphgate.store.records import Chosen
from graphgate.store.result import (
    RANKING,
    Check,
    Comparison,
    EvalResult,
    Finding,
    ProbeResult,
    Result,
    VariantResult,
)

EVAL_COLUMNS = ("variant", "eval", "score", "right", "95% interval", "truncated", "tokens", "time")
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
_LOG_LINES, _MOST_NAMES = 60, 3
_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]"
)


def visible(text: str) -> str:
    """Control characters spelt out, as XML can't hold them and a terminal would obey them."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def score(result: EvalResult) -> str:
    """A partial run has no score, only bounds: the answers that finish first are the easy ones."""
    if result.scoring == "likelihood":
        return "-"  # it measures change, and is not the benchmark's score
    return f"{result.score:.1%}" if result.score is not None else span(result.bounds)


def span(bounds: tuple[float, float] | None) -> str:
    return f"{bounds[0]:.1%} to {bounds[1]:.1%}" if bounds else "-"


def eval_row(variant: str, name: str, result: EvalResult) -> list[str]:
    right = f"{result.correct}/{result.answered}"
    right += f" of {result.planned}" if result.answered < result.planned else ""
    figures = [str(result.truncated), f"{result.completion_tokens:,}", f"{result.seconds:.0f} s"]
    if result.scoring == "likelihood":
        right, figures[0] = f"{result.answered} of {result.planned} asked", "-"
    return [variant, name, score(result), right, span(result.interval), *figures]


def difference(comparison: Comparison | None) -> str:
    if not comparison:
        return "-"
    low, high = (100 * bound for bound in comparison.interval)
    text = f"{100 * comparison.difference:+z.1f} ({low:+z.1f} to {high:+z.1f})"
    if comparison.divergence is not None:
        text += f", divergence {comparison.divergence:.3f} nats, {comparison.flips:.1%} flips"
    if comparison.models and comparison.kept is not None:
        theirs, ours = comparison.models
        text += f", {ours} keeps {comparison.kept:.1%} of what {theirs} gets"
    return text + (f", on {comparison.questions} only" if comparison.partial else "")


def fair(result: EvalResult) -> list[Comparison]:
    """The answers of a side that was cut short are the easy ones, and show no gain or loss."""
    is_failed = result.verdict == "fail"
    return [c for c in result.comparisons() if not c.partial or (is_failed and c.difference < 0)]


def differences(result: EvalResult) -> str:
    both = [f"{own.against}: {difference(own)}" for own in fair(result)]
    return "; ".join(both) or "-"


def breakdown(comparison: Comparison) -> dict[tuple[str, ...], list[list[str]]]:
    """Tables, by their headers: the change by subject and by images, and what moved most."""
    tables: dict[tuple[str, ...], list[list[str]]] = {}
    for title, groups in (("subject", comparison.by_subject), ("images", comparison.by_images)):
        worst_first = sorted(groups.items(), key=lambda item: item[1].difference)
        tables[title, "questions", "points"] = [
            [key, str(group.questions), f"{100 * group.difference:+z.1f}"]
            for key, group in worst_first
        ]
    moved = [[key, f"{then:.1%}", f"{now:.1%}"] for key, then, now in comparison.moved]
    return tables | {("moved most", f"right option, in {comparison.against}", "here"): moved}


def tally(checks: Iterable[Check]) -> str:
    counted = Counter(check.verdict for check in checks)
    return ", ".join(f"{counted[v]} {v}" for v in RANKING if counted[v]) or "-"


def findings(variant: VariantResult, but: Finding | None = None) -> list[tuple[str, str]]:
    """What is worth a line of its own, as (verdict, sentence), each cause once."""
    found: dict[str, str] = {}
    for own in variant.findings:
        if own.verdict != "note" and own != but:
            found[phrases.in_full("It", own)] = own.verdict
    causes: dict[tuple[object, ...], tuple[Finding, str, dict[str, None]]] = {}
    for kind, key, check in variant.parts():
        for own in check.findings:
            is_main = own.verdict == check.verdict != "skip" and own.kind not in _PLAIN
            if own == but or not (is_main or own.kind in _ALWAYS):
                continue
            if own.kind != "unfinished":
                # One fault makes many probes fail alike. Each eval has figures of its own.
                which = None if kind == "probe" else (key, phrases.in_full("", own))
                cause = own.kind, own.verdict, own.facts.get("against"), which
                causes.setdefault(cause, (own, kind, {}))[2][key] = None
            elif not any(cause.verdict == "error" for cause in variant.findings):
                found[phrases.in_full("It", own)] = own.verdict
    for own, kind, (first, *others) in causes.values():
        sentence = f"{kind} {first}: {phrases.in_full('It', own)}"
        if others:
            also = phrases.some(others, most=_MOST_NAMES)
            sentence = f"{phrases.with_stop(sentence)} Also in {also}."
        found[sentence] = own.verdict
    for key, result in variant.evals.items():
        odd = {kind: getattr(result, kind) for kind in ("empty", "unparsed", "retries")}
        if counts := ", ".join(f"{count} {kind}" for kind, count in odd.items() if count):
            found[f"eval {key}: {counts}"] = "note"
    remarks = variant.notes + (variant.memory.warnings if variant.memory else [])
    found |= dict.fromkeys(remarks, "note")
    return [(verdict, sentence) for sentence, verdict in found.items()]


def build(record: BuildRecord) -> str:
    about = [f"SGLang {record.version or 'of unknown version'}"]
    about += [f"commit {record.commit}"] if record.commit else []
    about += [f"uncommitted changes {record.changes}"] if record.changes else []
    return f"{record.ref} ({', '.join(about)})"


def chosen(run: Chosen) -> str:
    return f"{run.suite} with {run.model} ({', '.join(run.variants)}), {run.why}"


def sides(result: Result) -> list[str]:
    """The builds and the models, where a run has more than one of either."""
    lines = [f"Tested: {build(result.engine)}"] if result.engine else []
    lines += [f"Against: {build(result.against)}"] if result.against else []
    lines += [f"Chosen: {chosen(run)}" for run in result.chosen]
    models = {name: variant.model for name, variant in result.variants.items() if variant.model}
    models |= {"the reference": result.reference_model} if result.reference_model else {}
    if len({result.model, *models.values()}) > 1:
        lines.append("Models: " + "; ".join(f"{name}: {model}" for name, model in models.items()))
    return lines


def log_tail(log: Path) -> list[str]:
    if not log.is_file():
        return []
    with log.open(errors="replace") as file:
        return [text.rstrip()[:400] for text in deque(filter(str.strip, file), _LOG_LINES)]


def curl_command(probe: ProbeResult) -> str:
    """Sends a failed probe's stored requests again, from the run folder."""
    if probe.script:
        return f"sh {shlex.quote(probe.script)}"
    first, *others = probe.requests
    names = f"{shlex.quote(first.rpartition('-')[0])}-*.json" if others else shlex.quote(first)
    send = 'curl -s "$URL/v1/chat/completions" -H "Content-Type: application/json" -d "@$f"'
    return f"for f in {names}; do {send}; done"
