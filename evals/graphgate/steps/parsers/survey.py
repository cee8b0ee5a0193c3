"""Takes a server through every parser of its build: finds each one's format, and asks its cases."""

import difflib
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from graphgate.engine.client import Client
from graphgate.engine.forcing import Detector, Registries
from graphgate.steps.parsers import guesses, rules, splits
from graphgate.steps.parsers.asking import Asker
from graphgate.steps.parsers.call_cases import (
    REQUIRED,
    of_both,
    of_calls,
    of_tool_calls,
    plain_call,
)
from graphgate.steps.parsers.cases import Case, no_splits
from graphgate.steps.parsers.formats import JSON_ARRAY, CallFormat, ThoughtFormat
from graphgate.steps.parsers.records import REASONING, TOOL_CALLS, Flag, Parser, Trial
from graphgate.steps.parsers.thought_cases import of_thoughts, plain_thought
from graphgate.steps.parsers.tools import NOTE, WEATHER

Format = TypeVar("Format", CallFormat, ThoughtFormat)


class Survey:
    """Asks each parser in the format that the other build had for it, or else in one of its own.

    So a change that breaks a marker can't also change the text that tests it.
    """

    def __init__(self, client: Client, registries: Registries, theirs: dict[str, Parser]) -> None:
        self._client = client
        self._registries = registries
        self._theirs = theirs
        self._classes_seen: set[tuple[Flag, str]] = set()
        self._thought_formats: dict[str, ThoughtFormat] = {}

    async def parsers(self) -> AsyncIterator[Parser]:
        for name, detector in self._registries.reasoning.items():
            yield await self._reasoning_parser(name, detector)
        for name, detector in self._registries.tool_calls.items():
            yield await self._tool_call_parser(name, detector)

    def _begin(self, flag: Flag, name: str, detector: Detector) -> Parser:
        """Make a parser's record, with all that decides its texts taken from the other build."""
        parser = Parser(flag=flag, name=name, source=detector.source, error=detector.error)
        parser.is_alias = (flag, detector.class_name) in self._classes_seen
        self._classes_seen.add((flag, detector.class_name))
        theirs = self._theirs.get(parser.label)
        if theirs and theirs.trials:
            parser.partner = theirs.partner
            parser.thought_format = theirs.thought_format
            parser.call_format = theirs.call_format
            parser.is_alias = theirs.is_alias
        return parser

    async def _reasoning_parser(self, name: str, detector: Detector) -> Parser:
        parser = self._begin(REASONING, name, detector)
        asker = Asker(self._client, reasoning_parser=name)
        if not (parser.thought_format or detector.error):
            readable = await _understood(asker, guesses.of_thoughts(detector), plain_thought)
            parser.thought_format = next(iter(readable), None)
        if parser.thought_format:
            self._thought_formats[name] = parser.thought_format
            parser.trials = await asker.trials(_for(parser, of_thoughts(parser.thought_format)))
        return parser

    async def _tool_call_parser(self, name: str, detector: Detector) -> Parser:
        parser = self._begin(TOOL_CALLS, name, detector)
        asker = Asker(self._client, tool_call_parser=name)
        if not (parser.call_format or detector.error):
            parser.call_format = await self._find_call_format(asker, detector)
            for partner in difflib.get_close_matches(name, self._thought_formats, n=1):
                parser.partner = partner
                parser.thought_format = self._thought_formats[partner]
        if not parser.call_format:
            return parser
        parser.trials = await asker.trials(_for(parser, of_tool_calls(parser.call_format)))
        if parser.thought_format and parser.partner in self._registries.reasoning:
            with_both = replace(asker, reasoning_parser=parser.partner)
            together = list(of_both(parser.thought_format, parser.call_format))
            parser.trials |= await with_both.trials(together)
        return parser

    async def _find_call_format(self, asker: Asker, detector: Detector) -> CallFormat | None:
        """Find a format in which the parser reads two calls, or else one in which it reads one."""
        declared = list(guesses.declared(detector, self._registries.structural_tags))
        for proposed in (declared, guesses.pieced_together(detector)):
            readable = await _understood(asker, proposed, plain_call)
            if not readable:
                continue
            for_several = await _understood(asker, readable, _two_calls)
            form = (for_several or readable)[0]
            learnt = {
                "takes_several": bool(for_several),
                "required": await _as_required(asker, [form, JSON_ARRAY, *declared]),
                "markers": guesses.markers(detector),
            }
            return form.model_copy(update=learnt)
        return None


def _for(parser: Parser, all_cases: Iterable[Case]) -> list[Case]:
    """Return the cases that a parser is asked. An alias gets the finished ones, token by token."""
    if not parser.is_alias:
        return list(all_cases)
    return [replace(case, splits=splits.by_token) for case in all_cases if not case.is_cut_off]


def _two_calls(form: CallFormat) -> Case:
    return of_calls(form, "two calls", WEATHER, NOTE)


async def _as_required(asker: Asker, forms: list[CallFormat]) -> CallFormat | None:
    """Return a format that the grammar of a required call allows, if possible one that is read."""
    trials = await _try(asker, forms, lambda form: replace(plain_call(form), request=REQUIRED))
    allowed = [form for form, trial in trials.items() if trial.generation.is_allowed]
    return min(allowed, key=lambda form: not _is_understood(trials[form]), default=None)


async def _understood(
    asker: Asker, forms: Iterable[Format], sample: Callable[[Format], Case]
) -> list[Format]:
    """Return the formats whose sample comes back, in a whole reply, as what was put in."""
    trials = await _try(asker, forms, sample)
    return [form for form, trial in trials.items() if _is_understood(trial)]


async def _try(
    asker: Asker, forms: Iterable[Format], sample: Callable[[Format], Case]
) -> dict[Format, Trial]:
    """Ask each sample whole. All count as cut off, or a parser may raise on what it can't read."""
    distinct = list(dict.fromkeys(forms))
    samples = []
    for number, form in enumerate(distinct):
        samples.append(replace(sample(form), name=str(number), splits=no_splits, is_cut_off=True))
    trials = await asker.trials(samples)
    return dict(zip(distinct, trials.values(), strict=True))


def _is_understood(trial: Trial) -> bool:
    return rules.wrong_parts(trial, trial.whole) == ["finish_reason"]  # as it was cut off
