"""Makes the scenes of `traffic`: some that are aimed at edges, and conversations for the rest.

Each scene has a seed of its own, so that variants share what they can. References hold the replies
to these, so a change in the order of the random draws leaves those uncompared.
"""

import random
from collections.abc import Iterator
from dataclasses import replace

from graphgate.steps.probes.copies import has_video, with_copies
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import conversations, edges, mixed, patches

_KINDS_OF_EDGE = 4
_EDGE_SHARE = 7  # each kind of edge gets one request in so many


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Yield scenes with about `sizes.requests` greedy requests, and then the mixed batches."""
    share = sizes.requests // _EDGE_SHARE
    only_buckets = sizes.is_briefest and sizes.buckets  # the graph is all that sets it apart
    for kind, lengths in edges.by_kind(sizes).items():
        if kind == edges.BUCKET or not only_buckets:
            yield from _at_edges(sizes, kind, lengths, share)
    if only_buckets:
        return
    chunked = edges.chunks_after_a_hit(sizes)
    if share and chunked:
        yield with_copies(chunked)
    yield from _conversations(sizes, sizes.requests - _KINDS_OF_EDGE * share)
    if share and sizes.image:
        yield with_copies(patches.all_over(random.Random(f"{sizes.seed} patches")))
    for batch in mixed.batches(sizes):
        # A request that a twin aborts in a batch would be answered if it were sent again, alone.
        yield replace(with_copies(batch), is_retried=not sizes.drift_only)
        if sizes.is_brief:  # a model's file reads none of their settings, so one batch will do
            return


def _conversations(sizes: Sizes, requests: int) -> Iterator[Scene]:
    """Yield conversations until they have so many requests. Videos are slow, so few may do."""
    count = 0
    number = 0
    while count < requests:
        asks = conversations.draw(random.Random(f"{sizes.seed} {number}"), sizes)
        yield with_copies(asks)
        count += len(asks)
        number += 1
        if sizes.is_brief and any(has_video(ask) for ask in asks):
            sizes = replace(sizes, has_video=False)


def _at_edges(sizes: Sizes, kind: str, lengths: list[int], share: int) -> Iterator[Scene]:
    """Yield scenes that are aimed at edges of one kind, until they have had their share."""
    rng = random.Random(f"{sizes.seed} {kind} {lengths}")
    count = 0
    while lengths and count < share:
        edge = rng.choice(lengths)
        for aim in (edges.ends_around, edges.hits_around):
            asks = aim(rng, sizes, edge, f"the {kind} edge at {edge} tokens")
            yield with_copies(asks)
            count += len(asks) + 1
