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

    The variant `turned` has settings that nobody has tried on a twin. So any error leaves it out,
    and so does a fail if the other build fails under them too.
    """
    if all(variant.verdict == "pass" for variant in result.variants.values()):
        return []
    on_the_other_build: dict[str, VariantResult] = {}
    if folder.against.holds_a_run:
        on_the_other_build = verdict.judge(folder.against).variants
    unable = []
    for name, stored in VariantFolder.all_in(folder).items():
        ours = result.variants[name]
        theirs = on_the_other_build.get(name)
        if name == turned and theirs and ours.verdict == theirs.verdict == "fail":
            why = "Its answers are wrong on both builds, so they can't be compared"
            unable.append(Unable(name, why, is_due_to_the_change=False))
        cause = ours.lead("error")
        if ours.verdict != "error" or not cause:
            continue
        if theirs and theirs.lead("error") == cause:
            why = phrases.in_full("On both builds, it", cause)
            unable.append(Unable(name, why, is_due_to_the_change=False))
        elif stored.state.misfit or name == turned:
            has_answered = not (stored.state.error or ours.lead("error", ours.probes.values()))
            has_erred_there_too = bool(theirs and theirs.command and theirs.verdict == "error")
            is_ours = bool(stored.state.misfit) or not (has_answered or has_erred_there_too)
            unable.append(Unable(name, phrases.in_full("It", cause), is_ours))
    return unable


def without(manifest: Manifest, chosen: Chosen) -> Manifest:
    """Return the manifest of a chosen run, as if it had never had the variants left out."""
    steps = dict(manifest.steps)
    for name in chosen.left_out:
        del steps[name]
    return manifest.model_copy(update={"steps": steps})
