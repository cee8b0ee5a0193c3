"""The `jpeg` probe. SGLang decodes JPEG apart from other formats, on the GPU."""

from collections.abc import Iterator
from dataclasses import replace

from graphgate.common.drawing import Picture
from graphgate.steps.probes.fixed.asks import ONE_WORD, SHARED, optional_scene, read
from graphgate.steps.probes.probe import IMAGES, Probe
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Ask for the same words in PNG and JPEG images. Random weights get a rotated JPEG too."""
    as_png = []
    as_jpeg = []
    for index, picture in enumerate(sizes.few(SHARED[:4])):
        as_png.append(replace(read(picture, "PNG images"), max_tokens=ONE_WORD))
        ask = read(replace(picture, saved_as="JPEG"), "JPEG images")
        as_jpeg.append(replace(ask, max_tokens=ONE_WORD, like=index))
    yield Scene((*as_png, *as_jpeg), controlled=False)
    if sizes.drift_only:  # a model that reads would be at a loss wherever the tag is ignored
        yield _rotation()


def _rotation() -> Scene:
    """Make a scene of a JPEG that its EXIF tag sets upright, and of the upright pixels."""
    turned = Picture(SHARED[0].words, (448, 224), saved_as="JPEG", is_turned=True)
    tagged = replace(read(turned, "a JPEG with an EXIF rotation"), like=1)
    upright = read(replace(turned, saved_as="PNG"), "the upright pixels of a JPEG")
    return replace(optional_scene([tagged, upright], for_oracle=False), only_warns=True)


PROBE = Probe(
    name="jpeg", finds="a broken JPEG decoder", scenes=scenes, needs=(IMAGES,), is_easy=True
)
