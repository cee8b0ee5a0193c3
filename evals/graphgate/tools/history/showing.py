"""Puts the history into words: as tables in the terminal, and as one page."""

import functools
import os
import re
from pathlib import Path
from urllib.parse import quote

from graphgate.reports import html, terminal
from graphgate.tools.history import History
from graphgate.tools.history.figures import Figure, FigureKind
from graphgate.tools.history.points import Point
from graphgate.tools.history.series import Series, Shift
from graphgate.tools.history.tonight import Trouble

_LATEST = 10  # runs of each series, in the terminal
_ENOUGH = 12  # runs with a figure, for a step in it to be sure to show
_COMMITS = "https://github.com/sgl-project/sglang/commit/"
_FORMS: dict[FigureKind, str] = {
    "score": "{:.1f}%",
    "likelihood": "{:+z.1f} points",
    "drift": "{:.2f} nats",
    "memory": "{:.2f} GiB",
    "time": "{:.0f} s",
}


def amount(kind: FigureKind, value: float) -> str:
    """Write a value with the unit of its kind."""
    return _FORMS[kind].format(value)


def cell(figure: Figure | None) -> str:
    """Write a figure and its interval for a table."""
    if not figure:
        return "-"
    text = amount(figure.kind, figure.value)
    if figure.interval:
        low, high = figure.interval
        text += f" ({low:z.1f} to {high:z.1f})"
    return text


def title(series: Series) -> str:
    """Name a series, and say how it differs from the variant's first."""
    if series.differs_in:
        return f"{_name(series)}, with other settings ({', '.join(series.differs_in)})"
    return _name(series)


def in_brief(troubles: list[Trouble]) -> str:
    """Name the first trouble, and count the others."""
    first = troubles[0]
    state = "is failing" if first.fails else "has no verdict"
    text = f"{_name(first)} {state}"
    if len(troubles) > 1:
        text += f", and {len(troubles) - 1} more did not pass"
    return text


def tonight(history: History) -> str:
    """Write the first line, which says whether anything is failing."""
    if history.troubles:
        return in_brief(history.troubles)
    if history.left_out:
        unread = len(history.left_out)
        return f"{unread} of the runs could not be read. In the rest, nothing is failing"
    latest = max(series.runs[-1].date for series in history.series)
    return f"Nothing is failing, as of {latest:%Y-%m-%d}"


def mood(history: History) -> str:
    """Return the verdict whose colour the first line gets."""
    if history.troubles and history.troubles[0].fails:
        return "fail"
    if history.troubles or history.left_out:
        return "error"
    return "pass"


def about(trouble: Trouble) -> list[str]:
    """Say in a few lines since when there is trouble, why, and when all was last well."""
    fails = trouble.fails
    runs = fails or trouble.runs
    state = "has been failing" if fails else "has had no verdict"
    lines = [f"{_name(trouble)} {state} since {runs[0].date:%Y-%m-%d} ({_count(runs, 'run')})."]
    if fails and fails[-1].reason:
        lines.append(fails[-1].reason)
    for cause, crashed in trouble.crashes.items():
        last = crashed[-1].date
        lines.append(f"No verdict in {_count(crashed, 'run')}, last on {last:%Y-%m-%d}: {cause}")
    good = trouble.last_good
    if good and good.commit:
        lines.append(f"It last passed on {good.date:%Y-%m-%d}, on commit {good.commit[:12]}.")
        if fails and fails[0].commit == good.commit:
            lines.append("It first failed on that same commit, so look at what else changed.")
    elif good:
        lines.append(f"It last passed on {good.date:%Y-%m-%d}.")
    elif trouble.variant:
        lines.append("No stored run of it has passed.")
    return lines


def sentence(series: Series, step: Shift) -> str:
    """Describe a step change."""
    way = "fell" if step.after < step.before else "rose"
    levels = f"from {amount(step.kind, step.before)} to {amount(step.kind, step.after)}"
    text = f"{series.variant}: {step.figure} {way} {levels} on {step.date}"
    if step.good and step.bad and step.good != step.bad:
        text += f", between commits {step.good} and {step.bad}"
    return f"{text}."


def alarms(series: Series) -> list[list[str]]:
    """Return a table's rows with each gate's false alarms on unchanged code."""
    rows = []
    for gate, seen in series.false_alarms.items():
        rows.append([gate, f"{seen.fails} of {seen.runs}", f"{seen.fails / seen.runs:.1%}"])
    return rows


def headline(history: History) -> str:
    """Say how many step changes there are, or how sure it is that there is none."""
    steps = []
    longest = 0
    for series in history.series:
        steps += series.steps
        for name in series.figures():
            longest = max(longest, sum(name in run.figures for run in series.runs))
    if steps:
        return _count(steps, "step change")
    if history.troubles:  # a fall of one night is no step yet
        return ""
    if longest < _ENOUGH:
        return "Too few runs to be sure of seeing a step change"
    return f"No step change in {longest} runs"


def show(history: History) -> None:
    """Print the troubles, the step changes, and each series' latest runs."""
    terminal.line(f"{tonight(history)}.", mood(history))
    for trouble in history.troubles:
        terminal.line("\n" + "\n  ".join(about(trouble)))
        if trouble.bisect:
            terminal.line(f"  Next: {trouble.bisect}")
    summary = headline(history)
    if summary:
        terminal.line(f"\n{summary}.")
    for series in history.series:
        for step in series.steps:
            terminal.line(sentence(series, step), "warn")
            if step.bisect:
                terminal.line(f"  Next: {step.bisect}")
    for cause in history.left_out:
        terminal.line(f"left out: {cause}", "warn")
    terminal.line()
    for series in history.series:
        _show_tables(series)


def _show_tables(series: Series) -> None:
    names = list(series.figures())
    latest = series.runs[-_LATEST:]
    terminal.line(f"{title(series)}: the last {len(latest)} of {len(series.runs)} runs")
    rows = []
    for run in latest:
        row = [f"{run.date:%Y-%m-%d %H:%M}", (run.commit or "-")[:12], run.verdict]
        for name in names:
            row.append(cell(run.figures.get(name)))
        rows.append(row)
    terminal.table(["date", "commit", "verdict", *names], rows)
    terminal.table(["gate", "false alarms on unchanged code", "rate"], alarms(series))


def page(history: History, folder: Path) -> str:
    """Render the page, with links to reports that work from this folder."""
    words = (amount, cell, title, sentence, alarms, headline, tonight, about, mood)
    return html.render(
        "history.html",
        history=history,
        report_link=functools.partial(_report_link, folder=folder),
        commit_link=_commit_link,
        **{function.__name__: function for function in words},
    )


def _report_link(run: Point, folder: Path) -> str | None:
    if run.report:
        return "./" + quote(os.path.relpath(run.report, folder))
    return run.url


def _commit_link(run: Point) -> str | None:
    if run.commit and re.fullmatch(r"[\w.]+", run.commit):
        return f"{_COMMITS}{run.commit}"
    return None


def _name(subject: Series | Trouble) -> str:
    if subject.variant:
        return f"{subject.variant} of {subject.suite}"
    return subject.suite


def _count(items: list[Point] | list[Shift], noun: str) -> str:
    """Write how many there are, as in "1 run" and "2 runs"."""
    if len(items) == 1:
        return f"1 {noun}"
    return f"{len(items)} {noun}s"
