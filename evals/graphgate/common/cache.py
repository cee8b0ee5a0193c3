"""Folders that are kept between runs. Several runs may use the cache at once."""

import contextlib
import errno
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from graphgate.common import files
from graphgate.errors import GraphgateError

_KEPT_SECONDS = 14 * 24 * 3600  # since the last use
_CHECKSUM = ".checksum"
_FULL_BYTES = 16 * 2**20  # with less free than this, the disk is why a write failed


def folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "graphgate"


def is_whole(entry: Path) -> bool:
    """Say whether an entry, or a copy of one, is there and is just as it was stored."""
    with contextlib.suppress(OSError):
        return (entry / _CHECKSUM).read_bytes() == _checksum(entry)
    return False


def _checksum(entry: Path) -> bytes:
    # A library is a link to one that may be rebuilt, and is no part of what was stored.
    return files.digest_of_folder(entry, skip=(_CHECKSUM, "*.so")).encode()


def store(entry: Path, write: Callable[[Path], object]) -> None:
    """Have `write` make a folder, and put that in the entry's place.

    Readers see no half-written entry.
    """
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        draft = Path(scratch, "new")
        with _naming_a_full_disk(entry.parent):
            write(draft)
            (draft / _CHECKSUM).write_bytes(_checksum(draft))
        # If another run has just stored the same, it may be using that.
        if not (is_whole(entry) and _checksum(entry) == _checksum(draft)):
            with contextlib.suppress(OSError):
                entry.rename(Path(scratch, "old"))
            with contextlib.suppress(OSError):
                draft.rename(entry)


@contextlib.contextmanager
def _naming_a_full_disk(within: Path) -> Iterator[None]:
    """Raise OSError with the real cause. Git and pip each have their own words for it, or none."""
    try:
        yield
    except (OSError, GraphgateError) as error:
        if shutil.disk_usage(within).free >= _FULL_BYTES:
            raise
        cause = f"there is no space left for the cache in {folder()}"
        raise OSError(errno.ENOSPC, f"{cause}. Free some, or set XDG_CACHE_HOME") from error


def mark_used(entry: Path) -> None:
    """Keep this entry, and remove those beside it that nobody has used for two weeks."""
    with contextlib.suppress(OSError):
        os.utime(entry)
    for other in entry.parent.iterdir():
        with contextlib.suppress(OSError):
            if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(other)
