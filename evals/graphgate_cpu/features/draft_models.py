"""EAGLE, EAGLE3, MTP and DFLASH, which have a draft model. A twin brings its own."""

from pathlib import Path

from graphgate.twins import drafts
from graphgate.twins.devices import BOTH
from graphgate_cpu import checkpoint
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import draft_trees


def _algorithm(launch: Launch) -> str:
    return launch.settings.text("speculative-algorithm") or ""


def _applies(launch: Launch) -> bool:
    return draft_trees.FEATURE.applies(launch) and _algorithm(launch).upper() != "NGRAM"


def twins_draft(launch: Launch) -> Path | None:
    """Return the folder of the twin's own draft, if the launch needs one and names none."""
    name = drafts.for_algorithm(_algorithm(launch), launch.family)
    if not (name and launch.twin) or launch.settings.on(drafts.PATH_FLAG):
        return None
    return checkpoint.part_folder(launch.twin, drafts.PART) / name


def _path(launch: Launch) -> str | None:
    folder = twins_draft(launch)
    return str(folder) if folder else None


FEATURE = Feature(__name__, applies=_applies, devices=BOTH, flags={drafts.PATH_FLAG: _path})
