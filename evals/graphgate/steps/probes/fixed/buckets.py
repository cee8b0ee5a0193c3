"""The `buckets` probe: the shortest and the longest prompt that a prefill graph is padded for."""

import itertools
from collections.abc import Iterator

from graphgate.steps.probes.fixed.asks import SHARED, read_padded
from graphgate.steps.probes.probe import IMAGES, Probe, ServerNeed
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes

_MOST_BUCKETS = 6
_ROOM = 32  # tokens of the context that are left for the answer
_GRAPH = ServerNeed(
    "there is no prefill graph with a bucket that holds an image",
    lambda sizes, _server: bool(_spans(sizes)),
)


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Make a scene for each of some evenly spaced buckets, the smallest and largest among them."""
    spans = _spans(sizes)
    last = len(spans) - 1
    picks = {round(number * last / (_MOST_BUCKETS - 1)) for number in range(_MOST_BUCKETS)}
    for pick in sorted(picks):
        shortest, longest = spans[pick]
        case = f"prompts at the edges of the {longest}-token graph bucket"
        yield Scene((read_padded(SHARED[0], case, longest), read_padded(SHARED[1], case, shortest)))


def _spans(sizes: Sizes) -> list[tuple[int, int]]:
    """Return the shortest and longest image prompt of each bucket that one chunk can fill."""
    room = min(sizes.chunk or sizes.context, sizes.context - _ROOM)
    spans = []
    for smaller, bucket in itertools.pairwise((0, *sizes.buckets)):
        if sizes.plain <= bucket <= room:
            spans.append((max(smaller + 1, sizes.plain), bucket))
    return spans


PROBE = Probe(
    name="buckets",
    finds="graph sizes that overwrite each other",
    scenes=scenes,
    needs=(_GRAPH, IMAGES),
)
