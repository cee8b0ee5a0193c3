"""Where a twin's own drafts and adapters take the place of those that a suite names."""

import re
from typing import Any

from graphgate.engine.settings import Settings
from graphgate.suite.schema import KnownGap
from graphgate.twins import drafts
from graphgate.twins.families import Family
from graphgate.twins.shipped import ANY_TWIN, shipped_suite

TWINS_OWN = "The twin has draft models and adapters of its own"

_OF_ITS_DRAFT = re.compile(r"speculative-(draft-model-.*|token-map)")
_OF_ITS_ADAPTERS = re.compile(r"lora-paths|lora-target-modules|max-lora-rank|max-loaded-loras")
_NEEDS_NO_DRAFT = "NGRAM"


def can_speculate(settings: Settings, family: Family, config: dict[str, Any]) -> bool:
    """Say whether the twin of a model with this config can speculate as the settings ask."""
    algorithm = (settings.text("speculative-algorithm") or "").upper()
    if settings.on("enable-multi-layer-eagle"):
        return False
    if algorithm == _NEEDS_NO_DRAFT or (algorithm and algorithm == family.draft):
        return True
    draft = drafts.for_algorithm(algorithm, family)
    if draft == drafts.EAGLE:  # SGLang's class for the twin's draft can't read an image
        return not config.get("vision_config")
    return draft is not None


def is_of_the_suites_files(flag: str) -> bool:
    """Say whether a flag names or describes a draft model or an adapter."""
    return bool(_OF_ITS_DRAFT.fullmatch(flag) or _OF_ITS_ADAPTERS.fullmatch(flag))


def gaps_of_adapters() -> list[KnownGap]:
    """Return the faults that SGLang is known to have with the adapters of any twin."""
    gaps: list[KnownGap] = []
    for variant in shipped_suite(ANY_TWIN).variants.values():
        if Settings(variant.args).on("enable-lora"):
            gaps += variant.known_gaps
    return gaps
