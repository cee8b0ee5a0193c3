"""The `prefix` probe: prompts that share their first image with a cached one, and no more."""

from collections.abc import Iterator
from dataclasses import replace

from graphgate.steps.probes.fixed.asks import (
    SHARED,
    optional_scene,
    read,
    read_each,
    read_paged,
    with_room,
)
from graphgate.steps.probes.probe import IMAGES, Probe
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import Filler

_STATE_EVERY = 64  # a recurrent state is saved only at a multiple of so many tokens


def scenes(sizes: Sizes) -> Iterator[Scene]:
    a, b, c = SHARED[:3]
    case = "prompts that hit part of the prefix cache"
    short = [
        read(a, case),
        read_each([a, b], case),
        read_each([b, a], case),
        read_each([a, c], case),
    ]
    yield Scene(tuple(replace(ask, cache=0) for ask in sizes.few(short, 2)))

    case = "prompts that hit a whole page of the prefix cache"
    paged = (
        read_paged(sizes, [a, b], case),
        read_paged(sizes, [b, a], case),
        read_paged(sizes, [a, c], case, hits=not sizes.recurrent),
    )
    outgrows_the_window = (paged[0].length or 0) > sizes.window
    keeps_few_windows = bool(sizes.slides or sizes.never_cached) and outgrows_the_window
    if not (sizes.is_rehearsal and (sizes.recurrent or keeps_few_windows)):
        yield Scene(paged)  # a rehearsal has only the three visits below, which are much like it

    if sizes.recurrent:
        # A state is saved where the second prompt leaves the first, so only a third can hit it.
        asks = _three_visits(sizes, "prompts that go on from a cached recurrent state")
        room = Filler("state", _STATE_EVERY)  # for one between the images, whatever the tokenizer
        yield Scene(tuple(with_room(ask, room) for ask in asks))
    elif keeps_few_windows:
        # The same holds for the window before that place, once the first prompt has freed it.
        yield optional_scene(
            _three_visits(sizes, "prompts that go on from a cached sliding window")
        )


def _three_visits(sizes: Sizes, case: str) -> list[Ask]:
    """Make three prompts with the same first image, of which the last must hit the cache."""
    a, b, c, d = SHARED[:4]
    return [
        read_paged(sizes, [a, b], case),
        read_paged(sizes, [a, c], case),
        read_paged(sizes, [a, d], case, hits=True),
    ]


PROBE = Probe(
    name="prefix", finds="a partial cache hit that mixes images up", scenes=scenes, needs=(IMAGES,)
)
