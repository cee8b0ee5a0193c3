"""Which of a twin's draft models a speculative algorithm gets. graphgate_cpu/make makes them."""

from graphgate.twins.families import Family

PART = "drafts"
PATH_FLAG = "speculative-draft-model-path"
# Each is a folder of that part.
EAGLE = "eagle"
EAGLE3 = "eagle3"
DFLASH = "dflash"
MTP = "mtp"

_FOR_ANY_FAMILY = {"EAGLE": EAGLE, "EAGLE3": EAGLE3, "DFLASH": DFLASH}
_MAY_MEAN_MTP = ("EAGLE", "NEXTN")  # SGLang takes these for one algorithm


def has_mtp(family: Family) -> bool:
    """Say whether a family's checkpoints end with a layer that predicts a further token."""
    return family.draft == "NEXTN"


def for_algorithm(algorithm: str, family: Family) -> str | None:
    """Name the draft that is made for a family's twin under an algorithm, if one is."""
    if family.layout:  # drafts are fitted to a model as transformers runs it
        return None
    if algorithm.upper() in _MAY_MEAN_MTP and has_mtp(family):
        return MTP
    return _FOR_ANY_FAMILY.get(algorithm.upper())
