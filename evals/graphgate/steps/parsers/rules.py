"""When a reading is wrong, and what it means that two builds read one text differently."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from graphgate.steps.parsers.records import Parser, Reading, Trial
from graphgate.steps.parsers.splits import BY_TOKEN

WHOLE = "whole"  # in place of a split
ALLOWED = "allowed by the grammar"  # a part of a trial
_PARTS = tuple(Reading.model_fields)
_TEXTS = ("reasoning", "content")


@dataclass(frozen=True)
class Sighting:
    """One part of one reply, and what it is held against."""

    parser: str  # its label
    case: str
    text: str
    split: str
    part: str
    got: object
    wanted: object


class Change(Enum):
    """What a difference from the other build is."""

    BROKEN = "it was right, and is wrong"
    MENDED = "it was wrong, and is right"
    UNCLEAR = "nothing tells which is better"


_Difference = tuple[Change, str, str, object, object]  # with a split, a part, ours and theirs


def wrong_parts(trial: Trial, reading: Reading) -> list[str]:
    """Name the parts of a reading that are not what was forced. Spaces around a text are free."""
    assert trial.expected
    return [part for part in _PARTS if not _is_alike(part, reading, trial.expected)]


def _is_alike(part: str, first: Reading, second: Reading) -> bool:
    if part == "call_ids":
        return True  # each model has its own, so only a change of them tells anything
    if part in _TEXTS:
        return bool(getattr(first, part).split() == getattr(second, part).split())
    return bool(getattr(first, part) == getattr(second, part))


def _readings(trial: Trial) -> dict[str, Reading]:
    return {WHOLE: trial.whole} | trial.by_split()


def faults(parser: Parser) -> Iterator[Sighting]:
    """Yield each reply that does not give back what was forced, where that is known."""
    for case, trial in parser.trials.items():
        if not trial.expected:
            continue
        for split, reading in _readings(trial).items():
            for part in wrong_parts(trial, reading)[:1]:
                wanted = getattr(trial.expected, part)
                yield Sighting(
                    parser.label, case, trial.text, split, part, getattr(reading, part), wanted
                )


def differences(ours: Parser, theirs: Parser) -> Iterator[tuple[Change, Sighting]]:
    """Yield every part of every reply in which two builds differ, on the same cases."""
    for case, now in ours.trials.items():
        then = theirs.trials[case]
        if now == then:
            continue
        for each in (*_of_readings(now, then), *_of_generations(now, then)):
            change, split, part, got, had = each
            yield change, Sighting(ours.label, case, now.text, split, part, got, had)


def _of_readings(now: Trial, then: Trial) -> Iterator[_Difference]:
    ours = _readings(now)
    theirs = _readings(then)
    for split, reading in ours.items():
        for part in _PARTS:
            got = getattr(reading, part)
            had = getattr(theirs[split], part)
            if got != had:
                before = _grade(then.expected, theirs, split, part)
                after = _grade(now.expected, ours, split, part)
                change = _change(before, after)
                if change is Change.MENDED and now.expected and wrong_parts(now, reading):
                    change = Change.UNCLEAR  # one fault may have taken another's place
                yield change, split, part, got, had


def _grade(
    expected: Reading | None, readings: dict[str, Reading], split: str, part: str
) -> tuple[bool, ...]:
    """Say whether a part is as forced, whether streamed and whole agree on it, and if exactly."""
    reading = readings[split]
    if part == "error":
        return (not reading.error,)
    if expected and not _is_alike(part, reading, expected):
        return (False,)  # to agree with a wrong reply is no better
    other = readings[WHOLE]
    if split == WHOLE:
        other = readings.get(BY_TOKEN, other)
    is_equal = getattr(reading, part) == getattr(other, part)
    return (expected is not None, _is_alike(part, reading, other), is_equal)


def _change(then: tuple[bool, ...], now: tuple[bool, ...]) -> Change:
    if now < then:
        return Change.BROKEN
    if now > then:
        return Change.MENDED
    return Change.UNCLEAR


def _of_generations(now: Trial, then: Trial) -> Iterator[_Difference]:
    """Yield the differences in what the engine is told. A reply with an error does not say that."""
    if now.whole.error or then.whole.error:
        return
    ours = now.generation
    theirs = then.generation
    for option, got in ours.options.items():
        had = theirs.options.get(option)
        if got != had:
            yield Change.UNCLEAR, WHOLE, option, got, had
    if _allows(now) != _allows(then):
        right = now.should_be_allowed
        if right is None and now.expected:
            right = True
        change = _change((_allows(then) == right,), (_allows(now) == right,))
        yield change, WHOLE, ALLOWED, _allows(now), _allows(then)


def _allows(trial: Trial) -> bool | str:
    """Say whether the model could write the text, or that its grammar could not be compiled."""
    if not trial.generation.grammar:
        return True
    if trial.generation.is_allowed is None:
        return "unknown"
    return trial.generation.is_allowed
