"""Turns the knobs that guard some untested code: it finds a variant that has them, or makes one."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from graphgate.change.demands import Demand
from graphgate.change.reach.record import Candidate, Candidates
from graphgate.engine.knobs import Knob
from graphgate.twins import families
from graphgate.twins.choice import wishes
from graphgate.twins.choice.catalogue import is_one_server
from graphgate.twins.choice.guards import Route
from graphgate.twins.choice.situation import TURNED, Pick, Situation
from graphgate.twins.choice.wishes import Wish
from graphgate.twins.rehearsal import as_cuda, left_out
from graphgate.twins.shipped import ANY_TWIN
from graphgate.twins.twin import Twin, sections

Obstacle = Literal["vendor", "gpu", "outside", "value", "tried", "budget"]

# With these a server would listen, call out, or write elsewhere. So only a user may set them.
_REACHES_OUTSIDE = re.compile(
    r"(?i)(^|_)(port|host|url|addr|path|dir|file|folder|grpc|ssl|key|trace|endpoint|remote|ray|dump"
    r"|download|modelscope|disaggregation|disagg|node|nnodes|elastic|sidecar|only|profil\w*)($|_)"
)
_MOST_NAMES = 3  # whose users are looked up for one route


@dataclass(frozen=True)
class Turn:
    """What a route comes to: a pick, or else what stands in the way."""

    settings: tuple[tuple[Knob, object], ...] = ()  # that it takes. None is an unknown value
    pick: Pick | None = None
    obstacle: Obstacle | None = None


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
        return _with_settings(situation, pick, settings)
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
    given: Any = {**variant.env, **variant.args}.get(_as_typed(wish.knob))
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
        if isinstance(value, bool) or (name in section and section is config):
            return Knob("config", name, value, type(value))
    return None


def _with_settings(situation: Situation, pick: Pick, settings: list[tuple[Knob, object]]) -> Turn:
    """Make a variant that has these settings too, unless one of them can't be given to a twin."""
    turn = Turn(tuple(settings))
    base = Candidate(pick.suite, pick.variants[0])
    variant: dict[str, Any] = {"extends": base.variant, "args": {}, "env": {}}
    fields = {}
    config = {}
    twin = pick.twin
    for knob, value in settings:
        obstacle = _obstacle_to(knob, value)
        if obstacle:
            return replace(turn, obstacle=obstacle)
        if knob.kind == "flag":
            variant["args"][_as_typed(knob)] = value
            if as_cuda.keeps(_as_typed(knob), str(value)):
                variant["args"]["device"] = wishes.AS_CUDA.constant
        elif knob.kind == "variable":
            variant["env"][knob.name] = int(value) if isinstance(value, bool) else value
        elif knob.kind == "field":
            fields[knob.name] = value
        elif isinstance(value, bool):
            twin = (twin or situation.catalogue.served_by(base)).switched(knob.name, on=value)
        else:
            config[knob.name] = value

    overrides = []
    if config:  # transformers would not be given it
        variant["args"]["json-model-override-args"] = config
        overrides.append("oracle=null")
    if fields:
        variant["expect"] = {"fields": fields}
    overrides.append(f"variants.{TURNED}={json.dumps(variant)}")
    variants = [TURNED]
    if any(situation.is_new(knob) for knob, _ in settings):  # the other build is no measure of it
        variants.insert(0, situation.catalogue.suites[pick.suite].baseline)
    turned = " and ".join(in_words(knob, value) for knob, value in settings)
    why = f"which is {base.variant} with {turned}, {pick.why}"
    pick = replace(
        pick, variants=variants, why=why, twin=twin, overrides=tuple(overrides), turned=turned
    )
    if situation.has_tried(pick):
        return replace(turn, obstacle="tried")
    return replace(turn, pick=pick)


def _obstacle_to(knob: Knob, value: object) -> Obstacle | None:
    """Say why graphgate does not give a twin a setting, if it does not."""
    name = _as_typed(knob)
    is_of_a_server = knob.kind in ("flag", "variable")
    if is_of_a_server and _REACHES_OUTSIDE.search(knob.name):
        return "outside"
    if is_of_a_server and left_out.why(name, str(value)) and not as_cuda.keeps(name, str(value)):
        return "gpu"
    if value is None:
        return "value"
    return None


def _as_typed(knob: Knob) -> str:
    """Return a knob's name as a suite spells it."""
    if knob.kind == "flag":
        return knob.name.replace("_", "-")
    return knob.name


def in_words(knob: Knob, value: object) -> str:
    """Name a setting as a user would type it, such as `--page-size 2`."""
    text = json.dumps(value).strip('"')
    if knob.kind == "flag" and (value is True or value is None):
        return f"--{_as_typed(knob)}"
    if knob.kind == "flag":
        return f"--{_as_typed(knob)} {text}"
    holder = {"variable": "", "config": "the config's ", "field": "a request's "}[knob.kind]
    if value is None:
        return f"{holder}{knob.name}"
    return f"{holder}{knob.name}={text}"


def as_override(knob: Knob, value: object) -> str | None:
    """Return the `--set` that gives every variant a flag or a variable."""
    text = "VALUE" if value is None else json.dumps(value).strip('"')
    section = {"flag": "args", "variable": "env"}.get(knob.kind)
    if not section:
        return None
    return f"server.{section}.{_as_typed(knob)}={text}"
