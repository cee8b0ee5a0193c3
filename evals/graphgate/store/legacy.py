"""What earlier releases stored differently. It ends here: all other code sees today's records.

Format 1 has had three writers. The first kept no fingerprint, date or command, and borrowed only
the baseline's probe replies. The second kept only part of a fingerprint.
"""

import contextlib
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

BORROWED_PROBES = "baseline-probes.json"
Data = dict[str, Any]


def upgrade(record: str, data: Data, path: Path) -> None:
    """Bring a file's content up to date. `record` names the class that it is read as."""
    steps = {"Manifest": _manifest, "VariantState": _state, "Result": _result}
    # A file that is damaged is left as it is, for validation to say what is wrong.
    with contextlib.suppress(LookupError, TypeError, AttributeError):
        steps[record](data, path)


def _manifest(data: Data, path: Path) -> None:
    settings = data["settings"]
    if not data.get("invocation"):
        is_fast = data.get("fast") and not settings["reference_hash"]
        data["invocation"] = {"suite": data["suite"], "options": ["--fast"] if is_fast else []}
    if data.get("chosen") and "scope" not in data:
        data["scope"] = {"omitted": _omitted(data["chosen"])}
    if "evals_of" in data:
        return
    if data.get("base_url"):
        data["servers"] = {key: {"settings": live} for key, live in data.get("servers", {}).items()}
    # They kept only the evals that were run, so a variant with its own may have had any other.
    data["evals_of"] = {}
    for name, variant in settings["variants"].items():
        data["evals_of"][name] = None if variant.get("evals") is None else list(variant["evals"])


def _omitted(chosen: list[Data]) -> list[Data]:
    """Earlier writers did not say whether a variant that was left out had been only a guess."""
    omitted = []
    for run in chosen:
        for name, why in run["left_out"].items():
            omitted.append(
                {"twin": run["model"], "variants": [name], "why": why, "is_needed": True}
            )
    return omitted


def _state(data: Data, path: Path) -> None:
    if "the model takes no images" in data["probes_left_out"].values():
        data.setdefault("sees_images", False)


def _result(data: Data, path: Path) -> None:
    data["started"] = data.get("started") or date_of(path)
    for variant in data["variants"].values():
        if variant.get("args") is None:
            command = variant["command"]
            start = command.index("--port") + 2 if "--port" in command else 0
            variant["args"] = {"": command[start:]}


def date_of(path: Path) -> datetime:
    """For a run that kept no date. Its folder's name may have one."""
    with contextlib.suppress(ValueError):
        stamp = re.sub(r".*-(\d{8}-\d{6})-\d+$", r"\1", path.parent.name)
        return datetime.strptime(stamp, "%Y%m%d-%H%M%S").astimezone(UTC)
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


def comparable_sampling(sampling: Data) -> Data:
    """For `thinking`, earlier writers sent only the switch of that name."""
    template = sampling.get("chat_template_kwargs")
    if not (isinstance(template, dict) and isinstance(template.get("thinking"), bool)):
        return sampling
    return sampling | {"chat_template_kwargs": {"enable_thinking": template["thinking"]} | template}
