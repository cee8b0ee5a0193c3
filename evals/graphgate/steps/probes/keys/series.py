"""What the scenes of `keys` are made of. Requests go in three waves, as a batch saves time."""

from collections.abc import Iterable
from dataclasses import replace

from graphgate.engine import replies
from graphgate.steps.probes.fixed.asks import optional_scene
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.prompts import Part

_ORIGINALS = 0
_LOOKALIKES = 1
_LATER_LOOKALIKES = 2


def one_token(case: str, *parts: Part, most_cached: int | None = None) -> Ask:
    """Ask for one token, in a prefix cache that the whole scene shares."""
    ask = Ask(parts, (), case, max_tokens=1, has_exact_cap=True, cache=0, most_cached=most_cached)
    return replace(ask, wave=_LOOKALIKES).with_fields(**replies.WITH_CACHE_HITS)


def original(ask: Ask) -> Ask:
    """Send a request first, so that it is cached when those that look like it come."""
    return replace(ask, wave=_ORIGINALS)


def later(ask: Ask) -> Ask:
    """Send a request last, as the one that it looks like is no original."""
    return replace(ask, wave=_LATER_LOOKALIKES)


def series(asks: Iterable[Ask]) -> Scene:
    """Make a scene that is asked only once, as a request that is sent twice hits its own prefix."""
    scene = optional_scene(sorted(asks, key=lambda ask: ask.wave or 0), for_oracle=False)
    return replace(scene, is_repeated=False, is_retried=False)
