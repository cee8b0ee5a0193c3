"""report.html: one file, which needs no network."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import jinja2

from graphgate.change.lines import FileChange
from graphgate.engine.memory_log import GIB, PARTS
from graphgate.reports import answer_browser, remarks, sentences, wording
from graphgate.steps import all_steps
from graphgate.steps.step import Example
from graphgate.store.folder import RunFolder
from graphgate.store.result import EvalResult, Result, VariantResult
from graphgate.store.variant_folder import VariantFolder


class DiffRow(NamedTuple):
    """One line of a changed file, as the page shows it."""

    sign: str
    line: int
    text: str
    state: str  # "ran" or "did not run". Empty for a line that does not count


def _printable(value: object) -> object:
    """Spell out a plain string's control characters. Markup is a subclass, and stays as it is."""
    if type(value) is str:
        return wording.visible(value)
    return value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("graphgate.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_printable,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    """Render one of the pages in templates/."""
    return _TEMPLATES.get_template(template).render(values)


def page(result: Result, folder: RunFolder) -> str:
    """Render a run's report."""
    evals: dict[str, list[EvalResult]] = defaultdict(list)
    examples = {}
    logs: dict[str, list[str]] = {}
    for name, variant_folder in VariantFolder.all_in(folder).items():
        variant = result.variants[name]
        for eval_name, scored in variant.evals.items():
            evals[eval_name].append(scored)
        examples[name] = _examples(variant, variant_folder)
        logs[name] = []
        if variant_folder.state.error:
            logs[name] = wording.log_tail(variant_folder.failed_log)
    browser = answer_browser.read(result, folder)
    return render(
        "report.html",
        result=result,
        harm=result.reason.partition(". "),
        advice=_advice(result),
        evals=dict(evals),
        data=browser.data,
        lengths=browser.lengths,
        examples=examples,
        change=_diffs(result, folder),
        logs=logs,
        wording=wording,
        remarks=remarks,
        parts=PARTS | {"remainder": "remainder", "free": "free"},
        GIB=GIB,
        log10=math.log10,
    )


def _advice(result: Result) -> list[str]:
    """Return the headline's lines that the reason lacks, but none that points to this page."""
    lines = []
    for line in sentences.headline(result, sentences.culprit(result))[1:]:
        if line not in result.reason and "report.html" not in line:
            lines.append(line)
    return lines


def _examples(variant: VariantResult, folder: VariantFolder) -> list[Example]:
    examples = []
    for step in all_steps():
        examples += step.examples(folder, getattr(variant, step.section))
    return examples


def _diffs(result: Result, folder: RunFolder) -> dict[str, list[DiffRow]]:
    """Return each changed file's diff. The files with lines that did not run come first."""
    if not result.change:
        return {}
    files = folder.change(folder.manifest()).files
    diffs = {}
    for name in sorted(files, key=lambda name: name not in result.lines_not_run):
        states = {}
        if result.change[name].ran is not None:
            states = dict.fromkeys(files[name].lines, "ran")
            states |= dict.fromkeys(result.lines_with_gaps.get(name, ()), "ran, but not tested")
            states |= dict.fromkeys(result.lines_not_run.get(name, ()), "did not run")
        diffs[name] = _diff(files[name], states)
    return diffs


def _diff(file: FileChange, states: dict[int, str]) -> list[DiffRow]:
    """Return one file's diff, with what is known of each line that counts."""
    rows = []
    for sign, line, text in file.diff:
        state = "" if sign == "-" else states.get(line, "")
        rows.append(DiffRow(sign, line, text, state))
    return rows
