"""Judges all of a build's parsers: by themselves, and beside those of the other build."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict

from graphgate.steps.parsers import rules
from graphgate.steps.parsers.records import Parser
from graphgate.steps.parsers.rules import WHOLE, Change, Sighting
from graphgate.steps.parsers.splits import BY_TOKEN
from graphgate.steps.step import Judgement
from graphgate.store.result import Finding, Verdict, finding

Sightings = dict[str, list[Sighting]]  # by the parser's label


def alone(parsers: dict[str, Parser]) -> Judgement:
    """Say what was tested. Faults only warn, as released parsers have many."""
    untested = [label for label, parser in parsers.items() if not parser.trials]
    if 2 * len(untested) >= len(parsers):
        return Judgement([finding("error", "few_parsers_tested", parsers=untested)])
    replies = 0
    for parser in parsers.values():
        for trial in parser.trials.values():
            replies += 1 + len(trial.by_split())
    tested = len(parsers) - len(untested)
    judgement = Judgement([finding("pass", "parsers_asked", tested=tested, replies=replies)])
    if untested:
        judgement.findings.append(finding("warn", "parsers_not_tested", parsers=untested))
    faults = {label: list(rules.faults(parser)) for label, parser in parsers.items()}
    judgement.if_uncompared += _about(faults, "warn", "parser_faults")
    return judgement


def beside(ours: dict[str, Parser], theirs: dict[str, Parser], against: str) -> Judgement:
    """Fail each parser that reads a text worse than on the other build, or just otherwise."""
    sightings: dict[tuple[Verdict, str], Sightings] = defaultdict(dict)
    named: dict[tuple[Verdict, str], list[str]] = defaultdict(list)
    for label, parser in ours.items():
        before = theirs.get(label)
        if not parser.trials:
            if not before or before.trials or before.source != parser.source:
                named["error", "changed_parser_not_tested"].append(label)
        elif not (before and before.trials):
            for outcome, faults in _of_a_new_parser(parser):
                sightings[outcome][label] = faults
        elif _texts(parser) != _texts(before):
            named["error", "parser_not_compared"].append(label)
        else:
            for outcome, differences in _of_a_parser_in_both(parser, before):
                sightings[outcome][label] = differences
            if _grammars(parser) != _grammars(before):
                named["warn", "grammar_changed"].append(label)
    for label in theirs:
        if label not in ours:
            named["warn", "parser_gone"].append(label)

    findings = []
    for (verdict, kind), of_kind in sorted(sightings.items()):
        findings += _about(of_kind, verdict, kind)
    for (verdict, kind), labels in named.items():
        findings.append(finding(verdict, kind, parsers=labels))
    for each in findings:
        each.side = "build"
        each.facts["against"] = against
    return Judgement(findings)


def _texts(parser: Parser) -> dict[str, tuple[str, set[str]]]:
    return {case: (trial.text, set(trial.by_split())) for case, trial in parser.trials.items()}


def _grammars(parser: Parser) -> list[str]:
    return [trial.generation.grammar for trial in parser.trials.values()]


def _of_a_new_parser(parser: Parser) -> Iterator[tuple[tuple[Verdict, str], list[Sighting]]]:
    """Fail it on the plainest texts, with no marker split. Released parsers fail on the others."""
    faults = list(rules.faults(parser))
    plain = []
    for fault in faults:
        if parser.trials[fault.case].is_plain and fault.split in (WHOLE, BY_TOKEN):
            plain.append(fault)
    if plain and not parser.is_alias:
        yield ("fail", "new_parser_faults"), plain
    else:
        yield ("warn", "new_parser_faults"), faults


def _of_a_parser_in_both(
    ours: Parser, theirs: Parser
) -> Iterator[tuple[tuple[Verdict, str], list[Sighting]]]:
    """Tell the gravest kind of difference. A fix may also change what has no known right answer."""
    changes = defaultdict(list)
    for change, sighting in rules.differences(ours, theirs):
        changes[change].append(sighting)
    if changes[Change.BROKEN]:
        yield ("fail", "parser_broken"), changes[Change.BROKEN]
    elif changes[Change.MENDED]:
        yield ("pass", "parser_mended"), changes[Change.MENDED]
        yield ("warn", "parser_differs"), changes[Change.UNCLEAR]
    else:
        yield ("fail", "parser_differs"), changes[Change.UNCLEAR]


def _about(sightings: Sightings, verdict: Verdict, kind: str) -> list[Finding]:
    """Return one finding that names these parsers and shows the first sighting, if there is any."""
    labels = [label for label, of_parser in sightings.items() if of_parser]
    if not labels:
        return []
    count = sum(len(of_parser) for of_parser in sightings.values())
    first = asdict(sightings[labels[0]][0])
    return [finding(verdict, kind, parsers=labels, count=count, **first)]
