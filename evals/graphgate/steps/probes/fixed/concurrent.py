"""The `concurrent` probe: requests that share a batch, beside the same ones sent alone."""

from collections.abc import Iterator
from dataclasses import replace

from graphgate.common.drawing import WORDS, Picture
from graphgate.steps.probes.fixed.asks import ONE_WORD, SHARED, read, recall
from graphgate.steps.probes.probe import IMAGES, Probe
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes

_CROWD = 24
_REHEARSED_CROWD = 10  # more than the largest batch of a rehearsal's decode graph
_ALONE = "images sent one at a time"


def scenes(sizes: Sizes) -> Iterator[Scene]:
    yield _new_images_at_once(sizes)
    yield _mixed_batches(sizes)


def _new_images_at_once(sizes: Sizes) -> Scene:
    """Send images at once, while the vision encoder has not seen them, and then one at a time."""
    pictures = [Picture((word,)) for word in sizes.few(WORDS[13:19], 2)]
    together = []
    for index, picture in enumerate(pictures):
        ask = read(picture, "images sent at once")
        together.append(replace(ask, wave=0, echo=len(pictures) + index))
    alone = [read(picture, _ALONE) for picture in pictures]
    return Scene((*together, *alone))


def _mixed_batches(sizes: Sizes) -> Scene:
    """Send images one at a time, then in a batch with text-only requests, and then in a crowd."""
    alone = [read(picture, _ALONE) for picture in sizes.few(SHARED, 2)]
    asks = list(alone)
    case = "images that share a batch with text-only requests"
    for index, word in enumerate(sizes.few(WORDS[43:47], 2)):
        asks.append(replace(recall(word, "text that shares a batch with images"), wave=1))
        asks.append(replace(alone[index], case=case, echo=index, wave=1))
    crowd = sizes.few(range(_CROWD), _REHEARSED_CROWD)
    case = f"images with {len(crowd)} requests in flight"
    for number in crowd:
        index = number % len(alone)
        asks.append(replace(alone[index], case=case, echo=index, wave=2))
    return Scene(tuple(replace(ask, max_tokens=ONE_WORD) for ask in asks))


PROBE = Probe(
    name="concurrent",
    finds="leaks between the requests of a batch",
    scenes=scenes,
    needs=(IMAGES,),
    is_easy=True,
)
