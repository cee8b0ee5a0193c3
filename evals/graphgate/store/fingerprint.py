"""All that can change a server's answers. Answers count only for a server with the same."""

from typing import Any

from pydantic import BaseModel

from graphgate.common import diff

_WEIGHTS = (".safetensors", ".bin")


class Fingerprint(BaseModel):
    """One server's fingerprint. A part that is None is not known, as with someone else's server."""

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
    """Describe how the servers differ, for the variants that both sides have."""
    lines = []
    for name in sorted(then.keys() & now.keys()):
        before = then[name].model_dump()
        after = now[name].model_dump()
        for part in before:
            after[part] = _comparable(part, before[part], after[part], between_machines)
        lines += diff.describe({f"server of.{name}": before}, {f"server of.{name}": after})
    return lines


def _comparable(part: str, before: Any, after: Any, between_machines: bool) -> Any:
    """Return a part's later value, with the earlier one in place of all that may differ."""
    if before is None or after is None:
        return before
    if between_machines and part == "machine":
        return before
    # Two machines need not have the same files and packages, but those that both have must agree.
    only_shared_keys = part == "settings" or (between_machines and part in ("files", "packages"))
    if only_shared_keys and not _have_other_weights(before, after):
        return {key: after.get(key, value) for key, value in before.items()}
    return after


def _have_other_weights(before: dict[str, Any], after: dict[str, Any]) -> bool:
    """Say whether both sides have files of weights, and none of the same name."""
    weights_before = {name for name in before if name.endswith(_WEIGHTS)}
    weights_after = {name for name in after if name.endswith(_WEIGHTS)}
    return bool(weights_before and weights_after and weights_before.isdisjoint(weights_after))
