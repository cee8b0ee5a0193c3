"""What the comparison of accepted drafts needs to know of each side."""

import re
from dataclasses import dataclass
from typing import Self

from graphgate.engine.settings import MIXED_CHUNKS, Settings
from graphgate.steps.probes import records
from graphgate.store.reference import Reference
from graphgate.store.variant_folder import VariantFolder

_OF_SPECULATION = re.compile(r"^speculative-|_(SPEC|DSPARK|DFLASH|EAGLE)_")
# With one of these flags or variables, what is drafted or verified depends on other requests,
# or on chance: for rejection sampling, SGLang draws a greedy request's first draft too.
_UNSTEADY = re.compile(
    rf"^({MIXED_CHUNKS}|speculative-(adaptive|use-rejection-sampling|use-block-verification))$"
    "|RETRACT|RAGGED|SIMULATE_ACC"
)
_FROM_EARLIER_REQUESTS = "NGRAM"


@dataclass(frozen=True)
class Speculation:
    """How one side speculates, by its flags and variables."""

    settings: dict[str, object]
    unsteady_by: list[str]  # the settings that make a request's drafts vary from run to run
    cached_tokens: dict[str, int]  # by the key of each request, at its first attempt

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str = "") -> Self | None:
        flags = Settings(variant.variant.args)
        algorithm = flags.text("speculative-algorithm")
        if not algorithm:
            return None
        settings: dict[str, object] = {}
        unsteady_by = []
        if algorithm.upper() == _FROM_EARLIER_REQUESTS:
            unsteady_by.append(algorithm)
        for key, value in (flags.args | variant.variant.env).items():
            if _OF_SPECULATION.search(key):
                settings[key] = value
            if value and _UNSTEADY.search(key):
                unsteady_by.append(key)
        cached_tokens = {}
        for reply in records.replies(variant):
            if not reply.attempt:
                cached_tokens[reply.key] = reply.cached_tokens
        return cls(settings, unsteady_by, cached_tokens)

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> None:
        """Return nothing, as a reference does not say how its server speculated."""
