"""How the scripted model reads graphgate's drawn images.

It is imported at the first image, as Pillow would slow the start of servers that see none.
"""

import base64
import functools
import io
import itertools

from PIL import Image, ImageChops, ImageColor, ImageOps, ImageSequence

from graphgate.common.drawing import WORDS, Picture, data_url, encode, png

DRAWN_NUMBERS = (876, 365, 514)  # those of the first 12 questions of `drawn`
draw = functools.cache(png)  # there are more candidates than its own cache holds


COLOURS = {
    ImageColor.getrgb(name): name for name in ("red", "green", "blue", "yellow", "purple", "orange")
}


def sketch(data):
    return ImageOps.autocontrast(Image.open(io.BytesIO(data)).convert("L").resize((56, 56)))


@functools.cache
def sketches(size):
    return {word: sketch(draw(Picture((word,), size))) for word in WORDS}


def nearest(data, size):
    own, known = sketch(data), sketches(size)
    gaps = {word: sum(ImageChops.difference(own, known[word]).tobytes()) for word in WORDS}
    return min(gaps, key=gaps.get)


def frames(video):
    for frame in ImageSequence.Iterator(video):
        yield "nothing" if is_textured(frame) else nearest(encode(frame, "PNG"), frame.size)


def is_textured(image):
    """Such images are `traffic`'s, which has no known answers."""
    return image.convert("RGB").getpixel((0, 0)) != image.convert("RGB").getpixel((-1, 0))


def recognise(url):
    """Return the words that an image shows, and its size, by drawing the candidates again."""
    data = base64.b64decode(url.partition(",")[2])
    image = Image.open(io.BytesIO(data))
    size = image.size
    if getattr(image, "is_animated", False):
        return tuple(word for word, _ in itertools.groupby(frames(image))), size
    if is_textured(image):
        return (), size
    if size == (448, 448) and (colour := COLOURS.get(image.getpixel((0, 0)))):
        return (colour.upper(),), size
    if image.format == "JPEG" or size == (112, 112):
        return (nearest(data, size),), size
    lists = (WORDS[start : start + 6] for start in range(len(WORDS)))
    numbers = ((str(number),) for number in DRAWN_NUMBERS)
    if data == draw(Picture(WORDS[:4], (672, 448), columns=2)):
        return WORDS[:4], size
    candidates = itertools.chain(((word,) for word in WORDS), lists, numbers)
    candidates = candidates if 200 < size[0] < 1400 else ()
    return next((words for words in candidates if draw(Picture(words, size)) == data), ()), size


def plain_image(colour):
    """Return the URL of an image that is all of one colour."""
    return data_url(draw(Picture((), background=colour)))
