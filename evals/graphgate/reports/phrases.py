"""Turns one finding into words.

The files in findings/ have an entry for each kind, with Jinja templates over its facts:

    what     what is wrong; it follows the variant's name. A plain pass has none
    detail   the evidence, and how sure we are
    next     what to do. `isolate` offers that command, where the variant differs from the baseline
    reach    how much of the change was tested, for the line of a pass
"""

import functools
from pathlib import Path
from typing import Literal

import jinja2
import yaml

from graphgate.store.result import Finding

Phrase = Literal["what", "detail", "next", "reach"]

_TITLES = {"gsm8k": "GSM8K", "mmmu_pro": "MMMU-Pro", "ocrbench": "OCRBench"}
_MOST_ITEMS = 12  # result.json has them all
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # the compiled one is much quicker


def title(eval_name: str) -> str:
    """Return an eval's name as people write it."""
    return _TITLES.get(eval_name, eval_name)


def nats(value: float) -> str:
    """Format a drift with two decimals, or with more where those would show 0.001 as nothing."""
    if 0.00005 <= value < 0.0005:
        return f"{value:.5f}".rstrip("0")
    if 0.0005 <= value < 0.0095:
        return f"{value:.4f}".rstrip("0")
    return f"{value:.2f}"


def some(items: list[str], joint: str = ", ", most: int = _MOST_ITEMS) -> str:
    """List the first few items, and count the rest."""
    listed = joint.join(items[:most])
    if len(items) > most:
        return f"{listed}, and {len(items) - most} more"
    return listed


def _lines(by_file: dict[str, list[int]]) -> str:
    """List lines by file, such as `a.py:3-5,9; b.py:1`."""
    places = []
    for name, lines in by_file.items():
        places.append(f"{name}:{some(_spans(lines), ',')}")
    return some(places, "; ")


def _spans(lines: list[int]) -> list[str]:
    """Join the lines that follow one another, so that 3, 4, 5 and 9 give `3-5` and `9`."""
    runs: list[list[int]] = []
    for line in lines:
        if runs and runs[-1][-1] == line - 1:
            runs[-1].append(line)
        else:
            runs.append([line])
    spans = []
    for run in runs:
        if len(run) == 1:
            spans.append(str(run[0]))
        else:
            spans.append(f"{run[0]}-{run[-1]}")
    return spans


TEMPLATES = jinja2.Environment(undefined=jinja2.StrictUndefined)  # plain text; pages escape it
TEMPLATES.filters |= {
    "fixed": "{:.2f}".format,
    "nats": nats,
    "some": some,
    "quoted": repr,
    "lines": _lines,
    "percent": "{:.1%}".format,
    "points": lambda share: f"{100 * share:.1f}",
    "count": "{:,.0f}".format,
}


@functools.cache
def table() -> dict[str, dict[Phrase, str]]:
    """Return the templates of every kind of finding."""
    entries: dict[str, dict[Phrase, str]] = {}
    for file in Path(__file__).with_name("findings").glob("*.yaml"):
        entries |= yaml.load(file.read_bytes(), _LOADER)
    return entries


@functools.cache
def _template(kind: str, phrase: Phrase) -> jinja2.Template:
    return TEMPLATES.from_string(table()[kind].get(phrase, ""))


def part(finding: Finding, phrase: Phrase, **more: object) -> str:
    """Render one phrase of a finding, with more facts if need be. It is empty if there is none."""
    return _template(finding.kind, phrase).render(finding.facts, **more)


def with_stop(text: str) -> str:
    """End the text with a full stop, unless it already ends a sentence."""
    if text.endswith((".", "!", "?")):
        return text
    return f"{text}."


def as_sentences(*texts: str) -> str:
    """Put these texts on one line, each as a sentence. Empty ones are left out."""
    return " ".join(with_stop(text) for text in texts if text)


def in_full(subject: str, finding: Finding) -> str:
    """Say on one line what is wrong with the subject, and what the evidence is."""
    what = part(finding, "what")
    detail = part(finding, "detail")
    if not what:
        return detail
    return as_sentences(f"{subject} {what}".strip(), detail)
