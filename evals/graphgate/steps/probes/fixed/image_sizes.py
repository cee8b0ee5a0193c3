"""The `image-sizes` probe: a small image, a large one, and then new small ones."""

from collections.abc import Iterator

from graphgate.common.drawing import WORDS, Picture
from graphgate.steps.probes.fixed.asks import read
from graphgate.steps.probes.probe import IMAGES, Probe
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes

_SIDES = (224, 1344, 224, 224, 448)


def scenes(sizes: Sizes) -> Iterator[Scene]:
    asks = []
    for word, side in zip(WORDS[8:13], _SIDES, strict=True):
        asks.append(read(Picture((word,), (side, side)), "small images around a large one"))
    yield Scene(tuple(sizes.few(asks, 3)))


PROBE = Probe(
    name="image-sizes",
    finds="a workspace that moves under older graphs",
    scenes=scenes,
    needs=(IMAGES,),
    is_easy=True,
)
