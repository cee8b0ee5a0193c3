"""Applies patches, and stops the server if one does not fit this SGLang."""

import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from packaging.version import InvalidVersion, Version

from graphgate.engine import releases
from graphgate_cpu import NO_VERDICT
from graphgate_cpu.patching.patches import Patch
from graphgate_cpu.patching.sites import MisfitError, Site, is_in_sglang

_ADVICE = "Use a graphgate that supports this SGLang, or update graphgate_cpu/features"


@dataclass(frozen=True)
class Failure:
    """A patch that this release needs, and that could not be applied."""

    patch: Patch
    error: Exception

    def __str__(self) -> str:
        if isinstance(self.error, MisfitError):
            return f"{self.error}, because {self.patch.reason}. {_ADVICE}"
        cause = f"{type(self.error).__name__}: {self.error}"
        return f"{self.patch.target} can't be patched, as that raises {cause}"


def apply_or_exit(patches: Sequence[Patch], version: str) -> None:
    """Apply the patches to this release, and exit with no verdict if a needed one fails."""
    is_fatal = False
    for failure in apply(patches, version):
        if failure.patch.only_for_speed:
            _say(f"warning: {failure.patch.target} is not patched, which costs only time")
            continue
        is_fatal = True
        _say(f"error: {failure}")
        if isinstance(failure.error, MisfitError):
            failure.error.tell_graphgate()
        else:
            traceback.print_exception(failure.error)
    if is_fatal:
        sys.exit(NO_VERDICT)


def apply(patches: Sequence[Patch], version: str) -> list[Failure]:
    """Apply each patch that fits, and return those that fail although this release needs them.

    Other packages are patched first, as SGLang's modules use them while they are imported.
    """
    of_sglang = [patch for patch in patches if is_in_sglang(patch.target)]
    of_others = [patch for patch in patches if not is_in_sglang(patch.target)]
    failures = _apply_together(of_others) + _apply_together(of_sglang)
    return [failure for failure in failures if is_needed(failure.patch, version)]


def _apply_together(patches: list[Patch]) -> list[Failure]:
    """Find every target before changing any, so that no import depends on the patches' order."""
    failures = []
    located = []
    for patch in patches:
        try:
            located.append((patch, locate(patch)))
        except Exception as error:
            failures.append(Failure(patch, error))
    for patch, site in located:
        try:
            patch.apply(site)
        except Exception as error:
            failures.append(Failure(patch, error))
    return failures


def locate(patch: Patch) -> Site:
    """Find a patch's target, or else its former one. Raises MisfitError."""
    try:
        return patch.locate(patch.target)
    except MisfitError as error:
        if not patch.formerly:
            raise
        try:
            return patch.locate(patch.formerly)
        except MisfitError:
            raise error from None


def is_needed(patch: Patch, version: str) -> bool:
    """Say whether a version of SGLang is known to need a patch.

    A checkout lies between two releases, and is known to need only what both of them do.
    """
    try:
        exact = Version(version)
    except InvalidVersion:
        exact = Version("0")
    if not any(exact.release):  # a checkout of no known age counts as newer than any release
        return patch.until is None
    if patch.since and Version(releases.started_from(version)) < Version(patch.since):
        return False
    return not (patch.until and exact > Version(patch.until))


def find_or_exit(target: str) -> Any:
    """Return what SGLang has under a name, or exit with no verdict if that is gone."""
    try:
        return Site.find(target).original
    except MisfitError as error:
        _say(f"error: {error}. {_ADVICE}")
        error.tell_graphgate()
        sys.exit(NO_VERDICT)


def _say(text: str) -> None:
    sys.stderr.write(f"graphgate_cpu: {text}\n")
