"""Whether a folder's stored answers count for the run that is to go on in it."""

import contextlib
from pathlib import Path
from typing import Any

from graphgate.common import diff, files
from graphgate.errors import InputError, Place, Problem
from graphgate.plan import Plan
from graphgate.runner import fingerprints
from graphgate.store.fingerprint import Fingerprint
from graphgate.store.folder import RunFolder
from graphgate.store.records import Manifest
from graphgate.store.variant_folder import VariantFolder

_JUDGED_AGAIN = {"threshold", "margin", "limits", "known_answers"}
_FIXABLE = ("args", "env", "expect")


def identity(manifest: Manifest) -> dict[str, Any]:
    """What must be the same, beside the fingerprints, for stored answers to count."""
    gates: Any = {"evals": {"__all__": _JUDGED_AGAIN}}
    return manifest.settings.model_dump(exclude=gates | {"variants": {"__all__": gates}}) | {
        "against": manifest.against and manifest.against.model_dump(include={"commit", "version"}),
        "variants run": list(manifest.steps),
        "base URL": manifest.base_url,
        "commit": manifest.commit,
    }


def take_up(folder: RunFolder, manifest: Manifest, plan: Plan) -> list[str]:
    """Returns the variants whose flags were fixed, and which start afresh. Raises InputError."""
    earlier = folder.manifest()
    stored = {name: VariantFolder(folder, earlier, name) for name in earlier.steps}
    if earlier.base_url and not any(variant.holds_replies for variant in stored.values()):
        earlier.servers = (
            manifest.servers
        )  # it may have been down, and there is nothing of its to keep
        earlier.settings.served_model = manifest.settings.served_model
        earlier.settings.versions["sglang"] = manifest.settings.versions["sglang"]
    manifest.started = earlier.started or manifest.started
    then, now = identity(earlier), identity(manifest)
    fixed = [name for name in stored if _flags(then, name) != _flags(now, name)]
    if len(fixed) == len(stored) and any(variant.state.done for variant in stored.values()):
        fixed = []  # nothing would be kept, so this is another run
    for name in fixed:
        for key in _FIXABLE:
            then["variants"][name][key] = now["variants"].get(name, {}).get(key)
    changed = diff.describe(then, now)
    for name in stored.keys() & earlier.servers.keys() & manifest.servers.keys() - set(fixed):
        lines = _changes(plan, stored[name], earlier.servers[name], manifest.servers[name])
        changed += [f"server of.{name}.{line}" for line in lines]
    if any(server.files is None for server in earlier.servers.values()) or not earlier.servers:
        manifest.notes.append("the run kept no record of the model's files before it was resumed")
    if changed:
        message = "\n  ".join(["can't be resumed, as these differ (then against now):", *changed])
        fix = "start afresh, without --resume and with another --out; or restore them"
        raise InputError(Problem(message, Place(folder.path), fix))
    folder.remove_reports()
    for name in fixed:
        stored[name].set_aside()
    return fixed


def _flags(settings: dict[str, Any], name: str) -> list[Any]:
    return [settings["variants"].get(name, {}).get(key) for key in _FIXABLE]


def _changes(plan: Plan, stored: VariantFolder, then: Fingerprint, now: Fingerprint) -> list[str]:
    """A file that came into being while the run went on is the server's own, and leaves `now`."""
    started = stored.manifest.started.timestamp() if stored.manifest.started else 0
    logs = [*stored.run.path.glob("variants/*/server.log")]
    ended = max((log.stat().st_mtime for log in logs), default=0)
    variant = plan.variants[stored.name]
    for label, path in fingerprints.read_by(plan.of(stored.name), variant).items():
        if then.files is not None and label not in then.files and _is_from(path, started, ended):
            (now.files or {}).pop(label, None)
            (now.machine or {}).get("modified", {}).pop(label, None)
    lines, engine = then.differences(now), plan.engine(variant)
    if engine and then.sglang and then.sglang != now.sglang:
        edited = [path.name for path in files.walk(engine.package) if _is_from(path, ended)]
        lines += [f"sglang: {', '.join(edited[:5])} changed since"] if edited else []
    return lines


def _is_from(path: Path, start: float, end: float = float("inf")) -> bool:
    with contextlib.suppress(OSError):
        return start <= path.stat().st_ctime <= end
    return False
