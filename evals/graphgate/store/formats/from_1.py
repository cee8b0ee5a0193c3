"""The migration from format 1 to format 2.

Three releases wrote format 1, each with more keys than the one before. The first kept no date,
command or fingerprint. The second kept only part of a fingerprint. The third added runs with no
suite. All call themselves format 1, so each is known here by the keys that it lacks.
"""

import contextlib
import hashlib
import json
import re
from datetime import UTC, datetime
from pathlib import Path, PurePath

import pydantic_core

from graphgate.common import files
from graphgate.errors import InputError
from graphgate.store.formats.migration import (
    Data,
    FolderView,
    Migration,
    blaming,
    edit_json,
    edit_lines,
)

_BORROWED_REPLIES = "baseline-probes.json"
_FILES_UNKNOWN = "the run kept no record of the model's files before it was resumed"


def _upgrade_file(folder: FolderView, name: str) -> bytes | None:
    """Return the content that a run folder's file has in format 2."""
    if name == "reference.json" and _has_borrowed_replies(folder):
        return _reference_with_borrowed_replies(folder)
    content = folder.read(name)
    if content is None:
        return None
    if name == "run.json":
        return edit_json(content, lambda manifest: _upgrade_manifest(manifest, folder))
    if PurePath(name).match("variants/*/state.json"):
        return edit_json(content, _upgrade_state)
    if PurePath(name).match("variants/*/probes.jsonl"):
        return edit_lines(content, _upgrade_probe_reply)
    return content


def _upgrade_manifest(manifest: Data, folder: FolderView) -> None:
    """Give run.json the keys that its writer lacked."""
    manifest["format"] = 2
    _add_date(manifest, folder.path / "run.json")
    if _has_borrowed_replies(folder):
        manifest["borrowed"] = False  # they are now its reference's
    if not manifest.get("invocation"):
        manifest["invocation"] = {"suite": manifest["suite"]}
        if manifest.get("fast") and not manifest["settings"]["reference_hash"]:
            manifest["invocation"]["options"] = ["--fast"]
    if manifest.get("chosen") and not manifest.get("scope"):
        manifest["scope"] = {"omitted": _omissions(manifest["chosen"])}
    _upgrade_fingerprints(manifest)
    _upgrade_evals_of(manifest)


def _add_date(record: Data, path: Path) -> None:
    """Date a run that kept no date: by its folder's name, or else by the time of this file."""
    if record.get("started"):
        return
    stamp = re.sub(r".*-(\d{8}-\d{6})-\d+$", r"\1", path.parent.name)
    try:
        started = datetime.strptime(stamp, "%Y%m%d-%H%M%S").astimezone(UTC)
    except ValueError:
        started = datetime.fromtimestamp(int(path.stat().st_mtime), UTC)
    record["started"] = started.isoformat()


def _omissions(chosen_runs: list[Data]) -> list[Data]:
    """List the variants that were left out. Each counts as needed, as none says that it was not."""
    omissions = []
    for run in chosen_runs:
        for variant, why in run["left_out"].items():
            omission = {"twin": run["model"], "variants": [variant], "why": why, "is_needed": True}
            omissions.append(omission)
    return omissions


def _upgrade_fingerprints(manifest: Data) -> None:
    """Make fingerprints of what the second release kept, and note what a resume can't check."""
    servers = manifest.setdefault("servers", {})
    if manifest.get("base_url") and "evals_of" not in manifest:
        for variant, live_settings in servers.items():
            servers[variant] = {"settings": live_settings}
    has_files = any(server.get("files") is not None for server in servers.values())
    if not has_files or _FILES_UNKNOWN in manifest["notes"]:
        manifest["resume_notes"] = [_FILES_UNKNOWN]


def _upgrade_evals_of(manifest: Data) -> None:
    """Name each variant's evals, as far as they are known. The first two kept only those run."""
    known = {}
    for name, variant in manifest["settings"]["variants"].items():
        evals = manifest.get("evals_of", {}).get(name, variant.get("evals"))
        if evals is not None:
            known[name] = list(evals)
    manifest["evals_of"] = known


def _upgrade_state(state: Data) -> None:
    """The first release said only in words that a model takes no images."""
    if "the model takes no images" in state.get("probes_left_out", {}).values():
        state.setdefault("sees_images", False)


def _upgrade_probe_reply(reply: Data) -> None:
    """Drop the mark of the scenes that the first release lacked."""
    reply.pop("is_recent", None)


def _has_borrowed_replies(folder: FolderView) -> bool:
    """Say whether the run was lent a baseline's replies. In any other, that file is a stray one."""
    if folder.read(_BORROWED_REPLIES) is None:
        return False
    manifest = folder.load("run.json") or {}
    ran_the_baseline = manifest["settings"]["baseline"] in manifest["steps"]
    return manifest.get("borrowed", True) and not ran_the_baseline


def _reference_with_borrowed_replies(folder: FolderView) -> bytes:
    """Make the baseline's replies, which the first release lent to a trial, its reference's."""
    settings = (folder.load("run.json") or {})["settings"]
    reference = {"format": 1, "model": settings["model"], "repeats": 2, "provenance": {}}
    reference["evals"] = {}
    if settings["reference_hash"]:
        reference |= folder.load("reference.json") or {}
    borrowed = folder.load(_BORROWED_REPLIES) or {}
    with blaming(folder.path / _BORROWED_REPLIES):
        reference["probes"] = {"name": borrowed["name"], "replies": borrowed["replies"]}
    return json.dumps(reference).encode()


def _upgrade_document(document: Data, path: Path) -> None:
    if "verdict" in document:
        _upgrade_result(document, path)
    else:
        _upgrade_reference(document)


def _upgrade_result(result: Data, path: Path) -> None:
    """Give result.json the keys that its writer lacked.

    The first release kept no date, and a variant's flags only within its command.
    """
    _add_date(result, path)
    for variant in result["variants"].values():
        if "decode" in variant.get("probes", {}):
            variant["probes"]["decode"]["drift_is_from_itself"] = True
        if variant.get("args") is not None:
            continue
        command = variant["command"]
        if "--port" in command:
            command = command[command.index("--port") + 2 :]
        variant["args"] = {"": command}


def _upgrade_reference(reference: Data) -> None:
    """For a suite's `thinking`, the first two sent that switch alone. Now both are sent."""
    for recorded in [*reference["evals"].values(), *reference.get("likelihoods", {}).values()]:
        switches = recorded["sampling"].get("chat_template_kwargs") or {}
        if isinstance(switches.get("thinking"), bool) and "enable_thinking" not in switches:
            both = switches | {"enable_thinking": switches["thinking"]}
            recorded["also_fits"] = [recorded["sampling"] | {"chat_template_kwargs": both}]


def _intact_files(folder: FolderView) -> list[str]:
    """Name those of the reference and the change that are as the run stored them."""
    manifest = folder.load("run.json") or {}
    reference_hash = manifest["settings"]["reference_hash"]
    intact = []
    if not reference_hash and _has_borrowed_replies(folder):
        intact.append("reference.json")  # no hash was kept of these replies
    with contextlib.suppress(InputError):  # whoever reads a damaged one will name it
        reference = folder.load("reference.json")
        if reference and _hash_of_reference(reference) == reference_hash:
            intact.append("reference.json")
    with contextlib.suppress(InputError):
        change = folder.load("change.json")
        if change and files.digest_of(change) == manifest.get("change"):
            intact.append("change.json")
    return intact


def _hash_of_reference(reference: Data) -> str:
    """Hash a reference as format 1 did: as pydantic spells it, and without empty likelihoods."""
    hashed = dict(reference)
    if not hashed.get("likelihoods"):
        hashed.pop("likelihoods", None)
    return hashlib.sha256(pydantic_core.to_json(hashed, inf_nan_mode="null")).hexdigest()[:16]


MIGRATION = Migration(_upgrade_file, _upgrade_document, _intact_files)
