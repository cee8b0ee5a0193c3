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
_BLOCKS, _PATCHES = 6, 8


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


@dataclass(frozen=True)
class Clip:
    """A video of one word after another, above a bar that grows with the time."""

    words: tuple[str, ...]
    size: tuple[int, int] = (448, 224)
    texture: int = 0


def video_part(clip: Clip) -> dict[str, object]:
    """As one part of a chat message."""
    return {"type": "video_url", "video_url": {"url": data_url(_gif(clip), "video/gif")}}


@functools.lru_cache(maxsize=64)
def _gif(clip: Clip) -> bytes:
    """A format that Pillow can write and FFmpeg can read."""
    (width, height), frames = clip.size, []
    shown = [word for word in clip.words for _ in range(SECONDS_A_WORD * _FRAMES_A_SECOND)]
    for number, word in enumerate(shown, 1):
        frames.append(frame := _drawn(Picture((word,), clip.size, texture=clip.texture)))
        # Pillow would make one frame of two that are alike.
        frame.paste("gray", (0, height - 4, width * number // len(shown), height))
    timing = {"append_images": frames[1:], "duration": 1000 // _FRAMES_A_SECOND}
    return encode(frames[0], "GIF", save_all=True, **timing)


@functools.lru_cache(maxsize=64)
def png(picture: Picture) -> bytes:
    return encode(_drawn(picture), "PNG")


def _drawn(picture: Picture) -> Image.Image:
    width, height = picture.size
    image = Image.new("RGB", picture.size, picture.background)
    if picture.texture:
        shades = random.Random(picture.texture).choices(range(170, 256), k=3 * _BLOCKS**2)
        blocks = Image.frombytes("RGB", (_BLOCKS, _BLOCKS), bytes(shades))
        image = blocks.resize(picture.size, Image.Resampling.NEAREST)
    for column in range(picture.columns if picture.words else 0):
        words, room = picture.words[column :: picture.columns], width / picture.columns
        points = min(room / 4.2, height / len(words) / 1.5)
        ImageDraw.Draw(image).multiline_text(
            (room * (column + 0.5), height / 2),
            "\n".join(words),
            fill="black",
            font=ImageFont.load_default(max(1, points)),
            anchor="mm",
            align="center",
            spacing=4 if picture.columns == 1 else height / len(words) - points,
            stroke_width=int(points / 45),
        )
    if picture.patch is not None:
        row, column = divmod(picture.patch, _PATCHES)
        left, top = width * column // _PATCHES, height * row // _PATCHES
        box = left, top, left + max(1, width // _PATCHES), top + max(1, height // _PATCHES)
        image.paste(ImageOps.invert(image.crop(box)), box)
    return image


def encode(image: Image.Image, kind: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@functools.lru_cache(maxsize=64)
def encoded(picture: Picture) -> tuple[bytes, str]:
    """As it is sent, with its type."""
    if picture.saved_as == "PNG" and picture.is_turned:
        jpeg, _ = encoded(replace(picture, saved_as="JPEG"))
        return encode(ImageOps.exif_transpose(Image.open(io.BytesIO(jpeg))), "PNG"), "image/png"
    if picture.saved_as == "PNG":
        return png(picture), "image/png"
    kind, _, mode = picture.saved_as.partition(" ")
    image, options = _drawn(picture).convert(mode or "RGB"), dict[str, Any](quality=90)
    if picture.is_turned:
        image, options["exif"] = image.rotate(90, expand=True), Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = 6  # to be turned clockwise
    return encode(image, kind, **options), f"image/{kind.lower()}"


def data_url(data: bytes, mime: str = "image/png") -> str:
    return f"data:{mime};base64,{base64.b64encode(data).decode()}"


def image_part(data: bytes, mime: str = "image/png") -> dict[str, object]:
    """An image as one part of a chat message."""
    return {"type": "image_url", "image_url": {"url": data_url(data, mime)}}
