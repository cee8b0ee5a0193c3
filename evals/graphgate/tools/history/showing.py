"""The history as tables in the terminal, and as one page."""

from graphgate.reports import html, terminal
from graphgate.tools.history import History, Series, Shift
from graphgate.tools.history.runs import Figure, Kind

_LATEST = 10  # runs of each series, in the terminal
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
    return f"{series.variant} of {series.suite}{others}"


def sentence(series: Series, step: Shift) -> str:
    way = "fell" if step.after < step.before else "rose"
    levels = f"from {amount(step.kind, step.before)} to {amount(step.kind, step.after)}"
    where = f", between commits {step.good} and {step.bad}" if step.bisect else ""
    return f"{series.variant}: {step.figure} {way} {levels} on {step.date}{where}."


def alarms(series: Series) -> list[list[str]]:
    """Each gate's false alarms on unchanged code."""
    rows = []
    for gate, seen in series.false_alarms.items():
        rows.append([gate, f"{seen.fails} of {seen.runs}", f"{seen.fails / seen.runs:.1%}"])
    return rows


def headline(found: History) -> str:
    count = sum(len(series.steps) for series in found.series)
    longest = max(len(series.runs) for series in found.series)
    if count:
        return f"{count} step change{'s' * (count > 1)}"
    if longest < 12:
        return "Too few runs to be sure of seeing a step change"
    return f"No step change in {longest} runs"


def show(found: History) -> None:
    for series in found.series:
        names, latest = list(series.figures()), series.runs[-_LATEST:]
        terminal.line(f"{title(series)}: the last {len(latest)} of {len(series.runs)} runs")
        rows = []
        for run in latest:
            about = [f"{run.date:%Y-%m-%d %H:%M}", (run.commit or "-")[:12], run.verdict]
            rows.append(about + [cell(run.figures.get(name)) for name in names])
        terminal.table(["date", "commit", "verdict", *names], rows)
        terminal.table(["gate", "false alarms on unchanged code", "rate"], alarms(series))
    for cause in found.left_out:
        terminal.line(f"left out: {cause}", "warn")
    terminal.line(f"{headline(found)}.")
    for series in found.series:
        for step in series.steps:
            terminal.line(sentence(series, step), "warn")
            if step.bisect:
                terminal.line(f"  Next: {step.bisect}")


def page(found: History) -> str:
    helpers = {own.__name__: own for own in (amount, cell, title, sentence, alarms, headline)}
    return html.render("history.html", history=found, **helpers)
