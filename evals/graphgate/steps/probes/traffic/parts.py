"""Draws the images, clips, fillers and ranks of generated requests."""

import random
from dataclasses import replace

from graphgate.common.drawing import WORDS, Clip, Picture
from graphgate.steps.prompts import Filler

# Those that the OpenAI API names. Some of SGLang's models refuse any other.
_FORMATS = ("PNG", "PNG", "PNG L", "PNG P", "PNG RGBA", "JPEG", "JPEG L", "WEBP", "WEBP", "GIF")
_SMALLEST_SIDE = 8
_LARGEST_SIDE = 1024
_MOST_PIXELS = 400_000
_RANKS = 8  # the player counts round, if the server has fewer


def usual_picture(rng: random.Random) -> Picture:
    """Draw a picture of the size whose tokens were counted on the server."""
    return Picture((rng.choice(WORDS),), texture=_texture(rng))


def any_picture(rng: random.Random) -> Picture:
    """Draw a picture of any size and format."""
    picture = usual_picture(rng)
    width = _side(rng)
    height = min(_side(rng), _MOST_PIXELS // width)
    return replace(picture, size=(width, height), saved_as=rng.choice(_FORMATS))


def clip(rng: random.Random) -> Clip:
    words = rng.sample(WORDS, rng.randint(1, 3))
    width = rng.randint(64, 320)
    height = rng.randint(64, 320)
    return Clip(tuple(words), (width, height), _texture(rng))


def filler(rng: random.Random, most_words: int = 1) -> Filler:
    return Filler(str(rng.getrandbits(30)), rng.randint(1, most_words))


def rank(rng: random.Random) -> int:
    """Draw the DP rank that a request is pinned to."""
    return rng.randrange(_RANKS)


def _side(rng: random.Random) -> int:
    """Draw a width or a height. It is as likely to be short as long, so some images are slivers."""
    ratio = _LARGEST_SIDE / _SMALLEST_SIDE
    side: float = _SMALLEST_SIDE * ratio ** (rng.random() ** 0.6)
    return round(side)


def _texture(rng: random.Random) -> int:
    return rng.getrandbits(30) + 1  # 0 would be a plain background
