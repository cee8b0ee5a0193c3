"""The commands that search for what is to blame: a flag, or a commit."""

from typing import Annotated

import yaml
from typer import Exit, Option

from graphgate.cli.options import AsJson, Out, Overrides, Repo, Resume, SuiteName

Budget = Annotated[int, Option(min=2, help="The launch budget.")]


def isolate(
    suite: SuiteName,
    variant: Annotated[str, Option(help="The variant that fails.")],
    by_eval: Annotated[
        str | None, Option("--eval", help="Judge by this eval, not by the probes.")
    ] = None,
    max_launches: Budget = 16,
    out: Out = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Find the smallest set of a variant's flags and variables that still fails."""
    from graphgate.reports import terminal
    from graphgate.tools import isolate as tool
    from graphgate.tools import running

    folder = out or running.new_folder(suite)
    found = tool.isolate(suite, variant, by_eval, max_launches, folder, overrides or ())
    if as_json:
        print(found.model_dump_json())
    else:
        rows = (
            [
                str(number),
                ", ".join(launch.flags) or "(baseline)",
                launch.verdict,
                launch.reason[:120],
            ]
            for number, launch in enumerate(found.table, 1)
        )
        terminal.table(["launch", "differences applied", "verdict", "reason"], rows)
        terminal.line(f"{', '.join(found.flags) or 'nothing to blame'}: {found.reason}")
        if found.variant:
            terminal.line(
                "\n" + yaml.safe_dump({"variants": {"isolated": found.variant}}, sort_keys=False)
            )
    raise Exit(0 if found.conclusive else 3)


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
    from graphgate.tools import running

    folder = out or running.folder_for(suite, resume, "bisect.json")
    found = tool.bisect(
        suite, good, bad, repo, variant, max_launches, folder, resume, overrides or ()
    )
    if as_json:
        print(found.model_dump_json())
        raise Exit(0 if found.conclusive else 3)
    rows = [[t.commit[:12], t.variant, t.check, t.verdict, t.reason[:100]] for t in found.table]
    terminal.table(["commit", "variant", "check", "verdict", "reason"], rows)
    if found.conclusive:
        terminal.line(f"The first commit to fail is {found.commit}\n  {found.subject}\n", "fail")
        terminal.line(f"{found.reason}\nLaunches: {found.launches}. To repeat it: {found.repeat}")
    else:
        terminal.line(f"No answer: {found.reason}", "error")
        if found.suspects:
            first, last = found.suspects[0], found.suspects[-1]
            terminal.line(f"It is one of {len(found.suspects)} commits, from {first} to {last}.")
    raise Exit(0 if found.conclusive else 3)
