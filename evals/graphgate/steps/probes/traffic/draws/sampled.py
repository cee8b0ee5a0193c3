"""Requests that sample: with a temperature and a seed, and under `top_k`, `top_p` and `min_p`."""

import random
from dataclasses import replace
from functools import partial

from graphgate.engine.replies import NO_LIMITS, is_measured
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.narrowing import Narrowing
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import steering
from graphgate.steps.probes.traffic.draw import Draw, Way
from graphgate.store.result import Finding, finding

_MILD = (0.7, 1.6)  # these three are temperatures
_HOT = (4, 6)
_HOTTEST_OF_OPENAI = 2
_LONG_ENOUGH = 16  # tokens, for a limit that is ignored to show
_LONG_ON_A_TWIN = 32  # and for one that is a token too narrow
_FEW_TOKENS = 8  # so that a reply lists all that a limit allows
_SURE = 0.01  # these two are chances
_UNHEARD_OF = 1e-5


def sampling(rng: random.Random, sizes: Sizes, ask: Ask, **limits: float) -> Ask:
    """Make a request sample among the plain tokens, under these limits."""
    ask = _with_settings(rng, sizes, ask, _MILD, limits)
    return steering.among_plain_tokens(rng, sizes, ask)


def _limited(rng: random.Random, sizes: Sizes, ask: Ask, **limits: float) -> Ask:
    """Make a request sample for so long, among so few like tokens, that its limit must show."""
    cap = _LONG_ON_A_TWIN if sizes.drift_only else _LONG_ENOUGH
    ask = replace(ask, max_tokens=cap - rng.randrange(4), streams=False)
    ask = _with_settings(rng, sizes, ask, _HOT, limits)
    tokens = rng.sample(steering.PLAIN_TOKENS, _FEW_TOKENS)
    return steering.among_plain_tokens(rng, sizes, ask, tokens)


def _with_settings(
    rng: random.Random, sizes: Sizes, ask: Ask, heat: tuple[float, float], limits: dict[str, float]
) -> Ask:
    temperature = round(rng.uniform(*heat), 2)
    if not sizes.drift_only:
        temperature = min(temperature, _HOTTEST_OF_OPENAI)
        if limits.keys() - {"top_k"}:
            temperature = 1.0  # a server may be set to report its log-probabilities without it
    return ask.with_fields(temperature=temperature, seed=rng.getrandbits(40), **NO_LIMITS | limits)


def _top_k(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """Leave two tokens, so that a sampler must soon draw the second."""
    return _limited(rng, sizes, ask, top_k=2)


def _top_p(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return _limited(rng, sizes, ask, top_p=round(rng.uniform(0.35, 0.48), 2))


def _min_p(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return _limited(rng, sizes, ask, min_p=round(rng.uniform(0.6, 0.75), 2))


def _top_k_and_p(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return sampling(rng, sizes, ask, top_k=rng.randint(3, 4), top_p=round(rng.uniform(0.3, 0.6), 2))


def _all_limits(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return sampling(rng, sizes, ask, top_k=rng.randint(4, 9), top_p=0.8, min_p=0.3)


def limits_of(reply: ProbeReply) -> dict[str, float]:
    """Return the limits under which a request samples, by their names."""
    if not reply.is_sampled:
        return {}
    limits = {}
    for name, no_limit in NO_LIMITS.items():
        if reply.fields.get(name, no_limit) != no_limit:
            limits[name] = reply.fields[name]
    return limits


def _rule(name: str, reply: ProbeReply, limits: Limits) -> Finding | None:
    """Fail a token that this limit rules out, or a reply that shuns the last that it allows."""
    drawn = limits_of(reply)
    if name not in drawn or not is_measured(reply.steps):
        return None
    narrowing = Narrowing(name, drawn[name])
    for choice in reply.choices:
        outsider = narrowing.first_outsider(choice.steps)
        if outsider is not None:
            token = repr(outsider)
            return finding("fail", "beyond_limit", case=reply.case, name=name, token=token)
    # On some devices, SGLang verifies drafts greedily on purpose. Limits also narrow each other.
    is_alone = limits.is_twin and len(drawn) == 1
    if is_alone and narrowing.chance_of_shunning(reply.steps) < _UNHEARD_OF:
        return finding("fail", "limit_too_narrow", case=reply.case, name=name)
    return None


def _is_seen(name: str, reply: ProbeReply) -> bool:
    drawn = limits_of(reply)
    if drawn.keys() != {name}:
        return False
    return Narrowing(name, drawn[name]).chance_unnoticed(reply.steps) < _SURE


def _of_limit(name: str, *ways: Way) -> Draw:
    rule = partial(_rule, name)
    return Draw(f"`{name}`", ways, rule=rule, is_seen=partial(_is_seen, name), field=name)


TEMPERATURE = Draw("`temperature`", (sampling,))
TOP_K = _of_limit("top_k", _top_k, _top_k_and_p)
TOP_P = _of_limit("top_p", _top_p)
MIN_P = _of_limit("min_p", _min_p, _all_limits)
EACH_LIMIT_ALONE = (_top_k, _top_p, _min_p)
