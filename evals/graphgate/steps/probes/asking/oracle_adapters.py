"""Tells the oracle where to find the LoRA adapter that a request was sent to."""

import functools
from pathlib import Path

from graphgate.common import files
from graphgate.engine.replies import Body
from graphgate.engine.settings import Settings
from graphgate.errors import GraphgateError
from graphgate.plan import Plan
from graphgate.store.variant_folder import VariantFolder
from graphgate.twins import adapters

FIELD = "adapter"


def located(sent: Body, plan: Plan, variant: VariantFolder) -> Body:
    """Return a request with its adapter's folder, if it has one of those that the flags name.

    The digest keeps the oracle's cached answers to other weights apart.
    """
    for name, path in adapters.served(plan.model, Settings(variant.variant.args)).items():
        if sent.get("model", "").endswith(f":{name}"):
            folder = _folder(path, plan.working_folder)
            digest = _digest(folder, max(file.stat().st_mtime_ns for file in folder.iterdir()))
            return sent | {FIELD: {"folder": str(folder), "digest": digest}}
    return sent


def _folder(path: str, working_folder: Path) -> Path:
    """Return an adapter's folder, or its copy in the Hub's cache. Raises GraphgateError."""
    import huggingface_hub as hub

    if (working_folder / path / adapters.CONFIG).exists():
        return (working_folder / path).resolve()
    try:
        return Path(hub.snapshot_download(path, local_files_only=True))
    except (OSError, ValueError) as error:
        raise GraphgateError(f"the oracle can't find the adapter {path}") from error


@functools.cache
def _digest(folder: Path, _last_change: int) -> str:
    """Hash an adapter once, as hundreds of requests may have it."""
    return files.digest(sorted(folder.glob("adapter_*")))
