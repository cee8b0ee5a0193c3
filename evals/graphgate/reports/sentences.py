"""Turns findings into words. sentences.yaml has those of each kind."""

import functools
from collections.abc import Iterable
from pathlib import Path

import jinja2
import yaml

from graphgate.store.result import Check, Comparison, EvalResult, Finding, Result, VariantResult


def nats(value: float) -> str:
    """A twin's limit is 0.001, which two decimals would show as 0."""
    return f"{value:.4f}".rstrip("0") if 0.0005 <= value < 0.0095 else f"{value:.2f}"


def _some(items: list[str], joint: str = ", ") -> str:
    more = f", and {len(items) - _MOST_ITEMS} more" if items[_MOST_ITEMS:] else ""
    return joint.join(items[:_MOST_ITEMS]) + more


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
        places.append(f"{name}:{_some(['-'.join(map(str, span)) for span in spans], ',')}")
    return _some(places, "; ")


_TEMPLATES = jinja2.Environment(undefined=jinja2.StrictUndefined)  # plain text; pages escape it
_TEMPLATES.filters |= {
    "fixed": "{:.2f}".format,
    "nats": nats,
    "some": _some,
    "lines": _lines,
    "percent": "{:.1%}".format,
    "points": lambda share: f"{100 * share:.1f}",
    "count": "{:,.0f}".format,
}
_TITLES = {"gsm8k": "GSM8K", "mmmu_pro": "MMMU-Pro", "ocrbench": "OCRBench"}
_SAID_BY_A_PASS = ("change_ran",)
_ISOLATE = "isolate"
_MOST_ITEMS = 12  # result.json has them all
_LOOK = Finding(verdict="note", kind="look_at_the_report")
_ORIGINS = {
    "brought": "The change brought this: {} does not have it",
    "inherited": "The change did not bring this: {} already has it",
}


@functools.cache
def table() -> dict[str, dict[str, str]]:
    return dict(yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes()))


@functools.cache
def _template(kind: str, part: str) -> jinja2.Template:
    return _TEMPLATES.from_string(table()[kind].get(part, ""))


def _part(found: Finding, part: str) -> str:
    return _template(found.kind, part).render(found.facts)


def _stop(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."


def in_full(subject: str, found: Finding) -> str:
    """On one line: what is wrong with the subject, and the evidence."""
    what, detail = _part(found, "what"), _part(found, "detail")
    if not what:
        return detail
    return " ".join(_stop(text) for text in (f"{subject} {what}".strip(), detail) if text)


def describe(result: Result) -> Result:
    """Fills in every `reason`, and the variants' notes."""
    for name, variant in result.variants.items():
        for _, _, check in variant.parts():
            joint = "; " if check.verdict == "pass" else " "
            check.reason = joint.join(in_full(name, found) for found in _most_telling(check))
        variant.notes += [in_full(name, own) for own in variant.findings if own.verdict == "note"]
        passes = variant.verdict == "pass"
        variant.reason = _held([variant]) if passes else " ".join(_account(result, name))
    if first := culprit(result):
        result.reason = " ".join([result.variants[first].reason, *_the_others(result, first)])
    elif doubt := result.doubt:
        result.reason = in_full("", doubt)
    else:
        result.reason = _held(result.variants.values(), result.findings)
    return result


def _most_telling(check: Check) -> list[Finding]:
    """A few, and one of each kind before a second of any."""
    firsts, repeats = list[Finding](), list[Finding]()
    for found in check.findings:
        if found.verdict == check.verdict:
            is_new = all(found.kind != other.kind for other in firsts)
            (firsts if is_new else repeats).append(found)
    return (firsts + repeats)[:3] + _causes(check)


def culprit(result: Result) -> str | None:
    """The first variant that the verdict is due to, unless the run as a whole is in doubt."""
    if result.verdict == "pass" or (result.verdict == "error" and result.doubt):
        return None
    return next(name for name, own in result.variants.items() if own.verdict == result.verdict)


def headline(result: Result, name: str | None) -> list[str]:
    """The verdict of a variant, or of the whole run: what is wrong, how sure, and what to do."""
    if not name:
        advice = _part(doubt, "next") if (doubt := result.doubt) else ""
        return [result.reason, *about_the_change(result), *([f"Next: {advice}"] if advice else [])]
    variant, lines = result.variants[name], _account(result, name)
    lead = variant.lead(variant.verdict)
    assert lead, "only a pass has nothing to show for it"
    if name == culprit(result):
        lines[0] = " ".join([lines[0], *_the_others(result, name)])
    is_flags_fault = variant.differs and variant.origin != "brought"
    if is_flags_fault and variant.verdict == "fail":
        lines.append(f"It differs from {result.baseline} in: {', '.join(variant.differs)}.")
        lines += [resolved_too(variant.resolved)] if variant.resolved else []
    calibrate = result.command("calibrate", "--variant", name)
    advice = _template(lead.kind, "next").render(lead.facts, calibrate=calibrate)
    if advice == _ISOLATE:
        advice = _finding_the_line(result, name)
        # One flag is named already.
        if (
            is_flags_fault
            and len(variant.differs) > 1
            and {"model", "command"}.isdisjoint(variant.differs)
        ):
            by_eval = ["--eval", lead.facts["name"]] if "name" in lead.facts else []
            advice = result.command(_ISOLATE, "--variant", name, *by_eval)
    lines += about_the_change(result) if name == culprit(result) else []
    return [*lines, f"Next: {advice or _part(_LOOK, 'next')}"]


def _the_others(result: Result, first: str) -> list[str]:
    sentences = []
    for verdict, start in (("fail", "Also failed"), ("error", "No verdict")):
        names = [name for name, own in result.variants.items() if own.verdict == verdict]
        if names := [name for name in names if name != first]:
            sentences.append(f"{start}: {', '.join(names)}.")
    return sentences


def _causes(check: Check | None) -> list[Finding]:
    return [found for found in check.findings if found.verdict == "note"] if check else []


def about_the_change(result: Result) -> list[str]:
    """What it fixed, and what of it was not tested."""
    lines = []
    for found in result.findings:
        is_said = result.verdict == "pass" and found.kind in _SAID_BY_A_PASS
        if found.verdict != "error" and _part(found, "what") and not is_said:
            lines.append(in_full("", found))
    if result.guarded_by:
        lines.append(f"These GPU suites guard what is left: {', '.join(result.guarded_by)}.")
    elif result.guarded_by is not None:
        lines.append("No GPU suite guards what is left.")
    fixed = [name for name, variant in result.variants.items() if variant.origin == "fixed"]
    if fixed and result.against:
        names, ref = ", ".join(fixed), result.against.ref
        lines.insert(0, f"The change fixed {names}, which fails on {ref}.")
    return lines


def _account(result: Result, name: str) -> list[str]:
    variant = result.variants[name]
    lead = variant.lead(variant.verdict)
    assert lead, "only a pass has nothing to show for it"
    what, lines = _part(lead, "what"), [_part(lead, "detail")]
    check = next((check for _, _, check in variant.parts() if lead in check.findings), None)
    if lead.verdict == "fail" and isinstance(check, EvalResult):
        comparison = check.against(lead.facts.get("against"))
        if comparison and (comparison.interval[1] < 0 or lead.kind == "worse"):
            title = _TITLES.get(lead.facts["name"], lead.facts["name"])
            questions = "image questions" if check.on_images else title
            what = f"answers {questions} worse than {comparison.against}"
            lines.insert(0, f"{title}: {_loss(comparison)}")
    lines += [_part(cause, "detail") for cause in _causes(check)]
    first = _stop(f"{name} {what}")
    if lead.verdict == "fail" and check and _spares_text(variant, check):
        first += " Text is not affected."
    if result.against and variant.origin:
        lines.append(_ORIGINS[variant.origin].format(result.against.ref))
    return [first, *(_stop(line) for line in lines if line)]


def _loss(comparison: Comparison) -> str:
    most, least = (-100 * bound for bound in comparison.interval)
    interval = f"95% interval of the loss: {least:.1f} to {most:.1f} points"
    if not comparison.scores:
        points = -100 * comparison.difference
        return f"the right option is {points:.1f} points less likely ({interval})"
    return f"{comparison.scores[1]:.1%} against {comparison.scores[0]:.1%} ({interval})"


def _spares_text(variant: VariantResult, check: Check) -> bool:
    """Only where text was asked too, and all of it came out clean."""
    on_text = [other for _, _, other in variant.parts() if other.on_images is False]
    for other in on_text:
        if other.verdict != "pass" or (isinstance(other, EvalResult) and other.is_worse):
            return False
    findings = [found for _, _, other in variant.parts() for found in other.findings]
    text_drifts = any(found.facts.get("text_drifts") for found in findings)
    return bool(check.on_images and on_text and not text_drifts)


def resolved_too(settings: dict[str, object]) -> str:
    """A flag may change other settings, and one of those may be the cause."""
    shown = [f"{flag} ({str(value)[:40]})" for flag, value in settings.items()]
    return f"SGLang also resolved these differently: {_some(shown)}."


def _finding_the_line(result: Result, name: str) -> str:
    ours, theirs = result.engine, result.against
    if not (ours and theirs):
        return ""
    if result.fork:
        behind = f"{theirs.ref} has commits that this build lacks, and one may have fixed it"
        return f"{behind}. Rebase, or run with --against {result.fork[:12]}"
    if result.variants[name].origin != "brought":
        return ""
    places = result.fact("places") or []
    is_one_step = (result.commits or 0) + bool(ours.changes) <= 1  # or bisect can tell which commit
    if len(places) == 1 and is_one_step and not result.fact("parts"):
        return f"look at {places[0]}, the only changed code that ran"
    # The edits of another folder than the checkout are out of bisect's reach.
    is_in_reach = not ours.changes or "--engine" not in result.invocation.options
    if not (ours.commit and theirs.commit and is_in_reach) or theirs.changes:
        return ""
    ends = ["--good", theirs.commit[:12], "--bad", "." if ours.changes else ours.commit[:12]]
    return result.command("bisect", *ends, "--variant", name)


def _held(variants: Iterable[VariantResult], of_the_run: Iterable[Finding] = ()) -> str:
    """The line of a pass, which says how far it reaches."""
    count, reach, limits = 0, list[str](), list[str]()
    for found in of_the_run:
        if text := _part(found, "reach"):
            (limits if found.verdict == "warn" else reach).append(text)
        else:
            count += found.verdict == "warn"
    for variant in variants:
        count += sum(found.verdict == "warn" for found in variant.findings)
        for _, _, check in variant.parts():  # a known gap counts once, and not for each probe
            count += any(
                one.verdict == "warn" and one.kind != "within_gap" for one in check.findings
            )
    parts = ["every gate held", *(f"and {text}" for text in reach)]
    parts[1:1] = [f"with {count} warning{'s' * (count > 1)}"] if count else []
    parts += [f"but {', and '.join(limits)}"] if limits else []
    return ", ".join(parts)
