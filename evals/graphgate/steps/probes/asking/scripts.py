"""Writes the shell script with which a user sends a scene again, with its timing."""

import shlex

from graphgate.common import files
from graphgate.steps.probes import records
from graphgate.steps.probes.scene import Scene
from graphgate.store.variant_folder import VariantFolder

_START = (
    "# Sends these requests to the server at $URL. Those that end in & go at once.",
    'cd "$(dirname "$0")/.." || exit',
    'send() { curl -s "$URL/v1/chat/completions" -H "$JSON" "$@"; echo; }',
    'JSON="Content-Type: application/json"',
)


def store_script(scene: Scene, variant: VariantFolder) -> None:
    """Store a script that sends the stored requests as they went: at once, late, or cut short."""
    lines = list(_START)
    for wave in scene.waves():
        if len(wave) == 1:
            lines.append(_command(scene, wave[0]))
            continue
        for index in wave:
            lines.append(f"(sleep {scene.asks[index].delay}; {_command(scene, index)}) &")
        lines.append("wait")
    files.write_atomic(variant.path / records.script_file(scene.key), "\n".join(lines) + "\n")


def _command(scene: Scene, index: int) -> str:
    command = f"send -d {shlex.quote('@' + records.request_file(scene.key, index))}"
    gives_up = scene.asks[index].gives_up
    if gives_up:
        command += f" --max-time {gives_up}"
    return command
