"""Finds the variants of a chosen twin that could not be run, so that the others may go on.

The change is then not tested in full, so it can't pass. But another variant may still fail it.
"""

from dataclasses import dataclass

from graphgate import verdict
from graphgate.reports import phrases
from graphgate.store.folder import RunFolder
from graphgate.store.records import Chosen, Manifest
from graphgate.store.result import Result, VariantResult
from graphgate.store.variant_folder import VariantFolder


@dataclass(frozen=True)
class Unable:
    """A variant that has no verdict, for a cause that says nothing of the other variants."""

    name: str
    why: str
    is_due_to_the_change: bool


def find(folder: RunFolder, result: Result, turned: str) -> list[Unable]:
    """Return those that neither build can run, and those that need a part which has moved.

    The variant `turned` has settings that nobody has tried on a twin, so any error leaves it out.
    """
    if not any(variant.verdict == "error" for variant in result.variants.values()):
        return []
    on_the_other_build: dict[str, VariantResult] = {}
    if folder.against.holds_a_run:
        on_the_other_build = verdict.judge(folder.against).variants
    unable = []
    for name, stored in VariantFolder.all_in(folder).items():
        ours = result.variants[name]
        cause = ours.lead("error")
        if ours.verdict != "error" or not cause:
            continue
        theirs = on_the_other_build.get(name)
        if theirs and theirs.lead("error") == cause:
            why = phrases.in_full("On both builds, it", cause)
            unable.append(Unable(name, why, is_due_to_the_change=False))
        elif stored.state.misfit:
            unable.append(Unable(name, phrases.in_full("It", cause), is_due_to_the_change=True))
        elif name == turned:
            unable.append(Unable(name, phrases.in_full("It", cause), is_due_to_the_change=False))
    return unable


def without(manifest: Manifest, chosen: Chosen) -> Manifest:
    """Return the manifest of a chosen run, as if it had never had the variants left out."""
    steps = dict(manifest.steps)
    for name in chosen.left_out:
        del steps[name]
    return manifest.model_copy(update={"steps": steps})
