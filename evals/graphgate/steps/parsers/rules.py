"""When a reading is wrong, and what it means that two builds read one text differently."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from graphgate.steps.parsers.records import Parser, Reading, Trial
from graphgate.steps.parsers.splits import BY_TOKEN

WHOLE = "whole"  # in place of a split
_PARTS = tuple(Reading.model_fields)
_TEXTS = ("reasoning", "content")


@dataclass(frozen=True)
class Sighting:
    """One part of one reply, and what it is held against."""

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


def wrong_parts(trial: Trial, reading: Reading) -> list[str]:
    """Name the parts of a reading that are not what was forced. Spaces around a text are free."""
    assert trial.expected
    return [part for part in _PARTS if not _is_alike(part, reading, trial.expected)]


def _is_alike(part: str, first: Reading, second: Reading) -> bool:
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
                yield Sighting(case, trial.text, split, part, getattr(reading, part), wanted)


def differences(ours: Parser, theirs: Parser) -> Iterator[tuple[Change, Sighting]]:
    """Yield every part of every reply in which two builds differ, on the same cases."""
    for case, now in ours.trials.items():
        then = theirs.trials[case]
        if now == then:
            continue
        their_readings = _readings(then)
        for split, reading in _readings(now).items():
            for part in _PARTS:
                got = getattr(reading, part)
                had = getattr(their_readings[split], part)
                if got != had:
                    change = _change(_grade(then, split, part), _grade(now, split, part))
                    yield change, Sighting(case, now.text, split, part, got, had)
        yield from _differences_of_generation(case, now, then)


def _grade(trial: Trial, split: str, part: str) -> tuple[bool, bool, bool]:
    """Say whether a part is as forced, whether streamed and whole agree on it, and if exactly."""
    readings = _readings(trial)
    reading = readings[split]
    if part == "error":
        return (not reading.error, False, False)
    is_as_forced = trial.expected is not None and _is_alike(part, reading, trial.expected)
    if trial.expected and not is_as_forced:
        return (False, False, False)  # to agree with a wrong reply is no better
    other = trial.whole
    if split == WHOLE:
        other = readings.get(BY_TOKEN, trial.whole)
    is_equal = getattr(reading, part) == getattr(other, part)
    return (is_as_forced, _is_alike(part, reading, other), is_equal)


def _change(then: tuple[bool, ...], now: tuple[bool, ...]) -> Change:
    if now < then:
        return Change.BROKEN
    if now > then:
        return Change.MENDED
    return Change.UNCLEAR


def _differences_of_generation(
    case: str, now: Trial, then: Trial
) -> Iterator[tuple[Change, Sighting]]:
    """Yield the differences in what the engine is told. A reply with an error does not say that."""
    if now.whole.error or then.whole.error:
        return
    ours = now.generation
    theirs = then.generation
    for option, got in ours.options.items():
        had = theirs.options.get(option)
        if got != had:
            yield Change.UNCLEAR, Sighting(case, now.text, WHOLE, option, got, had)
    if ours.is_allowed != theirs.is_allowed:
        right = now.should_be_allowed
        if right is None and now.expected:
            right = True
        change = _change((_allows(then) == right,), (_allows(now) == right,))
        yield change, Sighting(case, now.text, WHOLE, "grammar", ours.is_allowed, theirs.is_allowed)


def _allows(trial: Trial) -> bool | str:
    """Say whether the model could write the text, or that its grammar could not be compiled."""
    if not trial.generation.grammar:
        return True
    if trial.generation.is_allowed is None:
        return "unknown"
    return trial.generation.is_allowed
