"""Makes a variant that has some settings more than a shipped one, and names those settings."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from graphgate.change.reach.record import Candidate
from graphgate.engine.knobs import Knob
from graphgate.twins.choice import wishes
from graphgate.twins.choice.situation import TURNED, Pick, Situation
from graphgate.twins.rehearsal import as_cuda, left_out

Obstacle = Literal["vendor", "gpu", "unsafe", "value", "tried", "budget"]

# With one of these words in a setting's name, a server may listen, call out, run a program, write
# or delete elsewhere, or answer at random. So only a user may set it.
_UNSAFE_WORDS = """port host url addr socket zmq ipc grpc ssl api server endpoint remote ray sidecar
    node nnodes elastic disaggregation disagg encoder language global lmcache flexkv storage trace
    metric download modelscope daemon rust build compile install allow expose path dir file folder
    disk save export dump coredump persistence capture profile profiler profiling delete remove
    crash kill test debug simulate perturb canary stochastic"""
_UNSAFE = re.compile(rf"(?i)(^|(?<!fast)_)({'|'.join(_UNSAFE_WORDS.split())})s?($|_)")


@dataclass(frozen=True)
class Turn:
    """What a route comes to: a pick, or else what stands in the way."""

    settings: tuple[tuple[Knob, object], ...] = ()  # that it takes. None is an unknown value
    pick: Pick | None = None
    obstacle: Obstacle | None = None


def with_settings(situation: Situation, pick: Pick, settings: list[tuple[Knob, object]]) -> Turn:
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
            variant["args"][as_typed(knob)] = value
            if as_cuda.keeps(as_typed(knob), str(value)):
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
    name = as_typed(knob)
    is_of_a_server = knob.kind in ("flag", "variable")
    if is_of_a_server and _UNSAFE.search(knob.name):
        return "unsafe"
    if is_of_a_server and left_out.why(name, str(value)) and not as_cuda.keeps(name, str(value)):
        return "gpu"
    if value is None:
        return "value"
    return None


def as_typed(knob: Knob) -> str:
    """Return a knob's name as a suite spells it."""
    if knob.kind == "flag":
        return knob.name.replace("_", "-")
    return knob.name


def in_words(knob: Knob, value: object) -> str:
    """Name a setting as a user would type it, such as `--page-size 2`."""
    text = json.dumps(value).strip('"')
    if knob.kind == "flag" and (value is True or value is None):
        return f"--{as_typed(knob)}"
    if knob.kind == "flag":
        return f"--{as_typed(knob)} {text}"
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
    return f"server.{section}.{as_typed(knob)}={text}"
