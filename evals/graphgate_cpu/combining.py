"""Chooses a launch's features, and puts their flags, variables and patches together.

No order of files or of a list decides anything here. Where two features disagree, one has to build
on the other, or that is an error.
"""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from graphgate.engine.settings import canonical
from graphgate.suite.values import ArgValue
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.patching.patches import Patch, Wrap


class ConflictError(Exception):
    """Two features can't both have their way."""


def chosen_for(launch: Launch, known: Iterable[Feature]) -> list[Feature]:
    """Return the features that apply to a launch, and those that they require."""
    applying = []
    for feature in known:
        if launch.device in feature.devices and feature.applies(launch):
            applying.append(feature)
    return with_required(applying, launch.device)


def with_required(features: Iterable[Feature], device: str) -> list[Feature]:
    """Return these features and all that they require, as far as they are for a device."""
    chosen: set[Feature] = set()
    waiting = list(features)
    while waiting:
        feature = waiting.pop()
        if device in feature.devices:
            chosen.add(feature)
            waiting += feature.requires
    return _in_order(chosen)


def _in_order(features: Iterable[Feature]) -> list[Feature]:
    """Return the features, each after those that it builds on."""
    # A feature has more foundations than any of its foundations has.
    return sorted(features, key=lambda feature: (len(feature.foundations), feature.name))


def flags_of(features: Iterable[Feature], launch: Launch) -> dict[str, ArgValue]:
    """Return the flags that these features give a launch."""
    return _evaluated(declared_flags(features), launch)


def env_of(features: Iterable[Feature], launch: Launch) -> dict[str, str]:
    """Return the variables that these features give a launch."""
    return _evaluated(declared_env(features), launch)


def declared_flags(features: Iterable[Feature]) -> dict[str, Any]:
    """Return each flag's value or function. Raises ConflictError."""
    by_feature = {}
    for feature in features:
        by_feature[feature] = {canonical(flag): value for flag, value in feature.flags.items()}
    return _merged(by_feature)


def declared_env(features: Iterable[Feature]) -> dict[str, Any]:
    """Return each variable's value or function. Raises ConflictError."""
    return _merged({feature: feature.env for feature in features})


def _merged(by_feature: Mapping[Feature, Mapping[str, Any]]) -> dict[str, Any]:
    """Give each key the value of the features that set it and are not overruled."""
    values_of: dict[str, dict[Feature, Any]] = {}
    for feature, settings in by_feature.items():
        for key, value in settings.items():
            values_of.setdefault(key, {})[feature] = value

    merged = {}
    for key, values in sorted(values_of.items()):
        overruled: set[Feature] = set()
        for feature in values:
            overruled.update(feature.foundations)
        first, *others = [feature for feature in values if feature not in overruled]
        for other in others:
            if values[other] != values[first]:
                raise _unordered(first, other, f"give {key} different values")
        merged[key] = values[first]
    return merged


def _evaluated(declared: Mapping[str, Any], launch: Launch) -> dict[str, Any]:
    """Call each value that is a function, and leave out those that come to None."""
    values = {}
    for key, value in declared.items():
        if callable(value):
            value = value(launch)
        if value is not None:
            values[key] = value
    return values


def patches_of(features: Iterable[Feature]) -> list[Patch]:
    """Return the features' patches in the order in which to apply them. Raises ConflictError.

    A target's replacement goes first. Its wrappers follow, each feature's after those of its
    foundations, and as that feature lists them. A patch that several features share is there once.
    """
    owned: list[tuple[Feature, Patch]] = []
    for feature in _in_order(features):
        for patch in feature.patches():
            owned.append((feature, patch))
    for (first, its_patch), (second, other_patch) in itertools.combinations(owned, 2):
        if its_patch.target == other_patch.target and its_patch != other_patch:
            _check_pair(first, its_patch, second, other_patch)

    patches: list[Patch] = []
    for _, patch in owned:
        if patch not in patches:
            patches.append(patch)
    return sorted(patches, key=lambda patch: (patch.target, isinstance(patch, Wrap)))


def _check_pair(first: Feature, its_patch: Patch, second: Feature, other_patch: Patch) -> None:
    """Raise ConflictError unless two patches of one target can both hold, in a defined order."""
    target = its_patch.target
    if its_patch.undoes(other_patch) or other_patch.undoes(its_patch):
        raise ConflictError(f"the features {first.name} and {second.name} both replace {target}")
    are_wrappers = isinstance(its_patch, Wrap) and isinstance(other_patch, Wrap)
    if are_wrappers and first is not second and first not in second.foundations:
        raise _unordered(first, second, f"both wrap {target}")


def _unordered(first: Feature, second: Feature, what: str) -> ConflictError:
    names = " and ".join(sorted([first.name, second.name]))
    return ConflictError(f"the features {names} {what}, and neither builds on the other")
