"""Turns a suite's `matrix:` into named variants: a few rows in which every two values meet."""

import hashlib
import math
import re
from collections.abc import Callable
from typing import Any

from covertable import Controller

from graphgate.common import diff, secrets
from graphgate.errors import InputError, Place, Problem
from graphgate.suite.document import Document, Keys, merge, without_nulls
from graphgate.suite.load import Suite, Variant, resolved
from graphgate.suite.schema import is_variable
from graphgate.suite.values import ArgValue

MOST_VARIANTS = 64
_MOST_PAIRS = 5_000  # of values. The search for rows slows down faster than they grow
_MOST_TO_SEARCH = 4_096  # combinations of the keys for which SGLang refuses a row
_LONGEST_NAME = 100
_FILLER = {"enable", "sglang", "cuda", "backend", "size"}  # words that tell no two flags apart

Row = dict[str, ArgValue]  # one value for each flag or variable
Refusals = Callable[[Variant], set[str]]


def expanded(suite: Suite, refusals: Refusals) -> tuple[Suite, list[Problem], list[str]]:
    """Add the matrix's variants to a suite.

    Return the new suite, what is wrong with it, and notes on what the matrix leaves out.
    `refusals` gives the reasons for which a variant could not be launched.
    """
    base = suite.variants[suite.baseline]
    lengths = sorted(len(values) for values in suite.spec.matrix.values())
    _check_size(suite, math.prod(lengths[-2:]))
    _check_pairs(suite)
    reasons: set[str] = set()
    baseline_refusals = refusals(base)

    def why_not(row: Row) -> set[str]:
        row_refusals = refusals(_variant(base, row)) - baseline_refusals
        reasons.update(row_refusals)
        return row_refusals

    rows = _covering(suite, why_not)
    _check_size(suite, len(rows))
    added = _new_variants(suite, rows)
    if not rows:
        message = f"SGLang would refuse every variant of the matrix: {'; '.join(sorted(reasons))}"
        raise InputError(Problem(message, suite.place("matrix")))
    document = _document_with(suite, added)
    notes = [f"the matrix leaves out what SGLang refuses: {reason}" for reason in sorted(reasons)]
    expanded_suite, problems = resolved(suite.name, suite.path, document)
    return expanded_suite, problems, notes


def _new_variants(suite: Suite, rows: list[Row]) -> dict[str, Any]:
    """Return a variant, by name and as a suite would write it, for each row that none runs yet."""
    base = suite.variants[suite.baseline]
    already_run = []
    for variant in suite.variants.values():
        if not variant.optional:
            already_run.append(_settings(variant))
    added: dict[str, Any] = {}
    for row in rows:
        variant = _variant(base, row)
        if _settings(variant) not in already_run:
            name = _name(_changes(base, variant), {*suite.variants, *added})
            added[name] = _spec(suite, variant)
    return added


def _document_with(suite: Suite, added: dict[str, Any]) -> Document:
    """Return the suite's document with these variants too, whose places lie in the matrix."""
    places: dict[Keys, Place] = {("variants", name): suite.place("matrix") for name in added}
    for name, spec in added.items():
        for section in ("args", "env"):
            for key in spec[section]:
                places["variants", name, section, key] = suite.place("matrix", key)
    written_variants = suite.document.data.get("variants") or {suite.baseline: {}}
    variants = written_variants | dict(sorted(added.items()))
    return Document(suite.document.data | {"variants": variants}, suite.document.places | places)


def _check_size(suite: Suite, variants: int) -> None:
    """Raise InputError if this number of variants is over the limit."""
    if variants > MOST_VARIANTS:
        message = (
            f"the matrix needs {variants:,} variants or more, and the limit is {MOST_VARIANTS}"
        )
        fix = "shorten its two longest lists, whose product is the least number of launches"
        raise InputError(Problem(message, suite.place("matrix"), fix))


def _check_pairs(suite: Suite) -> None:
    """Raise InputError if the matrix has too many pairs of values to search for rows."""
    lengths = [len(values) for values in suite.spec.matrix.values()]
    pairs = (sum(lengths) ** 2 - sum(length**2 for length in lengths)) // 2
    if pairs > _MOST_PAIRS:
        message = (
            f"the matrix's {len(lengths)} keys make {pairs:,} pairs of values,"
            f" and the limit is {_MOST_PAIRS:,}"
        )
        fix = "keep the keys that may affect each other, and move the rest to another suite"
        raise InputError(Problem(message, suite.place("matrix"), fix))


def _covering(suite: Suite, why_not: Callable[[Row], set[str]]) -> list[Row]:
    """Find rows that SGLang accepts, in which every two values meet that can."""
    factors = suite.spec.matrix

    def make(ordered: dict[str, list[ArgValue]], *constraints: dict[str, Any]) -> list[Row]:
        array = Controller(ordered, strength=min(2, len(factors)), constraints=list(constraints))
        made = []
        for row in array.make():
            made.append({key: row[key] for key in factors})
        return made

    rows = make(factors)
    if not any(why_not(row) for row in rows):
        return rows
    # The search for an accepted row is exponential, so it is kept to the keys that have a say.
    deciding = {}
    for key, values in factors.items():
        if _has_a_say(key, values, rows, why_not):
            deciding[key] = values
    if math.prod(map(len, deciding.values())) > _MOST_TO_SEARCH:
        message = f"SGLang refuses values of too many of the matrix's keys: {', '.join(deciding)}"
        fix = "take out the values that it refuses, or move some of these keys to another suite"
        raise InputError(Problem(message, suite.place("matrix"), fix))
    if deciding:
        first_row = rows[0]  # gives a value to each key that the search has not chosen yet
        is_accepted = {
            "operator": "fn",
            "requires": list(deciding),
            "evaluate": lambda row: not why_not(first_row | row),
        }
        rows = make(deciding | factors, is_accepted)
    return [row for row in rows if not why_not(row)]


def _has_a_say(
    key: str, values: list[ArgValue], rows: list[Row], why_not: Callable[[Row], set[str]]
) -> bool:
    """Say whether another value of this key changes the reasons for which some row is refused."""
    for row in rows:
        for value in values:
            if why_not(row | {key: value}) != why_not(row):
                return True
    return False


def _variant(base: Variant, row: Row) -> Variant:
    """Return the baseline's flags and variables with a row's values laid over them."""
    args: Row = {}
    env: Row = {}
    for key, value in row.items():
        if not is_variable(key):
            args[key] = value
        elif isinstance(value, bool):
            env[key] = str(value).lower()
        elif value:
            env[key] = str(value)
        else:
            env[key] = value
    return Variant(base.name, without_nulls(base.args | args), without_nulls(base.env | env))


def _settings(variant: Variant) -> Row:
    return {**variant.args, **variant.env}


def _changes(base: Variant, variant: Variant) -> Row:
    """Return the settings in which a variant differs from the baseline. None means removed."""
    changes = diff.changes(_settings(base), _settings(variant))
    return {key: ours for key, (_, ours) in changes.items()}


def _spec(suite: Suite, variant: Variant) -> dict[str, Any]:
    """Return a variant of the matrix as a suite would write it.

    What holds for a named variant holds wherever its settings do, so it is taken over.
    """
    base = suite.variants[suite.baseline]
    changes = _changes(base, variant)
    spec: dict[str, Any] = {
        "extends": base.name,
        "args": {key: value for key, value in changes.items() if not is_variable(key)},
        "env": {key: value for key, value in changes.items() if is_variable(key)},
        "expect": {},
        "known_gaps": [],
    }
    for named in suite.variants.values():
        named_changes = _changes(base, named)
        if named_changes and _includes(changes, named_changes):
            _take_over(spec, named, base)
    # A flag that SGLang overrides would leave its pairs untested. None drops the baseline's value.
    expected = dict(spec["args"])
    if {"attn-dp-size", "enable-dp-attention"} & variant.args.keys():  # SGLang divides it then
        expected["chunked-prefill-size"] = None
    spec["expect"]["settings"] = expected | spec["expect"].get("settings", {})
    return spec


def _includes(settings: Row, wanted: Row) -> bool:
    return all(key in settings and settings[key] == value for key, value in wanted.items())


def _take_over(spec: dict[str, Any], named: Variant, base: Variant) -> None:
    """Add a named variant's expectations, known gaps and drift tolerance to `spec`."""
    expect = named.expect.model_dump(exclude_defaults=True)
    # A setting that the named variant only inherits may be untrue of this one.
    expect["settings"] = {}
    for flag, (_, value) in diff.changes(base.expect.settings, named.expect.settings).items():
        if value is not None:
            expect["settings"][flag] = value
    spec["expect"] = merge(spec["expect"], expect)

    gaps = [gap.model_dump() for gap in named.known_gaps if gap not in base.known_gaps]
    spec["known_gaps"] += [gap for gap in gaps if gap not in spec["known_gaps"]]
    spec["drift_tolerance"] = named.drift_tolerance or spec.get("drift_tolerance")


def _name(changes: Row, taken: set[str]) -> str:
    """Name a variant by its settings alone, so that a name means one launch in every matrix."""
    settings = sorted(secrets.hide_in(changes).items(), key=lambda item: item[0].lower())
    labels = [_label(key, value) for key, value in settings]
    name = re.sub(r"[^\w.+-]", "", "+".join(labels))
    if len(name) <= _LONGEST_NAME and name not in taken:
        return name
    digest = hashlib.sha256(repr(sorted(changes.items())).encode()).hexdigest()[:6]
    return f"{name[: _LONGEST_NAME - 7]}.{digest}"


def _label(key: str, value: ArgValue) -> str:
    """Return the part of a name that stands for one setting: `page-16` for `page-size: 16`."""
    words = [word for word in re.split("[-_]", key.lower()) if word not in _FILLER]
    if not words:
        words = [key]
    if value is None or value is False:
        words.insert(0, "no")
    elif value is not True:
        spelt_out = re.sub("^-", "minus", str(value).lower())
        words += re.findall(r"[\w.]+", spelt_out)
    return "-".join(words)
