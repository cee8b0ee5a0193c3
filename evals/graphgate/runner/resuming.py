"""Whether a folder's stored answers count for the run that is to go on in it."""

import itertools
from typing import Any

from graphgate.errors import InputError, Place, Problem
from graphgate.store.folder import RunFolder, differences
from graphgate.store.records import Manifest
from graphgate.store.variant_folder import VariantFolder

_JUDGED_AGAIN = {"threshold", "margin", "limits", "known_answers"}
_MENDABLE = ("args", "env", "expect")


def identity(manifest: Manifest) -> dict[str, Any]:
    """What must be the same for stored answers to count for the server that a resume meets."""
    gates: Any = {"evals": {"__all__": _JUDGED_AGAIN}}
    return manifest.settings.model_dump(exclude=gates | {"variants": {"__all__": gates}}) | {
        "against": manifest.against and manifest.against.model_dump(exclude={"ref"}),
        "variants run": list(manifest.steps),
        "base URL": manifest.base_url,
        "commit": manifest.commit,
        "server of": dict(manifest.servers),
    }


def take_up(folder: RunFolder, manifest: Manifest) -> list[str]:
    """Returns the variants whose flags were fixed, and which start afresh. Raises InputError."""
    earlier = folder.manifest()
    corners = {name: VariantFolder(folder, earlier, name) for name in earlier.steps}
    if earlier.base_url and not any(corner.holds_replies for corner in corners.values()):
        earlier.servers = {}  # it may have been down, and there is nothing of its to keep
        earlier.settings.served_model = manifest.settings.served_model
        earlier.settings.versions["sglang"] = manifest.settings.versions["sglang"]
    manifest.started = earlier.started or manifest.started
    earlier.servers = earlier.servers or manifest.servers  # the first release kept none
    then, now = identity(earlier), identity(manifest)
    fixed = [name for name in corners if _flags(then, name) != _flags(now, name)]
    if len(fixed) == len(corners) and any(corner.state.done for corner in corners.values()):
        fixed = []  # nothing would be kept, so this is another run
    for name, side in itertools.product(fixed, (then, now)):
        side["server of"].pop(name, None)
        for key in _MENDABLE:
            side["variants"].get(name, {}).pop(key, None)
    if found := differences(then, now):
        message = "\n  ".join(["can't be resumed, as these differ (then against now):", *found])
        raise InputError(
            Problem(
                message,
                Place(folder.path),
                "start afresh, without --resume and with another --out; or restore them",
            )
        )
    folder.remove_reports()
    for name in fixed:
        corners[name].set_aside()
    return fixed


def _flags(settings: dict[str, Any], name: str) -> list[Any]:
    return [settings["variants"].get(name, {}).get(key) for key in _MENDABLE]
