"""summary.md, which is also the pull request's comment. It is read on a phone."""

import html
import re
from collections.abc import Iterable, Sequence

from graphgate.reports import remarks, sentences, wording
from graphgate.store.result import Result, Standing, VariantResult

MARKS = {"pass": "✅", "fail": "❌", "error": "⚠️", "warn": "🟡", "skip": "⏭️", "note": "·"}
_TITLES = {
    "pass": "✅ graphgate: pass",
    "fail": "❌ graphgate: fail",
    "error": "⚠️ graphgate: error, so no verdict",
    "untested": "⚪ graphgate: not all of the change was tested",
}
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")  # not an underscore within a word
_LINK_START = re.compile(r"[@#]|:(?=//|\w+:)|(?<=www)\.")  # or that of a mention or an emoji
_BREAK = "\u200b"  # invisible, and enough to stop any of those
_NEXT = "Next: "
_TO_REPEAT = "To repeat it on your machine:"


def text(value: str) -> str:
    """Return one line that Markdown shows as it is, and that notifies nobody."""
    value = " ".join(wording.visible(value).split())
    value = _MARKUP.sub(r"\\\g<0>", value)
    value = _LINK_START.sub(rf"\g<0>{_BREAK}", value)
    return html.escape(value, quote=False)


def code(command: str) -> str:
    """Return an indented block, which no run of backticks can end."""
    return "    " + wording.visible(command).replace("\n", "\\n")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Return the lines of a table, or none if it has no rows."""
    body = []
    for row in rows:
        body.append("| " + " | ".join(map(text, row)) + " |")
    if not body:
        return []
    return ["| " + " | ".join(header) + " |", "|" + " --- |" * len(header), *body, ""]


def folded(label: str, lines: list[str]) -> list[str]:
    """Hide these lines behind a label that opens them."""
    return [f"<details><summary>{text(label)}</summary>", "", *lines, "", "</details>", ""]


def title(standing: Standing) -> str:
    return f"## {_TITLES[standing]}"


def marked(verdict: str) -> str:
    return f"{MARKS[verdict]} {verdict}"


def summary(result: Result) -> str:
    """Render the verdict, a row for each variant, and one command. All else is folded away."""
    first, *rest = sentences.headline(result, sentences.culprit(result))
    heading = title(result.standing)
    if result.twin_of:
        heading += ", on the twin"
    lines = [heading, "", f"**{text(first)}**", ""]
    next_command = None
    for line in rest:
        if line.startswith(f"{_NEXT}graphgate "):  # it gets a block, from which it can be copied
            next_command = line.removeprefix(_NEXT)
        else:
            lines.append(f"{text(line)}\n")

    rows = []
    for name, variant in result.variants.items():
        rows.append([name, marked(variant.verdict), _worst_result(variant)])
    lines += table(["server set-up", "verdict", "worst result"], rows)

    repeat = []
    if result.repeat_command:
        repeat = [_TO_REPEAT, "", code(result.repeat_command), ""]
    if next_command:
        label = "Next, to test the rest:" if result.untested else "Next, to find the cause:"
        lines += [label, "", code(next_command), ""]
    else:
        lines += repeat
        repeat = []

    if result.variants:
        details = [*_about_the_run(result), *_tables(result), *repeat, *_remarks(result)]
        lines += folded("All scores and findings", details)
    else:  # no server was launched, so there are no scores
        lines += _remarks(result)
    return "\n".join(lines).rstrip() + "\n"


def _worst_result(variant: VariantResult) -> str:
    """Give the eval that lost most, unless that passed and another check failed."""
    failed = []
    for section, name, check in variant.parts():
        if check.verdict == "fail":
            failed.append(f"{section} {name}")
    changes = {}
    for name, scored in variant.evals.items():
        if scored.comparison and not scored.comparison.partial:
            changes[name] = scored.comparison.difference
    if changes:
        worst = min(changes, key=lambda name: changes[name])
        if not failed or variant.evals[worst].verdict == "fail":
            return f"{worst} {100 * changes[worst]:+z.1f} points"
    if failed:
        return failed[0]
    return "-"


def _about_the_run(result: Result) -> list[str]:
    """Name the suite, the model and the builds."""
    about = [result.title, result.model, f"SGLang {result.versions.get('sglang') or 'unknown'}"]
    if result.commit:
        about.append(f"commit {result.commit[:12]}")
    lines = ["Run of " + text(" · ".join(about)), ""]
    for line in wording.sides(result):
        lines.append(f"{text(line)}\n")
    return lines


def _tables(result: Result) -> list[str]:
    """Give a table of the scores, and one of each variant's other checks."""
    scores = []
    checks = []
    for name, variant in result.variants.items():
        for eval_name, scored in variant.evals.items():
            figures = wording.eval_row(name, eval_name, scored)
            scores.append([*figures, wording.differences(scored), marked(scored.verdict)])
        probes = wording.tally(variant.probes.values())
        features = wording.tally(variant.features.values())
        checks.append([name, probes, features, marked(variant.verdict)])
    lines = table([*wording.EVAL_COLUMNS, "points against", "verdict"], scores)
    return lines + table(["variant", "probes", "proof of features", "verdict"], checks)


def _remarks(result: Result) -> list[str]:
    """List each variant's findings, and then the run's notes."""
    lines = []
    for name, variant in result.variants.items():
        for verdict, sentence in remarks.of(variant):
            lines.append(f"- {MARKS[verdict]} {text(f'{name}: {sentence}')}")
    for note in wording.notes(result):
        lines.append(f"- {MARKS['note']} {text(note)}")
    return lines
