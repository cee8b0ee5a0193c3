"""Turns one finding into words.

The files in findings/ have an entry for each kind, of up to three Jinja templates over its facts:

    what     what is wrong; it follows the variant's name. A plain pass has none
    detail   the evidence, and how sure we are
    next     what to do. `isolate` offers that command, where the variant differs from the baseline
"""

import functools
from pathlib import Path

import jinja2
import yaml

from graphgate.store.result import Finding

_TITLES = {"gsm8k": "GSM8K", "mmmu_pro": "MMMU-Pro", "ocrbench": "OCRBench"}
_MOST_ITEMS = 12  # result.json has them all


def title(eval_name: str) -> str:
    return _TITLES.get(eval_name, eval_name)


def nats(value: float) -> str:
    """A twin's limit is 0.001, which two decimals would show as 0."""
    return f"{value:.4f}".rstrip("0") if 0.0005 <= value < 0.0095 else f"{value:.2f}"


def some(items: list[str], joint: str = ", ", most: int = _MOST_ITEMS) -> str:
    more = f", and {len(items) - most} more" if items[most:] else ""
    return joint.join(items[:most]) + more


def _lines(by_file: dict[str, list[int]]) -> str:
    """Such as `a.py:3-5,9; b.py:1`."""
    places = []
    for name, lines in by_file.items():
        spans: list[list[int]] = []
        for line in lines:
            if spans and spans[-1][-1] == line - 1:
                spans[-1][1:] = [line]
            else:
                spans.append([line])
        places.append(f"{name}:{some(['-'.join(map(str, span)) for span in spans], ',')}")
    return some(places, "; ")


_TEMPLATES = jinja2.Environment(undefined=jinja2.StrictUndefined)  # plain text; pages escape it
_TEMPLATES.filters |= {
    "fixed": "{:.2f}".format,
    "nats": nats,
    "some": some,
    "lines": _lines,
    "percent": "{:.1%}".format,
    "points": lambda share: f"{100 * share:.1f}",
    "count": "{:,.0f}".format,
}


@functools.cache
def table() -> dict[str, dict[str, str]]:
    """Return the templates of every kind of finding."""
    entries: dict[str, dict[str, str]] = {}
    for file in Path(__file__).with_name("findings").glob("*.yaml"):
        entries |= yaml.safe_load(file.read_bytes())
    return entries


@functools.cache
def _template(kind: str, part: str) -> jinja2.Template:
    return _TEMPLATES.from_string(table()[kind].get(part, ""))


def part(found: Finding, name: str, **more: object) -> str:
    return _template(found.kind, name).render(found.facts, **more)


def with_stop(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."


def in_full(subject: str, found: Finding) -> str:
    """On one line: what is wrong with the subject, and the evidence."""
    what, detail = part(found, "what"), part(found, "detail")
    if not what:
        return detail
    return " ".join(with_stop(text) for text in (f"{subject} {what}".strip(), detail) if text)
