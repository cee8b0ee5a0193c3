"""The commands that search for what is to blame: a flag, or a commit."""

from typing import Annotated

import yaml
from typer import Exit, Option

from graphgate.cli.options import (
    AsJson,
    Engine,
    Out,
    Overrides,
    Reference,
    Repo,
    Resume,
    SuiteName,
    request_for,
)

Budget = Annotated[int, Option(min=2, help="The launch budget.")]


def isolate(
    suite: SuiteName,
    variant: Annotated[str, Option(help="The variant that fails.")],
    by_eval: Annotated[
        str | None, Option("--eval", help="Judge by this eval, not by the probes.")
    ] = None,
    max_launches: Budget = 16,
    out: Out = None,
    engine: Engine = None,
    repo: Repo = None,
    reference: Reference = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Find the smallest set of a variant's flags and variables that still fails."""
    from graphgate.reports import sentences, terminal
    from graphgate.tools import isolate as tool

    builds = {"engine": engine, "repo": repo, "reference": reference, "overrides": overrides}
    request = request_for(suite, out=out, variants=[variant], evals=by_eval and [by_eval], **builds)
    outcome = tool.isolate(request, max_launches)
    if as_json:
        print(outcome.model_dump_json())
    else:
        rows = []
        for number, trial in enumerate(outcome.table, 1):
            flags = ", ".join(trial.flags) or "(baseline)"
            rows.append([str(number), flags, trial.verdict, trial.reason[:120]])
        terminal.table(["launch", "differences applied", "verdict", "reason"], rows)
        terminal.line(f"{', '.join(outcome.flags) or 'nothing to blame'}: {outcome.reason}")
        if outcome.resolved:
            terminal.line(sentences.resolved_too(outcome.resolved))
        if outcome.variant:
            terminal.line(
                "\n" + yaml.safe_dump({"variants": {"isolated": outcome.variant}}, sort_keys=False)
            )
    raise Exit(0 if outcome.conclusive else 3)


def bisect(
    suite: SuiteName,
    good: Annotated[str, Option(metavar="REF", help="A git ref at which SGLang was healthy.")],
    bad: Annotated[str, Option(metavar="REF", help="A later one at which it is not.")],
    repo: Repo = None,
    variant: Annotated[str | None, Option(help="By default, the first found to fail.")] = None,
    max_launches: Budget = 16,
    out: Out = None,
    resume: Resume = False,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Find the first commit of SGLang at which a variant fails against the good end."""
    from graphgate.reports import terminal
    from graphgate.tools import bisect as tool

    options = {"out": out, "resume": resume, "repo": repo, "overrides": overrides}
    request = request_for(suite, "bisect.json", variants=variant and [variant], **options)
    outcome = tool.bisect(request, good, bad, max_launches)
    if as_json:
        print(outcome.model_dump_json())
        raise Exit(0 if outcome.conclusive else 3)
    rows = [[t.commit[:12], t.variant, t.check, t.verdict, t.reason[:100]] for t in outcome.table]
    terminal.table(["commit", "variant", "check", "verdict", "reason"], rows)
    if outcome.conclusive:
        terminal.line(
            f"The first commit to fail is {outcome.commit}\n  {outcome.subject}\n", "fail"
        )
        terminal.line(
            f"{outcome.reason}\nLaunches: {outcome.launches}. To repeat it: {outcome.repeat}"
        )
    else:
        terminal.line(f"No answer: {outcome.reason}", "error")
        if outcome.suspects:
            first, last = outcome.suspects[0], outcome.suspects[-1]
            terminal.line(f"It is one of {len(outcome.suspects)} commits, from {first} to {last}.")
    raise Exit(0 if outcome.conclusive else 3)
