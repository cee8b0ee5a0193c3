"""Images with a known content, drawn on the spot, for the probes and the `drawn` eval."""

import base64
import functools
import io
import random
from dataclasses import dataclass, replace
from typing import Any

from PIL import ExifTags, Image, ImageDraw, ImageFont, ImageOps

# Nouns that no model would say by chance when asked what an image shows.
WORDS = tuple(
    """TIGER LEMON PIANO RIVER HORSE BREAD CANDY MUSIC HOUSE APPLE CHAIR SNAKE TRAIN PIZZA ROBOT
    BEACH EAGLE HONEY MANGO OCEAN PANDA QUEEN RADIO SHEEP TRUCK WHALE ZEBRA CAMEL DANCE FLUTE
    GRAPE HOTEL JUICE KNIFE MOUSE NURSE ONION PEACH SALAD SUGAR TULIP WHEEL BACON CROWN DAISY
    FENCE GHOST MELON""".split()  # noqa: SIM905
)


SECONDS_A_WORD = 2  # in a clip
_FRAMES_A_SECOND = 4  # twice what SGLang keeps, so that it has to choose
FRAMES_A_WORD = SECONDS_A_WORD * _FRAMES_A_SECOND
_BLOCKS = 6  # along each side of a texture
_PATCHES = 8  # along each side of the grid in which one cell may be inverted


@dataclass(frozen=True)
class Dot:
    """One channel of one pixel, which is inverted."""

    x: int
    y: int
    channel: int


@dataclass(frozen=True)
class Picture:
    """Words in large black letters, on a light background."""

    words: tuple[str, ...]
    size: tuple[int, int] = (448, 448)
    background: str = "white"
    saved_as: str = "PNG"  # Pillow's name of a format, and after a space that of a mode
    # A JPEG that lies on its side, with the tag that sets it upright. A PNG is what that shows.
    is_turned: bool = False
    columns: int = 1
    texture: int = 0  # the seed of pale blocks of colour, which take the background's place
    patch: int | None = None  # which of 8 by 8 cells is inverted
    dot: Dot | None = None


@dataclass(frozen=True)
class Clip:
    """A video of one word after another, above a bar that grows with the time."""

    words: tuple[str, ...]
    size: tuple[int, int] = (448, 224)
    texture: int = 0
    dot: Dot | None = None
    dotted_frames: tuple[int, ...] = ()  # those that have the dot, counted from 0


def video_part(clip: Clip) -> dict[str, object]:
    """Return a clip as one part of a chat message."""
    return {"type": "video_url", "video_url": {"url": data_url(_gif(clip), "video/gif")}}


@functools.lru_cache(maxsize=64)
def _gif(clip: Clip) -> bytes:
    """Draw a clip as a GIF, which is a format that Pillow can write and FFmpeg can read."""
    width, height = clip.size
    frame_words = []
    for word in clip.words:
        frame_words += [word] * FRAMES_A_WORD
    frames = []
    for number, word in enumerate(frame_words, 1):
        frame = _drawn(Picture((word,), clip.size, texture=clip.texture))
        # The bar sets the frames apart, as Pillow would make one frame of two that are alike.
        bar_width = width * number // len(frame_words)
        frame.paste("gray", (0, height - 4, bar_width, height))
        if clip.dot and number - 1 in clip.dotted_frames:
            _invert_dot(frame, clip.dot)
        frames.append(frame)
    milliseconds = 1000 // _FRAMES_A_SECOND
    return encode(frames[0], "GIF", save_all=True, append_images=frames[1:], duration=milliseconds)


@functools.lru_cache(maxsize=64)
def png(picture: Picture) -> bytes:
    return encode(_drawn(picture), "PNG")


def _drawn(picture: Picture) -> Image.Image:
    image = Image.new("RGB", picture.size, picture.background)
    if picture.texture:
        shades = random.Random(picture.texture).choices(range(170, 256), k=3 * _BLOCKS**2)
        blocks = Image.frombytes("RGB", (_BLOCKS, _BLOCKS), bytes(shades))
        image = blocks.resize(picture.size, Image.Resampling.NEAREST)
    if picture.words:
        for column in range(picture.columns):
            _write_column(image, picture, column)
    if picture.patch is not None:
        _invert_cell(image, picture.patch)
    if picture.dot:
        _invert_dot(image, picture.dot)
    return image


def _invert_dot(image: Image.Image, dot: Dot) -> None:
    """Invert one channel of one pixel."""
    box = (dot.x, dot.y, dot.x + 1, dot.y + 1)
    colour = bytearray(image.crop(box).tobytes())
    colour[dot.channel] ^= 0xFF
    image.paste(tuple(colour), box)


def _write_column(image: Image.Image, picture: Picture, column: int) -> None:
    """Write one column's share of the words, one below the other, as large as they fit."""
    width, height = picture.size
    words = picture.words[column :: picture.columns]
    column_width = width / picture.columns
    line_height = height / len(words)
    points = min(column_width / 4.2, line_height / 1.5)
    ImageDraw.Draw(image).multiline_text(
        (column_width * (column + 0.5), height / 2),
        "\n".join(words),
        fill="black",
        font=ImageFont.load_default(max(1, points)),
        anchor="mm",
        align="center",
        spacing=4 if picture.columns == 1 else line_height - points,
        stroke_width=int(points / 45),
    )


def _invert_cell(image: Image.Image, cell: int) -> None:
    """Invert the colours in one cell of the grid, whose cells are counted row by row."""
    width, height = image.size
    row, column = divmod(cell, _PATCHES)
    left = width * column // _PATCHES
    top = height * row // _PATCHES
    right = left + max(1, width // _PATCHES)
    bottom = top + max(1, height // _PATCHES)
    box = (left, top, right, bottom)
    image.paste(ImageOps.invert(image.crop(box)), box)


def encode(image: Image.Image, kind: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@functools.lru_cache(maxsize=64)
def encoded(picture: Picture) -> tuple[bytes, str]:
    """Return a picture's bytes as they are sent, and their MIME type."""
    if picture.saved_as == "PNG" and picture.is_turned:
        jpeg, _ = encoded(replace(picture, saved_as="JPEG"))
        upright = ImageOps.exif_transpose(Image.open(io.BytesIO(jpeg)))
        return encode(upright, "PNG"), "image/png"
    if picture.saved_as == "PNG":
        return png(picture), "image/png"
    kind, _, mode = picture.saved_as.partition(" ")
    image = _drawn(picture).convert(mode or "RGB")
    options: dict[str, Any] = {"quality": 90}
    if picture.is_turned:
        image = image.rotate(90, expand=True)
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = 6  # to be turned clockwise
    return encode(image, kind, **options), f"image/{kind.lower()}"


def data_url(data: bytes, mime: str = "image/png") -> str:
    return f"data:{mime};base64,{base64.b64encode(data).decode()}"


def image_part(data: bytes, mime: str = "image/png") -> dict[str, object]:
    """Return an image as one part of a chat message."""
    return {"type": "image_url", "image_url": {"url": data_url(data, mime)}}
