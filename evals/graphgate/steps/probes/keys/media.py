"""Images and videos that a hash takes for each other, if it leaves out a part of them."""

from collections.abc import Iterator
from dataclasses import replace

from graphgate.common.drawing import FRAMES_A_WORD, WORDS, Clip, Dot, Picture
from graphgate.steps.probes.copies import ANY_REFUSAL
from graphgate.steps.probes.keys.series import later, one_token, original, series
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import READ, Filler, Part

_SIDE = 64  # pixels. In so small an image, one of them moves the answer
_RED = 0
_GREEN = 1
_BLUE = 2
# A bitmap's file keeps its length, and differs in one byte.
_SMALL = Picture((), (_SIDE, _SIDE), saved_as="BMP")
_LARGE = Picture((), saved_as="BMP")
_WIDE = Picture((), (2 * _SIDE, _SIDE), "tan")
_TALL = Picture((), (_SIDE, 2 * _SIDE), "tan")
_SHORT_CLIP = Clip(WORDS[:1], (_SIDE, _SIDE))
_LARGE_CLIP = Clip(WORDS[:1], (224, 224))  # over a megabyte of features
_DOTS = {
    "the red of its first pixel": Dot(0, 0, _RED),
    "the green of one inner pixel": Dot(37, 11, _GREEN),
    "the blue of its last pixel": Dot(_SIDE - 1, _SIDE - 1, _BLUE),
}
# One for each of a short clip's four pairs of frames, of which SGLang keeps one frame.
_DOTS_IN_TIME = (Dot(0, 0, _RED), Dot(37, 11, _GREEN), Dot(10, 53, _BLUE), Dot(63, 58, _BLUE))
_TAIL = Filler("keys", 24)  # so that a hit on a whole prompt is longer than any rightful one
_TIMESTAMP = 16  # tokens that may stand before a video's first frame, at most


def scenes(sizes: Sizes) -> Iterator[Scene]:
    """Give a scene of images, and one of videos if the model takes them."""
    if not sizes.image:
        return
    yield series(_images(sizes))
    if sizes.has_video:  # a server without FFmpeg may answer with any status
        yield replace(series(_videos(sizes)), refusals=ANY_REFUSAL)


def _images(sizes: Sizes) -> Iterator[Ask]:
    """Vary a pixel, the salt, the shape, and each place in a list of images."""
    first = _showing("a blank image", _SMALL)
    yield original(first)
    yield replace(first, case="a cached image under another salt", cache=1, most_cached=0)
    for part, dot in _DOTS.items():
        yield _stranger(sizes, f"an image that differs only in {part}", replace(_SMALL, dot=dot))
    moved = replace(_SMALL, dot=Dot(_SIDE // 2, _SIDE // 2, _RED))  # which no sum can tell
    yield later(_stranger(sizes, "an image that differs only in the place of one pixel", moved))
    yield original(_showing("a large blank image", _LARGE))
    dotted = replace(_LARGE, dot=Dot(277, 283, _GREEN))
    yield _stranger(sizes, "a large image that differs only in one pixel", dotted)
    # A model of one resolution rightly makes the same of these two, so only drift can tell.
    yield original(_showing("a wide image", _WIDE))
    yield _showing("an image that differs only in its shape", _TALL)

    a, b, c = (replace(_SMALL, dot=Dot(column, 20, _BLUE)) for column in (5, 26, 47))
    yield original(_showing("two images that differ only in one pixel", a, b))
    yield _stranger(sizes, "two images that differ only in their order", b, a)
    yield _stranger(sizes, "two images of which only the first is new", c, b)
    yield _showing("two images of which only the second is new", a, c)


def _videos(sizes: Sizes) -> Iterator[Ask]:
    """Vary one pixel of one frame. A model may rightly skip that frame, so only drift can tell."""
    yield original(_showing("a short video", _SHORT_CLIP))
    for number, dot in enumerate(_DOTS_IN_TIME):
        clip = replace(_SHORT_CLIP, dot=dot, dotted_frames=(2 * number, 2 * number + 1))
        yield _showing(f"a video that differs only in one pixel of frame {number + 1}", clip)
    yield original(_showing("a large video", _LARGE_CLIP))
    every_frame = tuple(range(FRAMES_A_WORD))
    dotted = replace(_LARGE_CLIP, dot=Dot(139, 45, _GREEN), dotted_frames=every_frame)
    yield _stranger(sizes, "a large video that differs only in one pixel", dotted)
    # Beside a video, SGLang knows an image by its features alone, and not by its file too.
    yield original(_showing("a wide image beside a video", _WIDE, _SHORT_CLIP))
    yield _showing("an image beside a video that differs only in its shape", _TALL, _SHORT_CLIP)


def _showing(case: str, *media: Part) -> Ask:
    """Ask about these images or videos."""
    return one_token(case, *media, _TAIL, READ)


def _stranger(sizes: Sizes, case: str, *media: Part) -> Ask:
    """Ask about media that no prompt began with, so that only the template's start is cached."""
    return replace(_showing(case, *media), most_cached=sizes.plain - sizes.image + _TIMESTAMP)
