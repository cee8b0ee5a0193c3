"""Questions' images: checked once, kept on disk, and converted as each protocol asks."""

import hashlib
import io
import os
import re
import tempfile
import threading
import warnings
import weakref
from dataclasses import dataclass

from PIL import Image, ImageOps, UnidentifiedImageError

from graphgate.common import drawing
from graphgate.questions.refusals import RowError

MAX_PIXELS = 80_000_000
THUMBNAIL_SIDE = 480
_VIDEO = re.compile(rb".{4}(?:ftyp|moov|mdat|wide)|\x1aE\xdf\xa3|RIFF.{4}AVI |GIF8", re.DOTALL)


@dataclass(frozen=True)
class Blob:
    """Where an image or a video lies in a Spool, with a digest of its bytes."""

    digest: str
    offset: int
    size: int


class Spool:
    """Keeps bytes in a nameless temporary file: memory stays flat, and a kill leaves nothing."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with this object
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, data: bytes) -> Blob:
        with self._lock:
            offset = self._file.tell()
            self._file.write(data)
            self._file.flush()
        return Blob(hashlib.sha256(data).hexdigest()[:24], offset, len(data))

    def get(self, blob: Blob) -> bytes:
        return os.pread(self._file.fileno(), blob.size, blob.offset)


def verify(data: bytes) -> None:
    """Raise RowError for an image that is corrupt, or too large to decode."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.verify()  # its checksums, which decoding skips
            Image.open(io.BytesIO(data)).load()
    except Image.DecompressionBombError:
        raise RowError(f"is over the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise RowError("is corrupt, or not an image") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise RowError("is corrupt ({})", error) from error


def verify_video(data: bytes) -> None:
    """Raise RowError if the bytes do not start as a video does. Only the server decodes them."""
    if not _VIDEO.match(data):
        raise RowError("is not an MP4, MOV, WebM, MKV, AVI or GIF video")


def _decode(data: bytes) -> Image.Image:
    """Open an image, turned upright as its EXIF data says."""
    return ImageOps.exif_transpose(Image.open(io.BytesIO(data)))


def _on_white(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image.convert("RGB")
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def alpha_dropped(data: bytes) -> bytes:
    """Return the PNG that sgl-eval sends, which shows the colours under transparent pixels."""
    return drawing.encode(_decode(data).convert("RGB"), "PNG")


def on_white(data: bytes) -> bytes:
    """Return an image as an RGB PNG on white. One that needs no change is returned itself."""
    with Image.open(io.BytesIO(data)) as image:
        fit_as_it_is = image.format == "PNG" and image.mode == "RGB" and "exif" not in image.info
        if fit_as_it_is and not image.has_transparency_data:
            return data
    return drawing.encode(_on_white(_decode(data)), "PNG", compress_level=3)


def mime(data: bytes) -> str:
    with Image.open(io.BytesIO(data)) as image:
        return Image.MIME.get(image.format or "", "application/octet-stream")


def thumbnail(data: bytes, shrink: float = 1) -> bytes:
    """Return a small JPEG of an image. `shrink` divides its sides further."""
    image = _on_white(_decode(data))
    side = max(1, int(min(THUMBNAIL_SIDE, max(image.size)) / shrink))
    image.thumbnail((side, side))
    return drawing.encode(image, "JPEG", quality=70)
