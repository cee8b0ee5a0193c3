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

    def differences(self, now: "Fingerprint", *, between_machines: bool = False) -> list[str]:
        """Two machines need not have the same files and packages, only the same versions."""
        parts = self.model_dump(exclude_none=True).keys() & now.model_dump(exclude_none=True).keys()
        parts -= {"machine"} if between_machines else set()
        before, after = self.model_dump(include=parts), now.model_dump(include=parts)
        for part in parts & (
            {"files", "packages", "settings"} if between_machines else {"settings"}
        ):
            after[part] = before[part] | {k: v for k, v in after[part].items() if k in before[part]}
        return diff.describe(before, after)
