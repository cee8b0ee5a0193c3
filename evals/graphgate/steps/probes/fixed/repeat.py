"""The `repeat` probe: each prompt cold, and then from the prefix cache."""

from collections.abc import Iterator
from dataclasses import replace

from graphgate.steps.probes.fixed.asks import SHARED, cold_and_again, read, read_paged
from graphgate.steps.probes.probe import IMAGES, Probe
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Repeat short prompts, and then ones a page long, which must hit the cache."""
    pictures = sizes.few(SHARED[:3])
    yield Scene(cold_and_again(read(picture, "repeated prompts") for picture in pictures))

    case = "repeated prompts, a page long"
    asks: list[Ask] = []
    for picture in sizes.few(SHARED[:5]):
        index_of_cold = len(asks)
        cold = read_paged(sizes, [picture], case)
        again = read_paged(sizes, [picture], case, hits=True)
        asks.append(replace(cold, cache=index_of_cold))
        asks.append(replace(again, cache=index_of_cold, echo=index_of_cold))
    yield Scene(tuple(asks))


PROBE = Probe(
    name="repeat",
    finds="stale state after a cache hit",
    scenes=scenes,
    needs=(IMAGES,),
    is_easy=True,
)
