"""How a user sends the requests of a finding again."""

import shlex
from typing import Any

from pydantic import BaseModel

from graphgate.common import files
from graphgate.steps.probes import records
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Scene
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder


class Shrunk(BaseModel):
    scene: str  # the one that it was made from
    key: str
    requests: list[str]  # in words, without the copies
    files: int


class Shrinking(BaseModel):
    shrunk: Shrunk | None = None


def figures(
    own: VariantFolder, lead: Finding, replies: list[ProbeReply]
) -> tuple[dict[str, Any], list[Finding]]:
    """The files that repeat this finding, and a note if its requests were shrunk."""
    scene, shrunk, notes = str(lead.facts["scene"]), own.read(Shrinking).shrunk, []
    indices = sorted({reply.index for reply in replies if reply.scene == scene})
    needs_no_others = lead.facts.get("against") and "index" in lead.facts
    if shrunk and shrunk.scene == scene:
        scene, indices, needs_no_others = shrunk.key, list(range(shrunk.files)), False
        notes.append(finding("note", "traffic_shrunk", requests=shrunk.requests))
    elif needs_no_others:
        indices = [lead.facts["index"]]
    folder, script = f"variants/{own.name}", _script_file(scene)
    has_script = (own.path / script).exists() and not needs_no_others
    requests = [f"{folder}/{records.request_file(scene, index)}" for index in indices]
    return {"requests": requests, "script": f"{folder}/{script}" if has_script else None}, notes


def _script_file(scene: str) -> str:
    return f"requests/{scene}.sh"


def store_script(scene: Scene, own: VariantFolder) -> None:
    """It sends the stored requests as they were sent: at once, late, or cut short."""
    lines = [
        "# Sends these requests to the server at $URL. Those that end in & go at once.",
        'cd "$(dirname "$0")/.." || exit',
        'send() { curl -s "$URL/v1/chat/completions" -H "$JSON" "$@"; echo; }',
        'JSON="Content-Type: application/json"',
    ]
    for wave in scene.waves():
        for index in wave:
            ask = scene.asks[index]
            line = f"send -d {shlex.quote('@' + records.request_file(scene.key, index))}"
            line += f" --max-time {ask.gives_up}" if ask.gives_up else ""
            lines.append(f"(sleep {ask.delay}; {line}) &" if len(wave) > 1 else line)
        lines += ["wait"] * (len(wave) > 1)
    files.write_atomic(own.path / _script_file(scene.key), "\n".join(lines) + "\n")
