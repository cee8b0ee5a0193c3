"""The `second-turn` probe: a question about the first turn, from the prefix cache and cold."""

from collections.abc import Iterator
from dataclasses import replace

from graphgate.common.drawing import WORDS
from graphgate.steps.probes.fixed.asks import LARGE_PAGE, SHARED, optional_scene, read, recall
from graphgate.steps.probes.probe import Probe
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import Filler


def scenes(sizes: Sizes) -> Iterator[Scene]:
    if not (sizes.is_rehearsal and sizes.image):  # those about an image have text too
        yield _conversations(sizes, [recall(word, "text") for word in sizes.few(WORDS[:2])])
    yield _conversations(sizes, [read(picture, "an image") for picture in sizes.few(SHARED[:2])])


def _conversations(sizes: Sizes, openings: list[Ask]) -> Scene:
    """Follow each opening with a second turn, and with a cold copy of that.

    The first turn is made longer than a page, so that the second hits the cache.
    """
    filler = Filler("turn", LARGE_PAGE + sizes.never_cached)
    asks: list[Ask] = []
    for opening in openings:
        first = len(asks)
        case = f"second turns about {opening.case}"
        second = Ask(("Say that word again.",), opening.expected, case, after=first)
        asks.append(
            replace(opening, parts=(filler, *opening.parts), case="first turns", cache=first)
        )
        asks.append(replace(second, cache=first, echo=first + 2))
        asks.append(replace(second, case=f"cold {case}"))
    return optional_scene(asks)


PROBE = Probe(
    name="second-turn", finds="a later turn that goes wrong on a cache hit", scenes=scenes
)
