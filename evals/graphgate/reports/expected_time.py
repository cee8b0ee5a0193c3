"""What `graphgate plan` says of each variant's evals, requests and time, and of the whole run."""

import json
import textwrap
from collections.abc import Sequence
from typing import Any

from graphgate.common import secrets
from graphgate.plan.outline import Outline
from graphgate.preflight.timing.estimates import Estimate, Estimates
from graphgate.preflight.timing.limits import in_words

_WIDTH = 100


def of_variant(estimates: Estimates, name: str) -> tuple[dict[str, Any], str]:
    """Describe a variant's work and time, as fields of its JSON and as shell comments."""
    part = estimates.outline.of(name)
    estimate = estimates.of(name)
    evals = {}
    lines = []
    for eval_name, asked in estimate.work.evals.items():
        evals[eval_name] = _eval_as_json(part, eval_name, asked.questions)
        lines.append(f"{eval_name}: {_eval_in_words(evals[eval_name])}")
    for check, load in estimate.work.checks.items():
        lines.append(f"{check}: about {load.requests:,} requests")
    lines.append(_time_in_words(estimate))
    as_json = {
        "evals": evals,
        "requests": estimate.work.requests,
        "uncounted": estimate.work.uncounted,
        "minutes": _as_minutes(estimate.seconds),
        "minutes_at_the_caps": _as_minutes(estimate.at_the_caps),
        "measured": estimate.is_measured,
        "basis": secrets.hide(estimate.basis),
    }
    return as_json, _as_comments(lines, indent="  ")


def of_run(estimates: Estimates, names: Sequence[str]) -> str:
    """Describe the whole run's requests and time, with the basis, as shell comments."""
    requests = sum(estimates.of(name).work.requests for name in names)
    total = estimates.total(names)
    unknown = [name for name in names if estimates.of(name).seconds is None]
    sentence = f"In all: about {requests:,} requests"
    if len(unknown) < len(names):
        sentence += f" and {in_words(total.seconds)}"
        if len(names) > 1:
            sentence += f", {total.how}"
        if unknown:
            sentence += f", without the time of {', '.join(unknown)}"
        if estimates.outline.suite.spec.fast:
            sentence += ". `fast` may end it sooner"
    uncounted: dict[str, None] = {}
    for name in names:
        uncounted |= dict.fromkeys(estimates.of(name).work.uncounted)
    if uncounted:
        sentence += f". That leaves out {', '.join(uncounted)}"
    return _as_comments([f"{sentence}.", *estimates.bases(names)])


def _eval_as_json(part: Outline, name: str, questions: int | None) -> dict[str, Any]:
    planned = part.evals[name]
    fields = secrets.hide_in(planned.sampling)
    return {
        "questions": questions,
        "scoring": planned.spec.scoring,
        "max_tokens": fields["max_tokens"],
        "preset": planned.preset and secrets.hide(planned.preset),
        "sampling": {key: value for key, value in fields.items() if key != "max_tokens"},
    }


def _eval_in_words(described: dict[str, Any]) -> str:
    questions = "an unknown number of questions"
    if described["questions"] is not None:
        questions = f"{described['questions']:,} questions"
    words = f"{questions}, capped at {described['max_tokens']:,} tokens, "
    if described["scoring"] == "likelihood":
        return words + "no preset; greedy, and scored by likelihood"
    words += f"preset {described['preset']}" if described["preset"] else "no preset"
    fields = []
    for key, value in described["sampling"].items():
        fields.append(f"{key}={json.dumps(value, separators=(',', ':'))}")
    return f"{words}; {' '.join(fields)}"


def _time_in_words(estimate: Estimate) -> str:
    words = f"about {estimate.work.requests:,} requests"
    if estimate.work.uncounted:
        words += f", not counting {', '.join(estimate.work.uncounted)}"
    if estimate.seconds is None:
        return f"{words}; no estimate of the time"
    words += f"; {'measured' if estimate.is_measured else 'estimated'} at "
    words += in_words(estimate.seconds)
    if estimate.at_the_caps and in_words(estimate.at_the_caps) != in_words(estimate.seconds):
        words += f", or {in_words(estimate.at_the_caps)} if every reply runs to its cap"
    return words


def _as_minutes(seconds: float | None) -> float | None:
    if seconds is None:
        return None
    return round(seconds / 60, 1)


def _as_comments(paragraphs: list[str], indent: str = "") -> str:
    """Wrap each paragraph into comments, so that the commands between them can be pasted."""
    text = ""
    for paragraph in paragraphs:
        lines = textwrap.wrap(
            secrets.hide(paragraph),
            _WIDTH,
            initial_indent=f"# {indent}",
            subsequent_indent=f"# {indent}  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        text += "".join(f"{line}\n" for line in lines)
    return text
