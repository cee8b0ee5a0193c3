"""Requests aimed at edges: the lengths at which a new chunk, page, bucket or window starts."""

import random
from dataclasses import replace

from graphgate.steps.probes.copies import SHORT_ANSWER
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import parts
from graphgate.steps.prompts import READ, Filler, Part

_NEAREST_EDGES = 3
_ROOM = 128  # tokens of the context that an aimed prompt leaves free
_AROUND = {-1: "1 token before", 0: "exactly at", 1: "1 token after"}
BUCKET = "graph bucket"
_WELL_PAST = 8  # tokens


def by_kind(sizes: Sizes) -> dict[str, list[int]]:
    """Return the edges that leave room for an image before them, and for an answer after them."""
    low = sizes.plain + 2
    high = sizes.context - sizes.plain - _ROOM
    buckets = []
    for edge in sizes.buckets or sizes.live_buckets:
        fits_a_chunk = not sizes.chunk or edge <= sizes.chunk
        if low < edge < high and fits_a_chunk:
            buckets.append(edge)
    windows = _first_multiples(sizes.window, low, high)
    if sizes.is_brief and not sizes.slides:  # this model's file knows of no window
        windows = []
    return {
        BUCKET: buckets,
        "chunk": _first_multiples(sizes.chunk, low, high),
        "page": _first_multiples(sizes.page, low, high),
        "window": windows,
    }


def ends_around(rng: random.Random, sizes: Sizes, edge: int, name: str) -> list[Ask]:
    """Make prompts whose end, or whose image's start or end, falls near an edge of this name.

    They are sent at once, so that chunks cut them elsewhere than they cut their copies.
    """
    tokens_after = {"that ends": 0}
    if sizes.image:
        tokens_after["whose image starts"] = sizes.layout.image_start
        tokens_after["whose image ends"] = sizes.layout.image_end
    asks = []
    for what, tokens in tokens_after.items():
        for offset, where in _AROUND.items():
            prompt = (parts.filler(rng), *_picture_if_seen(rng, sizes), READ)
            case = f"a prompt {what} {where} {name}"
            asks.append(Ask(prompt, (), case, edge + offset + tokens, SHORT_ANSWER, wave=0))
    return rng.sample(asks, len(asks))


def hits_around(rng: random.Random, sizes: Sizes, edge: int, name: str) -> list[Ask]:
    """Make one prompt that fills the cache, and others that leave its words near the edge."""
    at_the_edge = edge + sizes.layout.filler_end
    lengths = {f"a prompt that reaches past {name}": at_the_edge + _WELL_PAST}
    for offset, where in _AROUND.items():
        lengths[f"a prompt that leaves a cached one {where} {name}"] = at_the_edge + offset
    asks = _sharing_a_start(rng, sizes, lengths)
    if sizes.never_cached:  # or no hit would reach the edge
        return [_with_an_ending(ask, sizes.never_cached) for ask in asks]
    return asks


def chunks_after_a_hit(sizes: Sizes) -> list[Ask]:
    """Make prompts that go on for more than a chunk after a cache hit, if there is room for that.

    Chunks are counted from the end of the hit, so they cut such a prompt elsewhere.
    """
    hit = sizes.page * ((sizes.plain + 1) // sizes.page + 1)
    if not sizes.plain < sizes.chunk < sizes.context - hit - sizes.plain - _ROOM:
        return []
    edge = hit + sizes.chunk
    rng = random.Random(f"{sizes.seed} hit {edge}")
    tokens_after = {"that goes on": 0}
    if sizes.image:
        tokens_after["whose image goes on"] = sizes.layout.image_end
    asks = []
    for what, tokens in tokens_after.items():
        lengths = {
            "a prompt that fills the cache": hit + sizes.layout.filler_end,
            f"a prompt {what} for a chunk and 1 token after a cache hit": edge + 1 + tokens,
        }
        asks += _sharing_a_start(rng, sizes, lengths)
    return asks


def _first_multiples(period: int, low: int, high: int) -> list[int]:
    """Return the first multiple of the period between two lengths, and those that are near it."""
    if period <= 1:
        return []
    multiples = range(period * (low // period + 1), high, period)
    near = [edge for edge in multiples[:_NEAREST_EDGES] if edge < 2 * max(low, period)]
    if near:
        return near
    return list(multiples[:1])


def _sharing_a_start(rng: random.Random, sizes: Sizes, lengths: dict[str, int]) -> list[Ask]:
    """Make a prompt for each case. Any two are alike up to the end of the shorter one's filler."""
    start = (*_picture_if_seen(rng, sizes), parts.filler(rng))
    asks = []
    for case, length in lengths.items():
        prompt = (*start, *_picture_if_seen(rng, sizes), READ)
        asks.append(Ask(prompt, (), case, length, SHORT_ANSWER, cache=0))
    return asks


def _with_an_ending(ask: Ask, tokens: int) -> Ask:
    """Add so many tokens at the end of a prompt, and move nothing else in it."""
    ending = str(Filler("ending", tokens)).rstrip()
    return replace(ask, parts=(*ask.parts, ending), length=(ask.length or 0) + tokens)


def _picture_if_seen(rng: random.Random, sizes: Sizes) -> list[Part]:
    """Draw one picture, or none if the model takes no images."""
    if not sizes.image:
        return []
    return [parts.usual_picture(rng)]
