"""summary.md, which is also the pull request's comment."""

import re
from collections.abc import Iterable, Sequence

from graphgate.judge.results import Result
from graphgate.reports import wording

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
    lines += [f"**{text(result.reason)}**", "", "Run of " + text(" · ".join(about)), ""]
    lines += table(
        [*wording.EVAL_COLUMNS, f"points against {text(result.baseline)}", "verdict"],
        (
            [*wording.eval_row(name, key, e), wording.difference(e.comparison), _marked(e.verdict)]
            for name, variant in variants.items()
            for key, e in variant.evals.items()
        ),
    )
    lines += table(
        ["variant", "probes", "proof of features", "verdict"],
        (
            [
                name,
                wording.tally(v.probes.values()),
                wording.tally(v.features.values()),
                _marked(v.verdict),
            ]
            for name, v in variants.items()
        ),
    )
    if command := wording.repeat_command(result):
        lines += ["To repeat it locally:", "", code(command), ""]
    for name, variant in variants.items():
        lines += [
            f"- {MARKS[v]} {text(f'{name}: {what}')}" for v, what in wording.findings(variant)
        ]
    lines += [f"- {MARKS['note']} {text(note)}" for note in result.notes]
    return "\n".join(lines).rstrip() + "\n"


def _marked(verdict: str) -> str:
    return f"{MARKS[verdict]} {verdict}"
