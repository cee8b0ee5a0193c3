"""Draws batches whose requests each ask for something else, join late and end at other times."""

import math
import random
from collections.abc import Iterator
from dataclasses import replace

from graphgate.steps.probes.copies import describe
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import parts
from graphgate.steps.probes.traffic.draw import Draw, Way
from graphgate.steps.probes.traffic.draws import DRAWS, sampled

_STORY = "Write a long story."
_REQUESTS_FOR_A_ROUND = 100  # in a round, every way of every draw makes one request
_LARGEST_BATCH = 8  # drawn requests
_CAPS = (6, 16)  # the least and the most tokens of a reply
_FIRST_TO_END = 4  # tokens
_SHARE_LATE = 0.3
_DELAY = 0.02  # in seconds, so that a request is late in the scene's script too


def batches(sizes: Sizes) -> Iterator[list[Ask]]:
    """Yield the requests of each scene."""
    rounds = sizes.requests / _REQUESTS_FOR_A_ROUND
    for turn in range(math.ceil(rounds)):
        seed = f"{sizes.seed} round {turn}"
        asks = _of_a_round(seed, sizes)
        share = min(1, rounds - turn)
        del asks[round(share * len(asks)) :]
        count = math.ceil(len(asks) / _LARGEST_BATCH)
        for number in range(count):
            rng = random.Random(f"{seed} batch {number}")
            batch = _timed(rng, asks[number::count])
            yield [replace(ask, case=describe(ask)) for ask in batch]
    if has_every_draw(sizes):
        yield _without_seeds(sizes)


def _without_seeds(sizes: Sizes) -> list[Ask]:
    """Draw a batch that samples under each limit, and in which no request has a seed.

    One seed sends a whole batch past a GPU's own sampler. That sampler takes one path in this
    batch, as it has a `min_p`, and another for the copies of the other two requests.
    """
    rng = random.Random(f"{sizes.seed} without seeds")
    batch = []
    for way in sampled.EACH_LIMIT_ALONE:
        ask = way(rng, sizes, _plain_request(rng)).without_field("seed")
        batch.append(replace(ask, case=describe(ask)))
    return batch


def has_every_draw(sizes: Sizes) -> bool:
    """Say whether there are enough requests for every way of every draw."""
    return sizes.requests >= _REQUESTS_FOR_A_ROUND


def _timed(rng: random.Random, drawn: list[Ask]) -> list[Ask]:
    """Put the drawn requests between two plain ones, which must get none of their settings.

    The first soon ends, so that every other row of the batch moves up. The last joins only then,
    with some of the drawn, when the rest have a few tokens to remember.
    """
    batch = [replace(_plain_request(rng), max_tokens=_FIRST_TO_END)]
    for ask in drawn:
        if rng.random() < _SHARE_LATE and not ask.tested:
            ask = _late(ask)
        batch.append(ask)
    return [*batch, _late(_plain_request(rng))]


def _late(ask: Ask) -> Ask:
    return replace(ask, is_late=True, delay=_DELAY)


def _of_a_round(seed: str, sizes: Sizes) -> list[Ask]:
    """Draw a request in every way of every draw, and shuffle them."""
    draws = [draw for draw in DRAWS if draw.applies(sizes)]
    asks = []
    for draw in draws:
        others = [other for other in draws if other is not draw]
        for number, way in enumerate(draw.ways):
            asks.append(_request(f"{seed} {draw.name} {number}", sizes, way, others))
    random.Random(seed).shuffle(asks)
    return asks


def _request(seed: str, sizes: Sizes, way: Way, others: list[Draw]) -> Ask:
    """Draw a request in this way, and then add to it some of the other draws."""
    rng = random.Random(seed)
    ask = way(rng, sizes, _plain_request(rng))
    for draw in others:
        rng = random.Random(f"{seed} {draw.name}")
        if rng.random() < draw.share_of_others:
            ask = rng.choice(draw.ways)(rng, sizes, ask)
    return ask


def _plain_request(rng: random.Random) -> Ask:
    """Draw a greedy request of text, that is sent with others and shares the cache with them."""
    return Ask(
        (parts.filler(rng, 20), _STORY),
        (),
        "",
        max_tokens=rng.randint(*_CAPS),
        has_exact_cap=True,
        cache=0,
        wave=0,
        rank=parts.rank(rng),
        streams=rng.random() < 0.3,
    )
