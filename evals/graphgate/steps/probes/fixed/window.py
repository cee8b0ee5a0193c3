"""The `window` probe: an image that has left the sliding window by the time of the question."""

from collections.abc import Iterator

from graphgate.steps.probes.fixed.asks import SHARED, cold_and_again
from graphgate.steps.probes.probe import IMAGES, Probe
from graphgate.steps.probes.scene import Ask, Scene, seed_of
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import READ, Filler


def scenes(sizes: Sizes) -> Iterator[Scene]:
    case = "prompts past the sliding window"
    length = sizes.plain + sizes.window * 3 // 2
    asks = []
    for picture in sizes.few(SHARED[3:6]):
        filler = Filler(f"window {seed_of(picture)}")
        asks.append(Ask((picture, filler, READ), picture.words, case, length))
    yield Scene(cold_and_again(asks))


PROBE = Probe(
    name="window", finds="a stale or misplaced sliding window", scenes=scenes, needs=(IMAGES,)
)
