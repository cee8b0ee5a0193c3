"""Turns the knobs that guard some untested code: it finds a variant that has them, or makes one."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from graphgate.change.evidence.demands import Demand
from graphgate.change.reach.record import Candidate, Candidates
from graphgate.engine.knobs import Knob
from graphgate.twins import architectures, families
from graphgate.twins.choice import turning, wishes
from graphgate.twins.choice.catalogue import is_one_server
from graphgate.twins.choice.guards import Route
from graphgate.twins.choice.situation import Pick, Situation
from graphgate.twins.choice.turning import Turn
from graphgate.twins.choice.wishes import Wish
from graphgate.twins.shipped import ANY_TWIN
from graphgate.twins.twin import Twin, sections

_MOST_NAMES = 3  # whose users are looked up for one route


@dataclass(frozen=True)
class _Option:
    """A shipped variant, perhaps on another twin than its suite's."""

    candidate: Candidate
    twin: Twin | None = None


def turns_for(situation: Situation, demand: Demand) -> Iterator[Turn]:
    """Yield what each route to some untested code comes to."""
    for route in situation.routes_for(demand):
        if route.is_of_another_vendor:
            yield Turn(obstacle="vendor")
            continue
        options = _options(situation, demand, route)
        if options:
            yield _turn(situation, demand, route, options)
        if situation.tried and route.near and not situation.twins_for(demand.file):
            yield from _other_families(situation, demand, route)


def _other_families(situation: Situation, demand: Demand, route: Route) -> Iterator[Turn]:
    """Yield the twin of a family whose own config has what a route wishes of one."""
    for wish in route.wishes:
        if not wish.is_of_config or wish.is_met_by(None):
            continue
        defaults = architectures.defaults_of(wish.name, situation.ours.package)
        for model_type, value in defaults.items():
            if wish.is_met_by(value):
                why = f"as its config has {wish.name}, which may test {demand.file}:{demand.line}"
                baseline = situation.catalogue.suites[ANY_TWIN].baseline
                pick = Pick(ANY_TWIN, [baseline], why, Twin.of_type(model_type), is_a_guess=True)
                if not situation.has_tried(pick):
                    yield Turn(pick=pick)
                return


def _options(situation: Situation, demand: Demand, route: Route) -> list[_Option]:
    """List the variants that could start from where a route does. A model's code needs its twin."""
    catalogue = situation.catalogue
    allowed = catalogue.on_loopback - catalogue.rehearsed
    twins = [] if demand.way == "read" and route.near else situation.twins_for(demand.file)
    if not twins:
        near = (route.near & allowed) or (frozenset() if route.near else allowed)
        return [_Option(each) for each in catalogue.candidates if each in near]
    suite = catalogue.suite_of(twins[0])
    options = []
    for name, variant in catalogue.suites[suite or ANY_TWIN].variants.items():
        candidate = Candidate(suite or ANY_TWIN, name)
        if is_one_server(variant) and candidate not in catalogue.too_new:
            options.append(_Option(candidate, None if suite else twins[0]))
    return options


def _turn(situation: Situation, demand: Demand, route: Route, options: list[_Option]) -> Turn:
    """Choose the variant that grants the most of a route's wishes, and add what it lacks."""
    catalogue = situation.catalogue
    groups = _users_of_names(situation, demand, route)

    def merit(option: _Option) -> int:
        """Count the wishes and the names that call for this variant, unlike its baseline."""
        count = sum(_is_among(situation, option, group) for group in groups)
        for wish in route.wishes:
            if wish.knob and not wish.is_met_by(wish.knob.default):
                count += _is_granted(situation, option, wish) * (len(groups) + 1)
        return count

    def rank(option: _Option) -> tuple[int, bool, int]:
        is_plain = option.candidate not in catalogue.as_cuda
        return merit(option), is_plain, -catalogue.cost(option.candidate)

    best = max(options, key=rank)
    why = f"as it may test {demand.file}:{demand.line}"
    pick = Pick(best.candidate.suite, [best.candidate.variant], why, best.twin, is_a_guess=True)
    settings = _lacking(situation, best, route)
    if settings:
        return turning.with_settings(situation, pick, settings)
    is_unrecorded = best.candidate not in catalogue.reach.candidates or bool(best.twin)
    is_new_ground = merit(best) or (route.near and route.near.isdisjoint(situation.tried_variants))
    may_run_it = is_unrecorded or best.candidate in route.possible
    if is_new_ground and may_run_it and not situation.has_tried(pick):
        return Turn(pick=pick)
    return Turn()


def _users_of_names(situation: Situation, demand: Demand, route: Route) -> list[Candidates]:
    """Return the groups of variants that use a route's other names where none that ran did.

    Of a word whose value was not seen, only its uses in models count, if no twin had one.
    """
    if not situation.tried:
        return []
    names = [wish.name for wish in reversed(route.wishes) if not wish.knob]
    groups = []
    if demand.way == "called":
        names = []
        groups.append(situation.catalogue.reach.callers_of(demand.code))
    for name in list(dict.fromkeys(names))[:_MOST_NAMES]:
        groups.append(situation.catalogue.made_for(name))
        users = situation.ours.users_of(name, demand.file, in_models=not demand.hooks)
        if demand.hooks or all(group.isdisjoint(situation.tried_variants) for group in users):
            groups += users
    return [group for group in groups if group and group.isdisjoint(situation.tried_variants)]


def _is_among(situation: Situation, option: _Option, group: Candidates) -> bool:
    """Say whether a variant is in a group. One with no record goes by those of its name."""
    if option.twin or option.candidate not in situation.catalogue.reach.candidates:
        optional = group - situation.catalogue.usual
        return any(each.variant == option.candidate.variant for each in optional)
    return option.candidate in group


def _is_granted(situation: Situation, option: _Option, wish: Wish) -> bool:
    """Say whether a variant's flags and variables, or else the default, grant a wish."""
    assert wish.knob
    if wish == wishes.AS_CUDA and option.candidate in situation.catalogue.as_cuda:
        return True
    variant = situation.catalogue.variant(option.candidate)
    given: Any = {**variant.env, **variant.args}.get(turning.as_typed(wish.knob))
    if given is None:
        return wish.is_met_by(wish.knob.default)
    with contextlib.suppress(ValueError):  # a suite holds its numbers as text
        given = json.loads(str(given).lower())
    if wish.knob.of_type is bool:
        given = bool(given)
    return wish.is_met_by(given)


def _lacking(situation: Situation, option: _Option, route: Route) -> list[tuple[Knob, object]]:
    """Return the settings that a variant needs on a route, with None for an unknown value.

    SGLang fills in most numbers that are unset, so those count only if nothing else is lacking.
    """
    twin = option.twin or situation.catalogue.served_by(option.candidate)
    settings: dict[Knob, object] = {}
    for wish in route.wishes:
        knob = wish.knob
        if wish.is_of_config and not knob:
            knob = _key_of_config(situation, twin, wish.name)
        if knob and not _is_granted(situation, option, replace(wish, knob=knob)):
            settings.setdefault(knob, wish.example(knob))
    sure = []
    for knob, value in settings.items():
        if knob.default is not None or knob.of_type not in (int, float):
            sure.append((knob, value))
    return sure or list(settings.items())


def _key_of_config(situation: Situation, twin: Twin, name: str) -> Knob | None:
    """Return the knob for a key of a twin's config, if the twin can be made with another value."""
    if families.of(twin.model_type).layout:
        return None
    config = situation.config_of(twin)
    for section in sections(config):
        value = section.get(name)
        is_plain = name in section and not isinstance(value, dict | list)
        if isinstance(value, bool) or (is_plain and section is config):
            return Knob("config", name, value, type(value))
    return None
