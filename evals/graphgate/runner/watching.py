"""The orders that tell a server's processes what to record of a change."""

from typing import Any

from graphgate.change.evidence import demanding
from graphgate.change.source import source_if_sound
from graphgate.plan import Plan
from graphgate.store.records import Manifest
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant


def hook_other_build(theirs: Manifest, ours: Manifest, plan: Plan) -> None:
    """Have the other build record all that runs in the old side of the changed files."""
    difference = plan.builds.difference
    if ours.demands is None or not (difference and plan.builds.change):
        return
    theirs.demands = [demand for demand in ours.demands if demand.is_on_other_build]
    for name in plan.builds.change.files:
        if difference.files[name].before is not None:
            theirs.hooked_files.append(name)


def note_hooked_files(variant: VariantFolder) -> None:
    """Keep count of the files that all of a variant's launches have hooked throughout."""
    hooked = variant.manifest.hooked_files
    if variant.state.hooked_files is not None:
        hooked = [name for name in hooked if name in variant.state.hooked_files]
    variant.state.hooked_files = hooked


def has_the_marks(variant: VariantFolder) -> bool:
    """Say whether the other build's stored answers show what ran of the code that was taken out."""
    needed = {demand.file for demand in variant.manifest.demands or ()}
    return needed.issubset(variant.state.hooked_files or ())


def orders_for(plan: Plan, variant: Variant, manifest: Manifest) -> dict[str, Any]:
    """Return the marks and the hooks for one variant, by engine/import_hook/. There may be none."""
    build = plan.build_of(variant)
    if not build:
        return {}
    hooks = []
    marks: dict[str, list[int] | None] = {}
    if manifest.hooked_files:  # all of each, so that the cached answers serve any edit there
        for name in manifest.hooked_files:
            source = source_if_sound((build.package / name).read_bytes())
            hooks += demanding.hooks_throughout(name, source)
            marks[name] = None
        return {"marks": marks, "hooks": [hook.model_dump() for hook in hooks]}

    if not plan.builds.change:
        return {}
    watched = plan.builds.change.as_tested(on_gpus=bool(plan.uses_gpus)).watched()
    if manifest.demands is None:
        return {"marks": watched} if watched else {}
    for demand in manifest.demands:
        for hook in () if demand.is_on_other_build else demand.hooks:
            if hook.way == "ran":
                watched[hook.file].append(hook.mark)
            else:
                hooks.append(hook)
    return {"marks": watched, "hooks": [hook.model_dump() for hook in dict.fromkeys(hooks)]}
