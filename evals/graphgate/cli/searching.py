"""The commands that search for what is to blame: a flag, or a commit and its hunk."""

from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option

from graphgate.cli import options

if TYPE_CHECKING:
    from graphgate.tools.bisect.records import Bisection
    from graphgate.tools.isolate import Isolation

_MOST_ROWS = 20  # of a hunk
MaxLaunches = Annotated[int, Option(min=2, help="The launch budget.")]


def isolate(
    context: Context,
    suite: options.SuiteName,
    variants: Annotated[str, Option("--variant", help="The variant that fails.")],
    evals: Annotated[str | None, Option("--eval", help="Judge by this, not by the probes.")] = None,
    twin: options.Twin = False,
    max_launches: MaxLaunches = 16,
    out: options.Out = None,
    engine: options.Engine = None,
    repo: options.Repo = None,
    reference: options.Reference = None,
    overrides: options.Overrides = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the smallest set of a variant's flags and variables that still fails."""
    from graphgate.tools import isolate as tool

    outcome = tool.isolate(options.request_of(context), max_launches)
    if as_json:
        print(outcome.model_dump_json())
    else:
        _show_isolation(outcome)
    raise Exit(0 if outcome.conclusive else options.NO_VERDICT)


def _show_isolation(outcome: "Isolation") -> None:
    from graphgate.reports import sentences, terminal

    rows = []
    for number, trial in enumerate(outcome.table, 1):
        flags = ", ".join(trial.flags) or "(baseline)"
        rows.append([str(number), flags, trial.verdict, trial.reason[:120]])
    terminal.table(["launch", "differences applied", "verdict", "reason"], rows)
    terminal.line(f"{', '.join(outcome.flags) or 'nothing to blame'}: {outcome.reason}")
    if outcome.resolved:
        terminal.line(sentences.resolved_too(outcome.resolved))
    if outcome.variant:
        terminal.variant_to_paste("isolated", outcome.variant)


def bisect(
    context: Context,
    suite: options.SuiteName,
    good: Annotated[str, Option(metavar="REF", help="A git ref at which SGLang was healthy.")],
    bad: Annotated[str, Option(metavar="REF", help="A later one that fails, or . for your edits.")],
    repo: options.Repo = None,
    variants: Annotated[str | None, Option("--variant", help="By default, any that fails.")] = None,
    twin: options.Twin = False,
    max_launches: MaxLaunches = 16,
    out: options.Out = None,
    resume: options.Resume = False,
    overrides: options.Overrides = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the first commit of SGLang that fails against the good end, and the hunk in it."""
    from graphgate.tools import bisect as tool

    outcome = tool.bisect(options.request_of(context, "bisect.json"), good, bad, max_launches)
    if as_json:
        print(outcome.model_dump_json())
    else:
        _show_bisection(outcome)
    raise Exit(0 if outcome.conclusive else options.NO_VERDICT)


def _show_bisection(outcome: "Bisection") -> None:
    from graphgate.reports import terminal
    from graphgate.tools.bisect.commits import short

    rows = []
    for trial in outcome.table:
        commit = short(trial.commit)
        hunks = "all" if trial.hunks is None else len(trial.hunks)
        rows.append([commit, hunks, trial.variant, trial.check, trial.verdict, trial.reason[:100]])
    terminal.table(["commit", "hunks", "variant", "check", "verdict", "reason"], rows)
    if not outcome.conclusive:
        terminal.line(f"No answer: {outcome.reason}", "error")
        if outcome.suspects:
            span = f"from {outcome.suspects[0]} to {outcome.suspects[-1]}"
            terminal.line(f"It is one of {len(outcome.suspects)} commits, {span}.")
        return
    if outcome.commit:
        terminal.line(f"The first commit to fail is {outcome.commit}", "fail")
        terminal.line(f"  {outcome.subject}")
    else:
        terminal.line("The uncommitted change is the first to fail.", "fail")
    terminal.line(f"\n{outcome.reason}\n\n{outcome.about_hunks}")
    for hunk in outcome.hunks:
        terminal.line(f"\n{hunk.file}:{hunk.line}", "fail")
        terminal.line("\n".join(f"  {row}" for row in hunk.text[:_MOST_ROWS]))
    terminal.line(f"\nLaunches: {outcome.launches}. To repeat it: {outcome.repeat}")
