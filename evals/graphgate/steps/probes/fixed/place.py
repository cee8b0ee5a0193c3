"""The `place` probe: the word in each corner of an image."""

from collections.abc import Iterator

from graphgate.common.drawing import WORDS, Picture
from graphgate.steps.probes.fixed.asks import ONE_WORD, optional_scene
from graphgate.steps.probes.probe import IMAGES, Probe
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes

_CORNERS = ("top left", "top right", "bottom left", "bottom right")


def scenes(sizes: Sizes) -> Iterator[Scene]:
    picture = Picture(WORDS[:4], (672, 448), columns=2)
    asks = []
    for word, corner in zip(picture.words, _CORNERS, strict=True):
        question = f"What word is in the {corner} corner of the image? Answer with the word only."
        asks.append(Ask((picture, question), (word,), "places in an image", max_tokens=ONE_WORD))
    yield optional_scene(sizes.few(asks))


PROBE = Probe(
    name="place", finds="image patches in the wrong place", scenes=scenes, needs=(IMAGES,)
)
