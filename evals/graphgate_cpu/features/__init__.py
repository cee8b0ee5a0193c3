"""Every change that a CPU server makes to SGLang and PyTorch. Each file here holds one feature.

Only GPU kernels, and checks for a GPU, may be replaced. Whatever touches token ids, images, masks,
buckets, padding or scheduling must stay SGLang's own, or a test on this server proves nothing.
"""

import importlib
import os
import pkgutil
from collections.abc import Iterable

from graphgate_cpu.feature import Feature

_VARIABLE = "GRAPHGATE_CPU_FEATURES"  # by which the launcher tells the server's processes


def discover() -> list[Feature]:
    """Return the feature of each file in this folder whose name has no underscore in front."""
    features = []
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            features.append(_named(module.name))
    return features


def as_variable(features: Iterable[Feature]) -> dict[str, str]:
    """Return the variable from which `of_this_server` reads these features back."""
    return {_VARIABLE: " ".join(feature.name for feature in features)}


def of_this_server() -> list[Feature]:
    """Return the features that the launcher chose. With no launcher, those for any CPU."""
    return [_named(name) for name in os.environ.get(_VARIABLE, "base plain_cpu").split()]


def _named(name: str) -> Feature:
    feature: Feature = importlib.import_module(f"{__name__}.{name}").FEATURE
    return feature
