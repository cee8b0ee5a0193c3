"""Judges all of a build's parsers: by themselves, and beside those of the other build."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from graphgate.steps.parsers import rules
from graphgate.steps.parsers.records import Parser
from graphgate.steps.parsers.rules import WHOLE, Change, Sighting
from graphgate.steps.parsers.splits import BY_TOKEN
from graphgate.steps.step import Judgement
from graphgate.store.result import Finding, Verdict, finding


def alone(parsers: dict[str, Parser]) -> Judgement:
    """Say what was tested. Faults only warn, as released parsers have many."""
    untested = [label for label, parser in parsers.items() if not parser.trials]
    if 2 * len(untested) >= len(parsers):
        return Judgement([finding("error", "few_parsers_tested", parsers=untested)])
    replies = 0
    faults: list[Sighting] = []
    for parser in parsers.values():
        faults += rules.faults(parser)
        for trial in parser.trials.values():
            replies += 1 + len(trial.by_split())
    tested = len(parsers) - len(untested)
    judgement = Judgement([finding("pass", "parsers_asked", tested=tested, replies=replies)])
    if untested:
        judgement.findings.append(finding("warn", "parsers_not_tested", parsers=untested))
    if faults:
        judgement.if_uncompared.append(finding("warn", "parser_faults", seen=_summary(faults)))
    return judgement


def beside(ours: dict[str, Parser], theirs: dict[str, Parser], against: str) -> Judgement:
    """Fail each parser that reads a text worse than on the other build, or just otherwise."""
    comparable = []
    new = []
    untested = []
    unlike = []
    for label, parser in ours.items():
        before = theirs.get(label)
        if not parser.trials:
            if not before or before.trials or before.source != parser.source:
                untested.append(label)
        elif not (before and before.trials):
            new.append(parser)
        elif _texts(parser).items() <= _texts(before).items():  # fewer, if its partner is gone
            comparable.append((parser, before))
        else:
            unlike.append(label)

    findings = [*_of_parsers_in_both(comparable, against), *_of_new_parsers(new)]
    if untested:
        findings.append(finding("error", "changed_parser_not_tested", parsers=untested))
    if unlike:
        findings.append(finding("error", "parser_not_compared", parsers=unlike, against=against))
    gone = [label for label in theirs if label not in ours]
    if gone:
        findings.append(finding("warn", "parser_gone", parsers=gone))
    return Judgement([each.model_copy(update={"side": "build"}) for each in findings])


def _texts(parser: Parser) -> dict[str, tuple[str, ...]]:
    """Return each case's text, followed by the names of its splits."""
    return {case: (trial.text, *sorted(trial.by_split())) for case, trial in parser.trials.items()}


def _of_parsers_in_both(pairs: list[tuple[Parser, Parser]], against: str) -> Iterator[Finding]:
    """Judge the differences. A parser's fix may also change what has no known right answer."""
    broken = []
    mended = []
    unclear: dict[Verdict, list[Sighting]] = defaultdict(list)
    with_other_grammars = []
    for ours, theirs in pairs:
        changes = defaultdict(list)
        for change, sighting in rules.differences(ours, theirs):
            changes[change].append(sighting)
        if changes[Change.BROKEN]:
            broken += changes[Change.BROKEN]
        elif changes[Change.MENDED]:
            mended += changes[Change.MENDED]
            unclear["warn"] += changes[Change.UNCLEAR]
        else:
            unclear["fail"] += changes[Change.UNCLEAR]
        is_explained = any(seen.part == rules.ALLOWED for seen in changes[Change.MENDED])
        has_the_same_grammars = _grammars(ours).items() <= _grammars(theirs).items()
        if not (changes[Change.BROKEN] or is_explained or has_the_same_grammars):
            with_other_grammars.append(ours.label)
    if broken:
        yield finding("fail", "parser_broken", seen=_summary(broken), against=against)
    for verdict, sightings in unclear.items():
        if sightings:
            yield finding(verdict, "parser_differs", seen=_summary(sightings), against=against)
    if mended:
        yield finding("pass", "parser_mended", seen=_summary(mended), against=against)
    if with_other_grammars:
        yield finding("error", "grammar_changed", parsers=with_other_grammars, against=against)


def _grammars(parser: Parser) -> dict[str, str]:
    return {case: trial.generation.grammar for case, trial in parser.trials.items()}


def _of_new_parsers(parsers: list[Parser]) -> Iterator[Finding]:
    """Fail a new class on the plainest texts, with no marker split. Released ones fail others."""
    faults: dict[Verdict, list[Sighting]] = defaultdict(list)
    for parser in parsers:
        for fault in rules.faults(parser):
            is_plain = parser.trials[fault.case].is_plain and fault.split in (WHOLE, BY_TOKEN)
            faults["fail" if is_plain and not parser.is_alias else "warn"].append(fault)
    for verdict, sightings in faults.items():
        yield finding(verdict, "new_parser_faults", seen=_summary(sightings))


def _summary(sightings: list[Sighting]) -> dict[str, Any]:
    """Name the parsers, count the sightings, and show one. Its parser is named first."""
    example = min(sightings, key=lambda sighting: sighting.split not in (WHOLE, BY_TOKEN))
    labels = list(dict.fromkeys(sighting.parser for sighting in [example, *sightings]))
    return {"parsers": labels, "count": len(sightings), **asdict(example)}
