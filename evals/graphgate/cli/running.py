"""The commands that take a suite."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from graphgate.cli import options
from graphgate.common.heartbeat import HEARTBEAT
from graphgate.errors import GraphgateError, InputError, Problem

if TYPE_CHECKING:
    from graphgate.tools.calibrate import Reading


def run(
    context: Context,
    suite: Annotated[
        str | None,
        Argument(help="A YAML file, or a suite's name. Optional with --against or --base-url."),
    ] = None,
    against: options.Against = None,
    base_url: options.BaseUrl = None,
    twin: options.Twin = False,
    variants: options.Variants = None,
    out: options.Out = None,
    evals: options.Evals = None,
    deadline: Annotated[str | None, Option(help="For the whole run, such as 55m.")] = None,
    resume: options.Resume = False,
    fast: Annotated[bool, Option("--fast", help="Stop as soon as the verdict is settled.")] = False,
    reference: options.Reference = None,
    reference_model: Annotated[str | None, Option(help="Accept a reference of this model.")] = None,
    engine: options.Engine = None,
    repo: options.Repo = None,
    examples: Annotated[int | None, Option(min=1, help="Ask this many of each eval.")] = None,
    model: Annotated[str | None, Option(help="Serve this model, not the suite's.")] = None,
    probes: Annotated[list[str] | None, Option(help="Such as text,image; or all, or none.")] = None,
    overrides: options.Overrides = None,
    as_json: Annotated[bool, Option("--json", help="Print result.json, not the tables.")] = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only the verdict.")] = False,
) -> None:
    """Launch each variant, ask it the probes and evals, and give a verdict.

    Before a push, in your SGLang checkout and with no GPU: graphgate run --against main
    """
    from graphgate.reports import markdown, step_summary, terminal
    from graphgate.suite.overrides import of_options
    from graphgate.tools import running

    HEARTBEAT.is_off = quiet
    overrides = [*of_options(examples, model, probes or ()), *(overrides or ())]
    result = running.execute(replace(options.request_of(context), overrides=overrides))
    step_summary(markdown.summary(result))
    if as_json:
        print(result.model_dump_json())
    else:
        terminal.show(result, brief=quiet)
    raise Exit(result.exit_code)


def check(
    context: Context,
    suite: options.SuiteName,
    twin: options.Twin = False,
    variants: options.Variants = None,
    reference: options.Reference = None,
    engine: options.Engine = None,
    against: options.Against = None,
    repo: options.Repo = None,
    overrides: options.Overrides = None,
) -> None:
    """Find every problem that would waste a launch. Needs no GPU."""
    from graphgate.preflight import preflight
    from graphgate.preflight.timing import ci_limits, limits
    from graphgate.reports import rehearsal, terminal

    checked = preflight(options.request_of(context), to_run=False)
    if checked.rehearsal:
        for text in rehearsal.what_is_left(checked.rehearsal):
            terminal.line(f"note: {text}")
    for note in checked.notes:
        terminal.line(f"note: {note}")
    for what in checked.unchecked:
        terminal.line(f"not checked: {what}", "warn")
    warnings = limits.of_run(checked, with_optional=bool(variants)) + ci_limits.of_files(checked)
    for warning in warnings:
        terminal.line(f"warning: {warning}", "warn")
    limit = ", as far as it could be checked (see above)" if checked.unchecked else ""
    terminal.line(f"{suite}: no problems in {', '.join(checked.variants)}{limit}", "pass")


def plan(
    context: Context,
    suite: options.SuiteName,
    twin: options.Twin = False,
    variants: options.Variants = None,
    sglang_version: Annotated[str | None, Option(help="In place of the installed release.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Print what would be launched and asked, and its time. Port 30000 stands for a free one."""
    from graphgate.engine import flags
    from graphgate.preflight import preview
    from graphgate.reports import launches, rehearsal, terminal

    if sglang_version not in (None, *flags.KNOWN_VERSIONS):
        fix = f"use one of: {', '.join(flags.KNOWN_VERSIONS)}"
        raise InputError(Problem(f"there is no table for SGLang {sglang_version}", fix=fix))
    previewed = preview(options.request_of(context), sglang_version)
    outline = previewed.outline
    matrix, text = launches.of(outline, previewed.launched, sglang_version)
    for note in previewed.notes:
        terminal.line(f"note: {note}", stderr=True)
    if outline.rehearsal:
        for difference in rehearsal.differences(outline.rehearsal, previewed.launched):
            terminal.line(f"# {difference}", stderr=as_json)
        terminal.line(stderr=as_json)
    if as_json:
        print(json.dumps(matrix))
        return
    terminal.line(text)


def record(
    context: Context,
    suite: options.SuiteName,
    to: Annotated[Path, Option(help="The reference file to write.")],
    repeats: Annotated[int, Option(min=2, max=100, help="How often to ask each question.")] = 8,
    out: options.Out = None,
    base_url: options.BaseUrl = None,
    resume: options.Resume = False,
) -> None:
    """Run the baseline several times, and write a reference."""
    from graphgate.reports import terminal
    from graphgate.tools import record as tool

    for line in tool.record(options.request_of(context), repeats, to):
        terminal.line(line)
    terminal.line(f"wrote {to}")


def calibrate(
    context: Context,
    suite: options.SuiteName,
    variants: Annotated[str | None, Option("--variant", help="By default, the baseline.")] = None,
    out: options.Out = None,
) -> None:
    """Find the highest memory fraction that survives the largest images, with the margin."""
    from graphgate.engine.settings import MEMORY_FRACTION
    from graphgate.reports import terminal
    from graphgate.tools import calibrate as tool

    name, readings = tool.calibrate(options.request_of(context))
    titles = ["fraction", "KV tokens", "tokens/s", "verdict", "largest images"]
    terminal.table(titles, [_row_of(reading) for reading in readings])
    passed = [reading for reading in readings if reading.passed]
    if not passed:
        raise GraphgateError("no fraction passed; lower the processor's pixel limit, or the margin")
    best = max(passed, key=lambda reading: reading.fraction)
    terminal.line(f"{best.fraction:g} is the highest that passed, in {len(readings)} launches.")
    first = readings[0]
    for what, ours, theirs in (
        ("KV tokens", best.kv_tokens, first.kv_tokens),
        ("Throughput on ordinary requests", best.throughput, first.throughput),
    ):
        if ours and theirs and best is not first:
            change = f"{ours / theirs - 1:+.0%} against {theirs:,.0f} at {first.fraction:g}"
            terminal.line(f"{what}: {ours:,.0f}, {change}")
    terminal.variant_to_paste(name, {"args": {MEMORY_FRACTION: best.fraction}})


def _row_of(reading: "Reading") -> list[str]:
    row = [f"{reading.fraction:g}"]
    for figure in (reading.kv_tokens, reading.throughput):
        row.append(f"{figure:,.0f}" if figure else "-")
    row.append("pass" if reading.passed else "fail")
    row.append(reading.reason[:110])
    return row
