"""The history as tables in the terminal, and as one page."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from graphgate.reports import html, terminal
from graphgate.tools.history import History, Series, Shift
from graphgate.tools.history.runs import Figure, Kind, Point
from graphgate.tools.history.tonight import Trouble

_LATEST = 10  # runs of each series, in the terminal
_ENOUGH = 12  # runs with a figure, for a step in it to be sure to show
_COMMITS = "https://github.com/sgl-project/sglang/commit/"
_FORMS: dict[Kind, str] = {
    "score": "{:.1f}%",
    "likelihood": "{:+z.1f} points",
    "drift": "{:.2f} nats",
    "memory": "{:.2f} GiB",
    "time": "{:.0f} s",
}


def amount(kind: Kind, value: float) -> str:
    return _FORMS[kind].format(value)


def cell(figure: Figure | None) -> str:
    if not figure:
        return "-"
    interval = " ({:z.1f} to {:z.1f})".format(*figure.interval) if figure.interval else ""
    return amount(figure.kind, figure.value) + interval


def title(series: Series) -> str:
    others = f", with other settings ({', '.join(series.differs_in)})" if series.differs_in else ""
    return _whose(series) + others


def _whose(own: Series | Trouble) -> str:
    return f"{own.variant} of {own.suite}" if own.variant else own.suite


def in_brief(troubles: list[Trouble]) -> str:
    first, more = troubles[0], len(troubles) - 1
    state = "is failing" if first.fails else "has no verdict"
    return f"{_whose(first)} {state}" + (f", and {more} more did not pass" if more else "")


def tonight(found: History) -> str:
    if found.troubles:
        return in_brief(found.troubles)
    latest = max(run.date for series in found.series for run in series.runs)
    if found.left_out:
        return (
            f"{len(found.left_out)} of the runs could not be read. In the rest, nothing is failing"
        )
    return f"Nothing is failing, as of {latest:%Y-%m-%d}"


def mood(found: History) -> str:
    """The verdict whose colour the first line gets."""
    if found.troubles and found.troubles[0].fails:
        return "fail"
    return "error" if found.troubles or found.left_out else "pass"


def about(trouble: Trouble) -> list[str]:
    """Since when, why, and the last good commit."""
    runs, good = trouble.fails or trouble.runs, trouble.last_good
    state = "has been failing" if trouble.fails else "has had no verdict"
    lines = [f"{_whose(trouble)} {state} since {runs[0].date:%Y-%m-%d} ({_count(runs)})."]
    lines += [trouble.fails[-1].reason] if trouble.fails else []
    for cause, crashed in trouble.crashes.items():
        lines.append(
            f"No verdict in {_count(crashed)}, last on {crashed[-1].date:%Y-%m-%d}: {cause}"
        )
    if good:
        where = f", on commit {good.commit[:12]}" if good.commit else ""
        lines.append(f"It last passed on {good.date:%Y-%m-%d}{where}.")
        if trouble.fails and good.commit and good.commit == trouble.fails[0].commit:
            lines.append("It first failed on that same commit, so look at what else changed.")
    elif trouble.variant:
        lines.append("No stored run of it has passed.")
    return list(filter(None, lines))


def _count(runs: list[Point]) -> str:
    return f"{len(runs)} run{'s' * (len(runs) > 1)}"


def sentence(series: Series, step: Shift) -> str:
    way = "fell" if step.after < step.before else "rose"
    levels = f"from {amount(step.kind, step.before)} to {amount(step.kind, step.after)}"
    is_known = step.good and step.bad and step.good != step.bad
    where = f", between commits {step.good} and {step.bad}" if is_known else ""
    return f"{series.variant}: {step.figure} {way} {levels} on {step.date}{where}."


def alarms(series: Series) -> list[list[str]]:
    """Each gate's false alarms on unchanged code."""
    rows = []
    for gate, seen in series.false_alarms.items():
        rows.append([gate, f"{seen.fails} of {seen.runs}", f"{seen.fails / seen.runs:.1%}"])
    return rows


def headline(found: History) -> str:
    count = sum(len(series.steps) for series in found.series)
    longest = 0
    for series in found.series:
        for name in series.figures():
            longest = max(longest, sum(name in run.figures for run in series.runs))
    if count:
        return f"{count} step change{'s' * (count > 1)}"
    if found.troubles:  # a fall of one night is no step yet
        return ""
    if longest < _ENOUGH:
        return "Too few runs to be sure of seeing a step change"
    return f"No step change in {longest} runs"


def show(found: History) -> None:
    terminal.line(f"{tonight(found)}.", mood(found))
    for trouble in found.troubles:
        terminal.line("\n" + "\n  ".join(about(trouble)))
        if trouble.bisect:
            terminal.line(f"  Next: {trouble.bisect}")
    if summary := headline(found):
        terminal.line(f"\n{summary}.")
    for series in found.series:
        for step in series.steps:
            terminal.line(sentence(series, step), "warn")
            if step.bisect:
                terminal.line(f"  Next: {step.bisect}")
    for cause in found.left_out:
        terminal.line(f"left out: {cause}", "warn")
    terminal.line()
    for series in found.series:
        names, latest = list(series.figures()), series.runs[-_LATEST:]
        terminal.line(f"{title(series)}: the last {len(latest)} of {len(series.runs)} runs")
        rows = []
        for run in latest:
            night = [f"{run.date:%Y-%m-%d %H:%M}", (run.commit or "-")[:12], run.verdict]
            rows.append(night + [cell(run.figures.get(name)) for name in names])
        terminal.table(["date", "commit", "verdict", *names], rows)
        terminal.table(["gate", "false alarms on unchanged code", "rate"], alarms(series))


def page(found: History, folder: Path) -> str:
    """Its links to reports work from this folder."""

    def report_link(run: Point) -> str | None:
        return "./" + quote(os.path.relpath(run.report, folder)) if run.report else run.url

    def commit_link(run: Point) -> str | None:
        return f"{_COMMITS}{run.commit}" if re.fullmatch(r"[\w.]+", run.commit or "") else None

    words = (amount, cell, title, sentence, alarms, headline, tonight, about, mood)
    helpers = {own.__name__: own for own in (*words, report_link, commit_link)}
    return html.render("history.html", history=found, **helpers)
