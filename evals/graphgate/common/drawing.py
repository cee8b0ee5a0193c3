"""Images with a known content, drawn on the spot, for the probes and the `drawn` eval."""

import base64
import functools
import io
from dataclasses import dataclass
from typing import Any

from PIL import ExifTags, Image, ImageDraw, ImageFont

# Nouns that no model would say by chance when asked what an image shows.
WORDS = tuple(
    """TIGER LEMON PIANO RIVER HORSE BREAD CANDY MUSIC HOUSE APPLE CHAIR SNAKE TRAIN PIZZA ROBOT
    BEACH EAGLE HONEY MANGO OCEAN PANDA QUEEN RADIO SHEEP TRUCK WHALE ZEBRA CAMEL DANCE FLUTE
    GRAPE HOTEL JUICE KNIFE MOUSE NURSE ONION PEACH SALAD SUGAR TULIP WHEEL BACON CROWN DAISY
    FENCE GHOST MELON""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Picture:
    """Words in large black letters, one on each line, on a plain background."""

    words: tuple[str, ...]
    size: tuple[int, int] = (448, 448)
    background: str = "white"
    as_jpeg: bool = False
    is_turned: bool = False  # a JPEG that lies on its side, with the tag that sets it upright


@dataclass(frozen=True)
class Clip:
    """A video of one word a frame, at two frames a second."""

    words: tuple[str, ...]


def video_part(clip: Clip) -> dict[str, object]:
    """As one part of a chat message. It is a GIF, which Pillow can write and FFmpeg can read."""
    first, *rest = (
        Image.open(io.BytesIO(png(Picture((word,), (448, 224))))) for word in clip.words
    )
    data = encode(first, "GIF", save_all=True, append_images=rest, duration=500)
    return {"type": "video_url", "video_url": {"url": data_url(data, "video/gif")}}


@functools.lru_cache(maxsize=64)
def png(picture: Picture) -> bytes:
    width, height = picture.size
    image = Image.new("RGB", picture.size, picture.background)
    if picture.words:
        points = min(width / 4.2, height / len(picture.words) / 1.5)
        ImageDraw.Draw(image).multiline_text(
            (width / 2, height / 2),
            "\n".join(picture.words),
            fill="black",
            font=ImageFont.load_default(max(1, points)),
            anchor="mm",
            align="center",
            stroke_width=int(points / 45),
        )
    return encode(image, "PNG")


def encode(image: Image.Image, kind: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def encoded(picture: Picture) -> tuple[bytes, str]:
    """As it is sent, with its type."""
    if not picture.as_jpeg:
        return png(picture), "image/png"
    image: Image.Image = Image.open(io.BytesIO(png(picture)))
    if not picture.is_turned:
        return encode(image, "JPEG", quality=90), "image/jpeg"
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6  # to be turned clockwise
    return encode(image.rotate(90, expand=True), "JPEG", quality=90, exif=tags), "image/jpeg"


def data_url(data: bytes, mime: str = "image/png") -> str:
    return f"data:{mime};base64,{base64.b64encode(data).decode()}"


def image_part(data: bytes, mime: str = "image/png") -> dict[str, object]:
    """An image as one part of a chat message."""
    return {"type": "image_url", "image_url": {"url": data_url(data, mime)}}
