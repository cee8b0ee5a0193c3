"""summary.md, which is also the pull request's comment."""

import re
from collections.abc import Iterable, Sequence

from graphgate.reports import sentences, wording
from graphgate.store.result import Result

MARKS = {"pass": "✅", "fail": "❌", "error": "⚠️", "warn": "🟡", "skip": "⏭️", "note": "·"}
_BREAK = "\u200b"  # invisible, and enough to stop a mention, a reference or a link


def text(value: str) -> str:
    """One line that Markdown shows as it is, and that notifies nobody."""
    value = " ".join(wording.visible(value).split())
    value = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", value)
    value = re.sub(r"[@#]|:(?=//|\w+:)|(?<=www)\.", rf"\g<0>{_BREAK}", value)
    return value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def code(command: str) -> str:
    """An indented block, which no run of backticks can end."""
    return "    " + wording.visible(command).replace("\n", "\\n")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    body = ["| " + " | ".join(map(text, row)) + " |" for row in rows]
    return (
        ["| " + " | ".join(header) + " |", "|" + " --- |" * len(header), *body, ""] if body else []
    )


def summary(result: Result) -> str:
    variants = result.variants
    about = [result.suite, result.model, f"SGLang {result.versions.get('sglang') or 'unknown'}"]
    about += [f"commit {result.commit[:12]}"] if result.commit else []
    lines = [f"## {MARKS[result.verdict]} graphgate: {result.verdict}", ""]
    first, *rest = sentences.headline(result, sentences.culprit(result))
    lines += [f"**{text(first)}**", "", *(f"{text(line)}\n" for line in rest)]
    lines += ["Run of " + text(" · ".join(about)), ""]
    lines += [f"{text(line)}\n" for line in wording.sides(result)]
    scores, verdicts = [], []
    for name, variant in variants.items():
        for key, scored in variant.evals.items():
            figures = wording.eval_row(name, key, scored)
            scores.append([*figures, wording.differences(scored), _marked(scored.verdict)])
        tallies = (wording.tally(checks.values()) for checks in (variant.probes, variant.features))
        verdicts.append([name, *tallies, _marked(variant.verdict)])
    lines += table([*wording.EVAL_COLUMNS, "points against", "verdict"], scores)
    lines += table(["variant", "probes", "proof of features", "verdict"], verdicts)
    if command := wording.repeat_command(result):
        lines += ["To repeat it locally:", "", code(command), ""]
    for name, variant in variants.items():
        for verdict, sentence in wording.findings(variant):
            lines.append(f"- {MARKS[verdict]} {text(f'{name}: {sentence}')}")
    lines += [f"- {MARKS['note']} {text(note)}" for note in result.notes]
    return "\n".join(lines).rstrip() + "\n"


def _marked(verdict: str) -> str:
    return f"{MARKS[verdict]} {verdict}"
