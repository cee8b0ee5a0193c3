"""The `adapters` probe: a server's LoRA adapters and its own model, in one batch and one cache."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from graphgate.steps.probes.fixed.asks import LARGE_PAGE, SHARED, optional_scene
from graphgate.steps.probes.judge.adapters import AdapterJudge
from graphgate.steps.probes.probe import Probe, ServerNeed
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import MOST_ADAPTERS, Filler

_FEW = 4  # so many of the models are asked the prompts that cost more
_STORY = "Write a story about a tiger."
_DESCRIBE = "Describe the image."
_CAPS = (30, 45, 20, 35)  # by model, so that the requests of a batch end at different times
_ALONE = "adapters that are asked one at a time"
_PAST_THE_EDGE = 24  # tokens
_ROOM = 128  # tokens of the context that are left for a reply

Model = str | None  # an adapter's name, or None for the model itself


def scenes(sizes: Sizes) -> Iterator[Scene]:
    models = [None, *sizes.adapters[:MOST_ADAPTERS]]
    few = models[:_FEW]
    story = Ask((_STORY,), (), _ALONE)
    length = min(max(sizes.chunk, LARGE_PAGE) + _PAST_THE_EDGE, sizes.context - _ROOM)
    chunked = Ask((Filler("adapters"), _STORY), (), _ALONE, length)
    texts = [*_for_each(story, models), *_for_each(chunked, few[::-1])]
    yield _alone_and_together(texts, "adapters that share a batch")

    pictured = _for_each(Ask((SHARED[0], _DESCRIBE), (), _ALONE), few)
    yield _alone_and_together(pictured, "adapters that share a batch and an image")
    yield _one_cache(sizes, few)


def _for_each(ask: Ask, models: Sequence[Model]) -> list[Ask]:
    """Put one prompt to each of these models."""
    asks = []
    for number, model in enumerate(models):
        asks.append(replace(ask, adapter=model, max_tokens=_CAPS[number % len(_CAPS)]))
    return asks


def _alone_and_together(alone: list[Ask], case: str) -> Scene:
    """Send these requests one at a time, and then at once."""
    together = [replace(ask, case=case, echo=index, wave=0) for index, ask in enumerate(alone)]
    return optional_scene([*alone, *together])


def _one_cache(sizes: Sizes, models: list[Model]) -> Scene:
    """Put one prompt to each model cold, then in one cache, and then again, all at once.

    A model must not go on from what another left in the cache, and must find what it left itself.
    """
    page = max(sizes.page, LARGE_PAGE)
    prompt = Ask((Filler("adapters in a cache"), _STORY), (), _ALONE, page + _PAST_THE_EDGE)
    cold = [replace(ask, max_tokens=15) for ask in _for_each(prompt, models)]
    must_be_cached = page // 2
    if sizes.recurrent or sizes.never_cached:
        must_be_cached = 0
    first = []
    again = []
    for index, ask in enumerate(cold):
        shared = replace(ask, case="adapters that share the prefix cache", echo=index, cache=0)
        first.append(shared)
        again.append(replace(shared, wave=0, cached=must_be_cached))
    return optional_scene([*cold, *first, *again])


PROBE = Probe(
    name="adapters",
    finds="a LoRA adapter that does nothing, or that reaches another's request",
    scenes=scenes,
    needs=(ServerNeed("it has no LoRA adapters", lambda sizes, _server: bool(sizes.adapters)),),
    judge=AdapterJudge,
    is_occasional=True,
)
