"""The `multi-image` probe: several images in one prompt, in different orders and sizes."""

from collections.abc import Iterator

from graphgate.common.drawing import WORDS, Picture
from graphgate.steps.probes.fixed.asks import SHARED, read_each
from graphgate.steps.probes.probe import IMAGES, Probe
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes

_HEIGHT = 224


def scenes(sizes: Sizes) -> Iterator[Scene]:
    a, b, c = SHARED[:3]
    case = "prompts with several images"
    several = (
        read_each([a, b], case),
        read_each([b, a], case),
        read_each([c, a, b], case),
        read_each([_wide(WORDS[19], 448), _wide(WORDS[20], 448)], case),
        read_each([_wide(WORDS[21], 224), _wide(WORDS[22], 672)], case),
    )
    yield Scene(tuple(sizes.few(several, 2)))

    # The same sizes in the other order are the one split that every processor counts alike.
    case = "prompts with equal totals of image tokens, split differently"
    narrow_first = read_each([_wide(WORDS[39], 224), _wide(WORDS[40], 672)], case)
    narrow_last = read_each([_wide(WORDS[41], 672), _wide(WORDS[42], 224)], case)
    yield Scene((narrow_first, narrow_last))


def _wide(word: str, width: int) -> Picture:
    return Picture((word,), (width, _HEIGHT))


PROBE = Probe(name="multi-image", finds="images that change places", scenes=scenes, needs=(IMAGES,))
