"""Decides whether a folder's stored answers count for the run that is to go on in it."""

import re
from pathlib import Path
from typing import Any

from graphgate.common import diff, files
from graphgate.errors import InputError, Place, Problem
from graphgate.plan import Plan
from graphgate.runner import server_inputs
from graphgate.store.fingerprint import Fingerprint, differences
from graphgate.store.folder import RunFolder
from graphgate.store.records import Manifest
from graphgate.store.variant_folder import VariantFolder

Identity = dict[str, Any]

_JUDGED_AGAIN = {"threshold", "margin", "limits", "known_answers"}  # an eval's; they ask nothing
_FIXABLE = ("args", "env", "expect")  # a variant's; if one changes, only that variant starts afresh
_MOST_EDITED_FILES = 20  # with more, it is another commit or release, and their names tell nothing


def identity(manifest: Manifest) -> Identity:
    """Return what must be the same, beside the fingerprints, for stored answers to count."""
    gates: Any = {"evals": {"__all__": _JUDGED_AGAIN}, "known_gaps": True}
    settings = manifest.settings.model_dump(exclude=gates | {"variants": {"__all__": gates}})
    if manifest.against:
        settings["against"] = manifest.against.model_dump(include={"commit", "version"})
    settings["variants run"] = list(manifest.steps)
    if manifest.twin_of:  # a flag that was fixed may end a variant's being skipped
        settings["variants run"] = sorted([*manifest.steps, *manifest.skipped])
    settings["base URL"] = manifest.base_url
    settings["commit"] = manifest.commit
    return settings


def take_up(folder: RunFolder, manifest: Manifest, plan: Plan) -> list[str]:
    """Make a folder that holds a run ready for this one to go on in it.

    Returns the variants whose flags were fixed, and which start afresh. If the stored answers do
    not count, it raises InputError and leaves the folder as it is.
    """
    if not plan.request.resume:
        fix = "add --resume, or use another --out"
        raise InputError(Problem("already holds a run", Place(folder.path), fix))
    earlier = folder.manifest()
    stored = VariantFolder.all_in(folder, earlier)
    if earlier.base_url and not any(variant.holds_replies for variant in stored.values()):
        _forget_the_server(earlier, manifest)
    manifest.started = earlier.started
    manifest.resume_notes = earlier.resume_notes
    manifest.notes += earlier.resume_notes

    then = identity(earlier)
    now = identity(manifest)
    _allow_more_probes(then, now)
    fixed = _fixed_variants(stored, then, now)
    for name in fixed:
        then["variants"][name] |= _flags(now, name)
    kept_servers = {}
    for name, server in earlier.servers.items():
        if name in stored and name not in fixed:
            kept_servers[name] = server
    changed = diff.describe(then, now) + _changes_in_servers(folder, kept_servers, manifest, plan)
    if changed:
        message = "\n  ".join(["can't be resumed, as these differ (then against now):", *changed])
        fix = "start afresh, without --resume and with another --out; or restore them"
        raise InputError(Problem(message, Place(folder.path), fix))

    folder.upgrade()
    folder.remove_reports()
    for name in fixed:
        stored[name].set_aside()
    return fixed


def _forget_the_server(earlier: Manifest, manifest: Manifest) -> None:
    """Take today's server for the earlier one, which gave no reply and may have been down."""
    earlier.servers = manifest.servers
    earlier.settings.served_model = manifest.settings.served_model
    earlier.settings.versions["sglang"] = manifest.settings.versions["sglang"]


def _allow_more_probes(then: Identity, now: Identity) -> None:
    """Let a run add to its probes. Those that it has asked stand, and the new ones are asked."""
    if then.get("probes") and set(then["probes"]) <= set(now["probes"]):
        then["probes"] = now["probes"]


def _fixed_variants(stored: dict[str, VariantFolder], then: Identity, now: Identity) -> list[str]:
    """Name the variants whose flags have changed, unless that makes this another run."""
    fixed = [name for name in stored if _flags(then, name) != _flags(now, name)]
    has_answers = any(variant.state.done for variant in stored.values())
    if has_answers and len(fixed) == len(stored):
        return []  # nothing would be kept
    return fixed


def _flags(settings: Identity, name: str) -> dict[str, Any]:
    variant = settings["variants"].get(name, {})
    return {key: variant.get(key) for key in _FIXABLE}


def _changes_in_servers(
    folder: RunFolder, then: dict[str, Fingerprint], manifest: Manifest, plan: Plan
) -> list[str]:
    """Describe how today's servers differ from those that gave the stored answers."""
    started = manifest.started.timestamp()
    ended = max(_ends_of_launches(folder), default=started)
    edited_files = set()
    for name in then.keys() & plan.variants.keys():
        variant = plan.variants[name]
        now = manifest.servers[name]
        for label, path in server_inputs.read_by(plan.of(name), variant).items():
            is_new = label not in (then[name].files or {})
            if is_new and started <= path.stat().st_ctime <= ended:
                _leave_out(label, now)  # it came into being during the run, so the server wrote it
        engine = plan.engine(variant)
        if engine and then[name].sglang not in (None, now.sglang):
            edited_files |= _edited_since(ended, engine.package)
    changes = differences(then, manifest.servers)
    if len(edited_files) <= _MOST_EDITED_FILES:  # SGLang's hash can't tell which they are
        for file in sorted(edited_files):
            changes.append(f"SGLang's {file} was edited")
    return changes


def _ends_of_launches(folder: RunFolder) -> list[float]:
    """Return the Unix times at which the run's servers ended."""
    times = []
    for log in folder.path.glob("variants/*/ended.log"):
        for stamp in re.findall(rb"\d+\.\d+", log.read_bytes()):
            times.append(float(stamp))
    return times


def _leave_out(label: str, server: Fingerprint) -> None:
    """Take one file out of a fingerprint."""
    if server.files:
        server.files.pop(label, None)
    if server.machine:
        server.machine["modified"].pop(label, None)


def _edited_since(moment: float, package: Path) -> set[str]:
    """Name the files of a package that were changed after a Unix time."""
    names = set()
    for path in files.walk(package):
        if path.exists() and path.stat().st_mtime > moment:
            names.add(path.name)
    return names
