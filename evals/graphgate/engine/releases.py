"""Which release of SGLang a version or a checkout belongs to."""

import re

from packaging.version import InvalidVersion, Version

from graphgate.engine import flags
from graphgate.engine.installed import UNKNOWN_VERSION

# The newest release that graphgate knows. It is what is served where there is no SGLang at all.
LEAD = flags.KNOWN_VERSIONS[-1]
TRANSFORMERS = "5.19.0"  # the version of transformers that LEAD pins
# The version of sglang-kernel that each release pins, oldest first. It dates a checkout that has
# no tags.
_KERNEL_PINS = {"0.5.21": "0.4.7", "0.5.22": "0.4.9", "0.5.23": "0.4.10", "1.0.1": "0.4.12"}


def started_from(version: str) -> str:
    """Return the release that a version is, or that a checkout with this version started from.

    `0.5.23.dev4`, `0.5.22-4-g1a2b3c` and `0.5.22+checkout` all started from 0.5.22.
    """
    # pip names a checkout after the release that comes next.
    upcoming = re.match(r"(?P<series>\d+\.\d+)\.(?P<patch>[1-9]\d*)\.dev", version)
    if upcoming:
        return f"{upcoming['series']}.{int(upcoming['patch']) - 1}"
    # Drop what `git describe` adds to a tag, or a label after a `+`.
    return re.sub(r"-\d+-g[0-9a-f]+$|\+.*", "", version)


def of_checkout(claim: str, kernel_pin: str) -> str:
    """Return a checkout's version: the one that it claims, unless its pin shows that it is newer.

    `claim` is what its tags or files say. `kernel_pin` is its requirement of sglang-kernel, such as
    `==0.4.9`.

    A fork's tags stop where it was forked, and a `_version.py` stays as it was at the installation.
    To believe either would excuse the faults of an old release in a new one.
    """
    kernel = _parsed(kernel_pin.removeprefix("=="))
    release_by_pin = None  # the newest release whose kernel is no newer than the checkout's
    for release, pin in _KERNEL_PINS.items():
        if Version(pin) <= kernel:
            release_by_pin = release
    if release_by_pin is None:
        return claim
    if _parsed(started_from(claim)) >= Version(release_by_pin):
        return claim
    is_newer_than_all_known = kernel > Version(_KERNEL_PINS[LEAD])
    if is_newer_than_all_known:
        return UNKNOWN_VERSION
    return as_checkout(release_by_pin)


def as_checkout(version: str) -> str:
    """Return the version that a checkout's server reports, such as `0.5.22+checkout`.

    The label keeps it from being taken for the release itself.
    """
    if version == UNKNOWN_VERSION:
        return version
    return f"{started_from(version)}+checkout"


def _parsed(version: str) -> Version:
    """Parse a version. Text that is not one counts as older than every release."""
    try:
        return Version(version)
    except InvalidVersion:
        return Version("0")
