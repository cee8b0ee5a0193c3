"""`matrix:` as variants: a few rows in which every two values meet, each with a name."""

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

Row = dict[str, ArgValue]
Refusals = Callable[[Variant], set[str]]


def expanded(suite: Suite, refusals: Refusals) -> tuple[Suite, list[Problem], list[str]]:
    """The suite with the matrix's variants, what is wrong with them, and notes on what is left out.

    `refusals` gives the reasons for which a variant could not be launched.
    """
    factors = suite.spec.matrix
    base = suite.variants[suite.baseline]
    _check_size(suite, math.prod(sorted(map(len, factors.values()))[-2:]))
    _check_pairs(suite)
    reasons: set[str] = set()
    of_the_baseline = refusals(base)

    def why_not(row: Row) -> set[str]:
        of_the_row = refusals(_variant(base, row)) - of_the_baseline
        reasons.update(of_the_row)
        return of_the_row

    rows = _covering(suite, why_not)
    _check_size(suite, len(rows))
    written = [_settings(one) for one in suite.variants.values() if not one.optional]
    added: dict[str, Any] = {}
    for row in rows:
        variant = _variant(base, row)
        if _settings(variant) not in written:
            name = _name(_changes(base, variant), {*suite.variants, *added})
            added[name] = _spec(suite, variant)
    if not rows:
        message = f"SGLang would refuse every variant of the matrix: {'; '.join(sorted(reasons))}"
        raise InputError(Problem(message, suite.place("matrix")))
    places: dict[Keys, Place] = {("variants", name): suite.place("matrix") for name in added}
    for name, spec in added.items():
        for section in ("args", "env"):
            places |= {
                ("variants", name, section, k): suite.place("matrix", k) for k in spec[section]
            }
    variants = (suite.document.data.get("variants") or {suite.baseline: {}}) | dict(
        sorted(added.items())
    )
    document = Document(
        suite.document.data | {"variants": variants}, suite.document.places | places
    )
    notes = [f"the matrix leaves out what SGLang refuses: {reason}" for reason in sorted(reasons)]
    return *resolved(suite.name, suite.path, document), notes


def _check_size(suite: Suite, variants: int) -> None:
    if variants > MOST_VARIANTS:
        message = (
            f"the matrix needs {variants:,} variants or more, and the limit is {MOST_VARIANTS}"
        )
        fix = "shorten its two longest lists, whose product is the least number of launches"
        raise InputError(Problem(message, suite.place("matrix"), fix))


def _check_pairs(suite: Suite) -> None:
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
        return [{key: row[key] for key in factors} for row in array.make()]

    rows = make(factors)
    if not any(map(why_not, rows)):
        return rows
    # The search for an accepted row is exponential, so it is kept to the keys that have a say.
    deciding = {}
    for key, values in factors.items():
        if any(why_not(row | {key: value}) != why_not(row) for row in rows for value in values):
            deciding[key] = values
    if math.prod(map(len, deciding.values())) > _MOST_TO_SEARCH:
        message = f"SGLang refuses values of too many of the matrix's keys: {', '.join(deciding)}"
        fix = "take out the values that it refuses, or move some of these keys to another suite"
        raise InputError(Problem(message, suite.place("matrix"), fix))
    if deciding:
        rule = {"operator": "fn", "requires": list(deciding)}
        rows = make(deciding | factors, rule | {"evaluate": lambda row: not why_not(rows[0] | row)})
    return [row for row in rows if not why_not(row)]


def _variant(base: Variant, row: Row) -> Variant:
    args = {key: value for key, value in row.items() if not is_variable(key)}
    env = {key: value and str(value) for key, value in row.items() if is_variable(key)}
    env |= {key: str(row[key]).lower() for key in env if isinstance(row[key], bool)}
    return Variant(base.name, without_nulls(base.args | args), without_nulls(base.env | env))


def _settings(variant: Variant) -> Row:
    return {**variant.args, **variant.env}


def _changes(base: Variant, variant: Variant) -> Row:
    changes = diff.changes(_settings(base), _settings(variant))
    return {key: ours for key, (_, ours) in changes.items()}


def _spec(suite: Suite, variant: Variant) -> dict[str, Any]:
    """As a suite would write it. What holds for a named variant holds where its settings do."""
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
        its = _changes(base, named)
        if its and all(key in changes and changes[key] == value for key, value in its.items()):
            expect = named.expect.model_dump(exclude_defaults=True)
            # What it only inherits may be untrue of this variant.
            own = diff.changes(base.expect.settings, named.expect.settings)
            expect["settings"] = {flag: ours for flag, (_, ours) in own.items() if ours is not None}
            spec["expect"] = merge(spec["expect"], expect)
            gaps = [gap.model_dump() for gap in named.known_gaps if gap not in base.known_gaps]
            spec["known_gaps"] += [gap for gap in gaps if gap not in spec["known_gaps"]]
            spec["drift_tolerance"] = named.drift_tolerance or spec.get("drift_tolerance")
    # A flag that SGLang overrides would leave its pairs untested. None drops the baseline's value.
    given = dict(spec["args"])
    if {"attn-dp-size", "enable-dp-attention"} & variant.args.keys():  # SGLang divides it then
        given["chunked-prefill-size"] = None
    spec["expect"]["settings"] = given | spec["expect"].get("settings", {})
    return spec


def _name(changes: Row, taken: set[str]) -> str:
    """Made of the settings alone, so that a name means the same launch in every matrix."""
    labels = []
    for key, value in sorted(secrets.hide_in(changes).items(), key=lambda item: item[0].lower()):
        words = [word for word in re.split("[-_]", key.lower()) if word not in _FILLER] or [key]
        if value is None or value is False:
            words.insert(0, "no")
        elif value is not True:
            words += re.findall(r"[\w.]+", re.sub("^-", "minus", str(value).lower()))
        labels.append("-".join(words))
    name = re.sub(r"[^\w.+-]", "", "+".join(labels))
    if len(name) <= _LONGEST_NAME and name not in taken:
        return name
    digest = hashlib.sha256(repr(sorted(changes.items())).encode()).hexdigest()[:6]
    return f"{name[: _LONGEST_NAME - 7]}.{digest}"
