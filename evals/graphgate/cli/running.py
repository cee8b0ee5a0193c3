"""The commands that take a suite."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import yaml
from typer import Exit, Option

from graphgate.cli.options import (
    Against,
    AsJson,
    BaseUrl,
    Engine,
    Evals,
    Out,
    Overrides,
    Reference,
    Repo,
    Resume,
    SuiteName,
    Variants,
    request_for,
)
from graphgate.common import secrets
from graphgate.common.heartbeat import HEARTBEAT
from graphgate.errors import GraphgateError, InputError, Problem


def run(
    suite: SuiteName,
    out: Out = None,
    variant: Variants = None,
    evals: Evals = None,
    base_url: BaseUrl = None,
    deadline: Annotated[str | None, Option(help="For the whole run, such as 55m.")] = None,
    resume: Resume = False,
    fast: Annotated[bool, Option("--fast", help="Stop as soon as the verdict is settled.")] = False,
    reference: Reference = None,
    reference_model: Annotated[
        str | None, Option(help="Accept a reference or a run folder of this other model.")
    ] = None,
    engine: Engine = None,
    against: Against = None,
    repo: Repo = None,
    examples: Annotated[int | None, Option(min=1, help="Ask this many of each eval.")] = None,
    model: Annotated[str | None, Option(help="Serve this model, not the suite's.")] = None,
    probes: Annotated[
        list[str] | None, Option(help="Only these, as text,image; or `all`, or `none`.")
    ] = None,
    overrides: Overrides = None,
    as_json: Annotated[bool, Option("--json", help="Print result.json, not the tables.")] = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only the verdict.")] = False,
) -> None:
    """Launch each variant, ask it the probes and evals, and give a verdict."""
    from graphgate.reports import append_step_summary, terminal
    from graphgate.suite.overrides import of_options
    from graphgate.tools import running

    HEARTBEAT.is_off = quiet
    result = running.run(
        suite,
        out=out,
        variants=variant or (),
        evals=evals or (),
        base_url=base_url,
        deadline=deadline,
        resume=resume,
        fast=fast,
        reference=reference,
        reference_model=reference_model,
        engine=engine,
        against=against,
        repo=repo,
        overrides=[*of_options(examples, model, probes or ()), *(overrides or ())],
    )
    append_step_summary(result)
    if as_json:
        print(result.model_dump_json())
    else:
        terminal.show(result, brief=quiet)
    raise Exit(result.exit_code)


def check(
    suite: SuiteName,
    variant: Variants = None,
    reference: Reference = None,
    engine: Engine = None,
    against: Against = None,
    repo: Repo = None,
    overrides: Overrides = None,
) -> None:
    """Find every problem that would waste a launch. Needs no GPU."""
    from graphgate.preflight import preflight
    from graphgate.reports import terminal

    builds = {"engine": engine, "against": against, "repo": repo}
    request = request_for(
        suite, variants=variant, reference=reference, overrides=overrides, **builds
    )
    checked = preflight(request, to_run=False)
    for note in checked.notes:
        terminal.line(f"note: {note}")
    for what in checked.unchecked:
        terminal.line(f"not checked: {what}", "warn")
    limit = ", as far as it could be checked (see above)" if checked.unchecked else ""
    terminal.line(f"{suite}: no problems in {', '.join(checked.variants)}{limit}", "pass")


def plan(
    suite: SuiteName,
    variant: Variants = None,
    sglang_version: Annotated[
        str | None, Option(help="Plan for this release, not the installed one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print what would be launched. Each launch gets a free port in place of 30000."""
    from graphgate.engine import flags
    from graphgate.plan import make_plan
    from graphgate.preflight import server_flags
    from graphgate.reports import terminal
    from graphgate.suite.load import read_suite

    if sglang_version not in (None, *flags.KNOWN_VERSIONS):
        fix = f"use one of: {', '.join(flags.KNOWN_VERSIONS)}"
        raise InputError(Problem(f"there is no table for SGLang {sglang_version}", fix=fix))
    loaded, problems = read_suite(suite)
    planned, notes = make_plan(request_for(suite, variants=variant), loaded, problems), list[str]()
    for part in planned.parts():
        server_flags.check(part, problems, notes, to_run=False, version=sglang_version)
    if problems:
        raise InputError(*problems)
    commands = {
        name: secrets.hide_in(
            flags.on_port(planned.of(name).command(chosen, sglang_version), 30000)
        )
        for name, chosen in planned.variants.items()
        if name not in planned.unsupported
    }
    for note in notes:
        terminal.line(f"note: {note}", stderr=True)
    if as_json:
        print(json.dumps({"include": [{"variant": v, "command": c} for v, c in commands.items()]}))
        return
    for name, command in commands.items():
        env = secrets.hide_in(planned.variants[name].env)
        variables = "".join(f"{key}={shlex.quote(value)} " for key, value in env.items())
        terminal.line(f"# {name}\n{variables}{shlex.join(command)}\n")


def record(
    suite: SuiteName,
    to: Annotated[Path, Option(help="The reference file to write.")],
    repeats: Annotated[int, Option(min=2, max=100, help="How often to ask each question.")] = 8,
    out: Out = None,
    base_url: BaseUrl = None,
    resume: Resume = False,
) -> None:
    """Run the baseline several times, and write a reference."""
    from graphgate.reports import terminal
    from graphgate.tools import record as tool

    request = request_for(suite, out=out, base_url=base_url, resume=resume)
    for line in [*tool.record(request, repeats, to), f"wrote {to}"]:
        terminal.line(line)


def calibrate(
    suite: SuiteName,
    variant: Annotated[str | None, Option(help="By default, the baseline.")] = None,
    out: Out = None,
) -> None:
    """Find the highest memory fraction that survives the largest images, with the margin."""
    from graphgate.engine.settings import MEMORY_FRACTION
    from graphgate.reports import terminal
    from graphgate.tools import calibrate as tool

    name, trials = tool.calibrate(request_for(suite, out=out, variants=variant and [variant]))
    terminal.table(
        ["fraction", "KV tokens", "tokens/s", "verdict", "largest images"],
        (
            [
                f"{t.fraction:g}",
                *(f"{figure:,.0f}" if figure else "-" for figure in (t.kv_tokens, t.throughput)),
                "pass" if t.passed else "fail",
                t.reason[:110],
            ]
            for t in trials
        ),
    )
    if not (best := max((t for t in trials if t.passed), key=lambda t: t.fraction, default=None)):
        raise GraphgateError("no fraction passed; lower the processor's pixel limit, or the margin")
    terminal.line(f"{best.fraction:g} is the highest that passed, in {len(trials)} launches.")
    for what, ours, theirs in (
        ("KV tokens", best.kv_tokens, trials[0].kv_tokens),
        ("Throughput on ordinary requests", best.throughput, trials[0].throughput),
    ):
        if ours and theirs and best is not trials[0]:
            change = f"{ours / theirs - 1:+.0%} against {theirs:,.0f} at {trials[0].fraction:g}"
            terminal.line(f"{what}: {ours:,.0f}, {change}")
    terminal.line(
        "\n" + yaml.safe_dump({"variants": {name: {"args": {MEMORY_FRACTION: best.fraction}}}})
    )
