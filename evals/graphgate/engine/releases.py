"""Which release of SGLang a version or a checkout belongs to."""

import re

from packaging.version import InvalidVersion, Version

from graphgate.engine import flags
from graphgate.engine.installed import UNKNOWN_VERSION

LEAD = flags.KNOWN_VERSIONS[-1]  # what is served where there is no SGLang at all
TRANSFORMERS = "5.19.0"  # the version that it pins
# The version of sglang-kernel that each release pins. It dates a checkout that has no tags.
_KERNELS = {"0.5.21": "0.4.7", "0.5.22": "0.4.9", "0.5.23": "0.4.10", "1.0.1": "0.4.12"}


def started_from(version: str) -> str:
    """Return the release that a version is, or that a checkout with this version started from."""
    upcoming = re.match(r"(\d+\.\d+)\.([1-9]\d*)\.dev", version)  # as pip names a checkout
    if upcoming:
        return f"{upcoming[1]}.{int(upcoming[2]) - 1}"
    return re.sub(r"-\d+-g[0-9a-f]+$|\+.*", "", version)


def of_checkout(claim: str, kernel_pin: str) -> str:
    """Return a checkout's version: what its tags or files claim, unless its pin shows it is newer.

    A fork's tags stop where it was forked, and a `_version.py` stays as it was at the installation.
    To believe either would excuse the faults of an old release in a new one.
    """
    kernel = _parsed(kernel_pin.removeprefix("=="))
    reached = [release for release, pin in _KERNELS.items() if Version(pin) <= kernel]
    if not reached or _parsed(started_from(claim)) >= Version(reached[-1]):
        return claim
    if kernel > Version(_KERNELS[LEAD]):
        return UNKNOWN_VERSION
    return as_checkout(reached[-1])


def as_checkout(version: str) -> str:
    """Return the version by which a checkout's server calls itself. It is no release's own."""
    if version == UNKNOWN_VERSION:
        return version
    return f"{started_from(version)}+checkout"


def _parsed(version: str) -> Version:
    try:
        return Version(version)
    except InvalidVersion:
        return Version("0")
