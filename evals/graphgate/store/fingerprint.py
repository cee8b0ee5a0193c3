"""All that can change a server's answers. Answers count only for a server with the same."""

from typing import Any

from pydantic import BaseModel

from graphgate.common import diff


class Fingerprint(BaseModel):
    """A part that is None is not known, as with someone else's server, or in an older run."""

    code: str | None = None  # a hash of the source that its command and PYTHONPATH lead to
    sglang: str | None = None  # a hash of every file of that package, compiled ones included
    files: dict[str, str] | None = None  # the model's, and those that flags name: their hashes
    packages: dict[str, str] | None = None
    gpus: list[str] | None = None
    settings: dict[str, Any] | None = None  # as a server that was already running resolved them
    machine: dict[str, Any] | None = None  # the rest, which may differ between sound shards


def differences(
    then: dict[str, Fingerprint], now: dict[str, Fingerprint], *, between_machines: bool = False
) -> list[str]:
    """For the variants that both have. Two machines need not have the same files and packages."""
    optional = {"settings", "files", "packages"} if between_machines else {"settings"}
    lines = []
    for name in sorted(then.keys() & now.keys()):
        before, after = then[name].model_dump(), now[name].model_dump()
        for part, known in before.items():
            if known is None or after[part] is None or (between_machines and part == "machine"):
                after[part] = known
            elif part in optional and not _share_no_weights(known, after[part]):
                after[part] = {key: after[part].get(key, value) for key, value in known.items()}
        lines += diff.describe({f"server of.{name}": before}, {f"server of.{name}": after})
    return lines


def _share_no_weights(*sides: dict[str, Any]) -> bool:
    ours, theirs = ({n for n in side if n.endswith((".safetensors", ".bin"))} for side in sides)
    return bool(ours and theirs and ours.isdisjoint(theirs))
