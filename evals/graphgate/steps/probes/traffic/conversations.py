"""Draws short conversations: a few requests, most of which take something from an earlier one."""

import random
from dataclasses import replace

from graphgate.common.drawing import Picture
from graphgate.steps.probes.copies import LONG_ANSWER, SHORT_ANSWER, describe
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import parts
from graphgate.steps.prompts import READ, Part

_STORY = "Describe what you were shown, and then write a long story about it."
_MEDIA_COUNTS = (0, 1, 1, 1, 2, 3)
_DELAYS = (0, 0, 0.02, 0.1)  # in seconds, like the next
_PATIENCE = (0.02, 0.05, 0.1)
_PATCHES = 64


def draw(rng: random.Random, sizes: Sizes) -> list[Ask]:
    """Draw the requests of one scene."""
    has_video = bool(sizes.has_video and sizes.image) and rng.random() < 0.25
    asks: list[Ask] = []
    wave = 0
    for index in range(rng.randint(3, 6)):
        ask = _new_request(rng, sizes, has_video)
        answered = [number for number, other in enumerate(asks) if other.gives_up is None]
        if answered and rng.random() < 0.7:
            ask = _related(rng, ask, asks, rng.choice(answered))
        if ask.after is not None or rng.random() < 0.4:
            wave += 1  # it waits for those before it
        else:
            ask = replace(ask, delay=rng.choice(_DELAYS))
        if index and ask.like is None and rng.random() < 0.1:
            ask = replace(ask, max_tokens=LONG_ANSWER, gives_up=rng.choice(_PATIENCE))
        asks.append(_with_a_manner(rng, replace(ask, wave=wave)))
    return _finished(asks)


def _new_request(rng: random.Random, sizes: Sizes, has_video: bool) -> Ask:
    """Draw a request that owes nothing to any other."""
    question = READ
    cap = SHORT_ANSWER
    if rng.random() < 0.2:
        question = _STORY
        cap = LONG_ANSWER
    prompt = (*_media(rng, sizes, has_video), question)
    return Ask(prompt, (), "", max_tokens=cap, cache=0, rank=parts.rank(rng))


def _media(rng: random.Random, sizes: Sizes, has_video: bool) -> list[Part]:
    """Draw what comes before the question: images and clips, with fillers between some."""
    count = 0
    if sizes.image:
        count = rng.choice(_MEDIA_COUNTS)
    media: list[Part] = []
    for _ in range(count):
        if rng.random() < 0.5:
            media.append(parts.filler(rng, 60))
        if has_video and rng.random() < 0.5:
            media.append(parts.clip(rng))
        else:
            media.append(parts.any_picture(rng))
    if rng.random() < 0.5 or not sizes.image:
        media.append(parts.filler(rng, 200))
    return media


def _related(rng: random.Random, new: Ask, asks: list[Ask], index: int) -> Ask:
    """Turn a new request into a relative of an earlier one.

    That is its next turn, or itself with one patch changed, or its start with another end.
    """
    earlier = asks[index]
    new = replace(new, rank=earlier.rank)
    choice = rng.random()
    if choice < 0.35 or earlier.after is not None:
        return replace(new, after=index)
    pictures = [part for part in earlier.parts if isinstance(part, Picture) and part.patch is None]
    if choice < 0.7 and pictures:
        picture = rng.choice(pictures)
        prompt = list(earlier.parts)
        prompt[prompt.index(picture)] = replace(picture, patch=rng.randrange(_PATCHES))
        return replace(new, parts=tuple(prompt), max_tokens=earlier.max_tokens, like=index)
    start = earlier.parts[: rng.randint(1, len(earlier.parts))]
    return replace(new, parts=start + new.parts[-2:])


def _with_a_manner(rng: random.Random, ask: Ask) -> Ask:
    """Draw how the reply is to come: streamed or whole, and with log-probabilities or without."""
    streams = rng.random() < 0.3
    has_logprobs = rng.random() < 0.8
    return replace(ask, streams=streams, has_logprobs=has_logprobs)


def _finished(asks: list[Ask]) -> list[Ask]:
    """Take each request that is alone in its wave out of it, and describe every request."""
    waves = [ask.wave for ask in asks]
    finished = []
    for ask in asks:
        if waves.count(ask.wave) == 1:
            ask = replace(ask, wave=None, delay=0)
        finished.append(replace(ask, case=describe(ask)))
    return finished
