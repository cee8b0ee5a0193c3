"""The `same-text` probe: prompts that share the prefix cache, and differ only in their image."""

from collections.abc import Iterator
from dataclasses import replace

from graphgate.common.drawing import WORDS, Picture
from graphgate.steps.probes.fixed.asks import FEW_TOKENS, SHARED, optional_scene, read, read_paged
from graphgate.steps.probes.probe import IMAGES, Probe
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes

_CASE = "prompts with the same text and another image"


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Ask five images and then the first again: in short prompts, and in ones a page long."""
    pictures = sizes.few(SHARED[:5], 2)
    short = [replace(read(picture, _CASE), cache=0) for picture in pictures]
    yield Scene((*short, replace(short[0], echo=0)))

    # Under bounded replay one healthy prompt can drift far, so it must not make the median.
    case = f"{_CASE}, a page long"
    paged = [read_paged(sizes, [picture], case) for picture in pictures]
    again = read_paged(sizes, [SHARED[0]], case, hits=True)
    yield Scene((*paged, replace(again, echo=0)))

    # Two of so many are likely to share a hash of up to 10 bits.
    if sizes.drift_only and not (sizes.is_rehearsal or sizes.is_brief):
        small = []
        for word in WORDS:
            ask = read(Picture((word,), (64, 64)), f"{_CASE}, of {len(WORDS)}")
            small.append(replace(ask, cache=0, max_tokens=FEW_TOKENS))
        yield optional_scene(small, for_oracle=False)


PROBE = Probe(
    name="same-text",
    finds="a cache key that ignores the image",
    scenes=scenes,
    needs=(IMAGES,),
    is_easy=True,
)
