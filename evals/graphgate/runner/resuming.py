"""Whether a folder's stored answers count for the run that is to go on in it."""

import re
from pathlib import Path
from typing import Any

from graphgate.common import diff, files
from graphgate.errors import InputError, Place, Problem
from graphgate.plan import Plan
from graphgate.runner import fingerprints
from graphgate.store.fingerprint import Fingerprint, differences
from graphgate.store.folder import RunFolder
from graphgate.store.records import Manifest
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import PROBES

_JUDGED_AGAIN = {"threshold", "margin", "limits", "known_answers"}
_FIXABLE = ("args", "env", "expect")
_FEW = 20
_UNSURE = "the run kept no record of the model's files before it was resumed"


def identity(manifest: Manifest) -> dict[str, Any]:
    """What must be the same, beside the fingerprints, for stored answers to count."""
    gates: Any = {"evals": {"__all__": _JUDGED_AGAIN}, "known_gaps": True}
    return manifest.settings.model_dump(exclude=gates | {"variants": {"__all__": gates}}) | {
        "against": manifest.against and manifest.against.model_dump(include={"commit", "version"}),
        "variants run": list(manifest.steps),
        "base URL": manifest.base_url,
        "commit": manifest.commit,
    }


def take_up(folder: RunFolder, manifest: Manifest, plan: Plan) -> list[str]:
    """Returns the variants whose flags were fixed, and which start afresh. Raises InputError."""
    if not plan.request.resume:
        fix = "add --resume, or use another --out"
        raise InputError(Problem("already holds a run", Place(folder.path), fix))
    earlier = folder.manifest()
    stored = VariantFolder.all_in(folder, earlier)
    if earlier.base_url and not any(variant.holds_replies for variant in stored.values()):
        earlier.servers = manifest.servers  # it may have been down, and has left nothing to keep
        earlier.settings.served_model = manifest.settings.served_model
        earlier.settings.versions["sglang"] = manifest.settings.versions["sglang"]
    manifest.started = earlier.started or manifest.started
    then, now = identity(earlier), identity(manifest)
    if now["probes"] == list(PROBES) and then.get("probes"):  # `all` grows with each release
        then["probes"] = now["probes"]
    fixed = [name for name in stored if _flags(then, name) != _flags(now, name)]
    if len(fixed) == len(stored) and any(variant.state.done for variant in stored.values()):
        fixed = []  # nothing would be kept, so this is another run
    for name in fixed:
        for key in _FIXABLE:
            then["variants"][name][key] = now["variants"].get(name, {}).get(key)
    kept = {n: server for n, server in earlier.servers.items() if n in stored and n not in fixed}
    edited = _sort_out_new_files(folder, manifest, kept, plan)
    changed = diff.describe(then, now) + differences(kept, manifest.servers) + edited
    if _UNSURE in earlier.notes or all(old.files is None for old in earlier.servers.values()):
        manifest.notes.append(_UNSURE)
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


def _sort_out_new_files(
    folder: RunFolder, manifest: Manifest, then: dict[str, Fingerprint], plan: Plan
) -> list[str]:
    """A file that came into being while the run went on is the server's own, and is left out.

    Returns the names of SGLang's files that were edited since, which its hash can't tell.
    """
    logs = b"".join(log.read_bytes() for log in folder.path.glob("variants/*/ended.log"))
    started = manifest.started.timestamp() if manifest.started else 0
    ended, edited = max(map(float, re.findall(rb"\d+\.\d+", logs)), default=started), set()
    for name in then.keys() & plan.variants.keys():
        now, engine = manifest.servers[name], plan.engine(plan.variants[name])
        for label, path in fingerprints.read_by(plan.of(name), plan.variants[name]).items():
            if label not in (then[name].files or {}) and started <= path.stat().st_ctime <= ended:
                (now.files or {}).pop(label, None)
                (now.machine or {})["modified"].pop(label, None)
        if engine and then[name].sglang not in (None, now.sglang):
            sources = filter(Path.exists, files.walk(engine.package))
            edited |= {path.name for path in sources if path.stat().st_mtime > ended}
    is_telling = len(edited) <= _FEW  # in another commit or release, all files are new
    return [f"SGLang's {name} was edited" for name in sorted(edited)] if is_telling else []
