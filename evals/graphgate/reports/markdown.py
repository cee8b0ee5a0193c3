"""summary.md, which is also the pull request's comment. It is read on a phone."""

import html
import re
from collections.abc import Iterable, Sequence

from graphgate.reports import sentences, wording
from graphgate.store.result import Result, Standing, VariantResult

MARKS = {"pass": "✅", "fail": "❌", "error": "⚠️", "warn": "🟡", "skip": "⏭️", "note": "·"}
_TITLES = {
    "pass": "✅ graphgate: pass",
    "fail": "❌ graphgate: fail",
    "error": "⚠️ graphgate: error, so no verdict",
    "untested": "⚪ graphgate: not all of the change was tested",
}
_BREAK = "\u200b"  # invisible, and enough to stop a mention, a reference or a link
_NEXT = "Next: graphgate "


def text(value: str) -> str:
    """One line that Markdown shows as it is, and that notifies nobody."""
    value = " ".join(wording.visible(value).split())
    value = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", value)
    value = re.sub(r"[@#]|:(?=//|\w+:)|(?<=www)\.", rf"\g<0>{_BREAK}", value)
    return html.escape(value, quote=False)


def code(command: str) -> str:
    """An indented block, which no run of backticks can end."""
    return "    " + wording.visible(command).replace("\n", "\\n")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    body = ["| " + " | ".join(map(text, row)) + " |" for row in rows]
    head = ["| " + " | ".join(header) + " |", "|" + " --- |" * len(header)]
    return [*head, *body, ""] if body else []


def folded(label: str, lines: list[str]) -> list[str]:
    return [f"<details><summary>{text(label)}</summary>", "", *lines, "", "</details>", ""]


def title(standing: Standing) -> str:
    return f"## {_TITLES[standing]}"


def marked(verdict: str) -> str:
    return f"{MARKS[verdict]} {verdict}"


def summary(result: Result) -> str:
    first, *rest = sentences.headline(result, sentences.culprit(result))
    advice = next((line for line in rest if line.startswith(_NEXT)), None)
    lines = [title(result.standing), "", f"**{text(first)}**", ""]
    lines += [f"{text(line)}\n" for line in rest if line != advice]
    rows = ([name, marked(own.verdict), _in_brief(own)] for name, own in result.variants.items())
    lines += table(["server set-up", "verdict", "worst result"], rows)
    repeat = result.repeat_command
    if advice or repeat:
        label = "To repeat it on your machine:"
        if advice:
            label = "Next, to test the rest:" if result.untested else "Next, to find the cause:"
        lines += [label, "", code(advice.removeprefix("Next: ") if advice else repeat or ""), ""]
    if not result.variants:  # no server was launched, so there are no scores
        return "\n".join([*lines, *_notes(result)]).rstrip() + "\n"
    details = _details(result, repeat if advice else None)
    return "\n".join([*lines, *folded("All scores and findings", details)]).rstrip() + "\n"


def _in_brief(variant: VariantResult) -> str:
    failed = [f"{kind} {key}" for kind, key, check in variant.parts() if check.verdict == "fail"]
    changes = {}
    for key, scored in variant.evals.items():
        if scored.comparison and not scored.comparison.partial:
            changes[key] = scored.comparison.difference
    worst = min(changes, key=changes.__getitem__, default=None)
    if worst and (not failed or variant.evals[worst].verdict == "fail"):
        return f"{worst} {100 * changes[worst]:+z.1f} points"
    return failed[0] if failed else "-"


def _details(result: Result, repeat: str | None) -> list[str]:
    about = [result.suite, result.model, f"SGLang {result.versions.get('sglang') or 'unknown'}"]
    about += [f"commit {result.commit[:12]}"] if result.commit else []
    lines = ["Run of " + text(" · ".join(about)), ""]
    lines += [f"{text(line)}\n" for line in wording.sides(result)]
    scores, verdicts = [], []
    for name, variant in result.variants.items():
        for key, scored in variant.evals.items():
            figures = wording.eval_row(name, key, scored)
            scores.append([*figures, wording.differences(scored), marked(scored.verdict)])
        tallies = (wording.tally(checks.values()) for checks in (variant.probes, variant.features))
        verdicts.append([name, *tallies, marked(variant.verdict)])
    lines += table([*wording.EVAL_COLUMNS, "points against", "verdict"], scores)
    lines += table(["variant", "probes", "proof of features", "verdict"], verdicts)
    lines += ["To repeat it on your machine:", "", code(repeat), ""] if repeat else []
    for name, variant in result.variants.items():
        for verdict, sentence in wording.findings(variant):
            lines.append(f"- {MARKS[verdict]} {text(f'{name}: {sentence}')}")
    return lines + _notes(result)


def _notes(result: Result) -> list[str]:
    return [f"- {MARKS['note']} {text(note)}" for note in result.notes]
